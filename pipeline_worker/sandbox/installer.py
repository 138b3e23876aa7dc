"""Running a project's set-up, and caching the result.

Set-up has more network than any other command, so it runs in a checkout of its own that no agent has touched.
The result moves to the job as an archive, packed and unpacked inside the sandbox and never by the worker.
"""

import hashlib
import stat
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pipeline_worker.git import Clone, folders
from pipeline_worker.git.repository import terminated
from pipeline_worker.sandbox.confinement import Confinement
from pipeline_worker.sandbox.launch import Extras
from pipeline_worker.sandbox.protocol import Command, Finished
from pipeline_worker.sandbox.setup import Recipe, SetupResult, recipe_for
from pipeline_worker.sandbox.shell import NOTHING_RUNS, obstacle, output_of, shell

if TYPE_CHECKING:
    from pipeline_worker.sandbox.checkout import Checkout

_MAX_AGE = 7 * 24 * 3600  # for requirements that are not pinned, and tools that have been upgraded
_DOWNLOADS = [f"--exclude=home/{name}" for name in (".cache/pip", ".cache/uv", ".npm")]
_PACK = ["tar", "-cf", "/job/tmp/setup.tar", "-C", "/job", *_DOWNLOADS, "--null", "-T", "-"]
_UNPACK = ["tar", "-xf", "/job/setup.tar", "-C", "/job"]


class Installer:
    def __init__(
        self,
        confinement: Confinement,
        clone: Clone,
        check_out: Callable[[str], AbstractAsyncContextManager["Checkout"]],
    ) -> None:
        self._confinement = confinement
        self._settings = confinement.settings
        self._clone = clone
        self._check_out = check_out
        self._timeout = self._settings.setup_minutes * 60

    async def prepare(
        self, job: "Checkout", head: str, setup: str | None, trusted: str | None
    ) -> SetupResult:
        """`trusted` is the default branch's head: the only commit whose set-up may be cached."""
        if job.mode == "no-execution":
            return SetupResult("not run", reason=NOTHING_RUNS)
        recipe = await recipe_for(self._clone, head, setup)
        if recipe is None:
            return SetupResult("not needed")
        if job.mode == "unconfined":
            return await self._install(job, recipe)
        async with self._cache_entry(recipe) as cached:
            if cached.exists() and cached.stat().st_mtime > time.time() - _MAX_AGE:
                return await self._unpack(job, cached, SetupResult("restored", recipe.command))
            if (
                trusted
                and self._settings.setup_cache_mb
                and await recipe_for(self._clone, trusted, setup) == recipe
            ):
                result = await self._install_apart(job, trusted, recipe, cached)
                # The change in hand may be what mends the default branch's set-up.
                if result.state != "failed" or trusted == head:
                    return result
        return await self._install_apart(job, head, recipe, None)

    @asynccontextmanager
    async def _cache_entry(self, recipe: Recipe) -> AsyncIterator[Path]:
        """Where the archive is or would be. It is not evicted during the block."""
        worker = (self._confinement.tools, [index.url for index in self._settings.indexes])
        root = self._confinement.folder
        folder = root / "setups" / f"{recipe.key}-{hashlib.sha256(repr(worker).encode()).hexdigest()[:16]}"
        async with folders.in_use(folder):
            yield folder / "setup.tar"
        with folders.locked(folder) as idle, suppress(OSError):
            if idle:
                folder.rmdir()  # only if nothing was stored
        await folders.evict(root / "setups", self._settings.setup_cache_mb << 20, root / "jobs")

    async def _install_apart(
        self, job: "Checkout", commit: str, recipe: Recipe, keep_at: Path | None
    ) -> SetupResult:
        async with self._check_out(commit) as pristine:
            result = await self._install(pristine, recipe)
            if result.state != "installed":
                return result
            folder, names = await pristine.leftovers()
            listing = terminated([b"home", *(b"checkout/" + name for name in names)])
            packed = await pristine.run_with(Command(_PACK, self._timeout, stdin=listing), Extras())
            archive = folder.tmp / "setup.tar"
            # Set-up could have put a symlink there, and we would then mount its target.
            if packed.exit_code != 0 or not (archive.exists() and stat.S_ISREG(archive.lstat().st_mode)):
                return self._stopped(recipe.command, packed, "not run", "its result could not be saved")
            return await self._unpack(job, archive.replace(keep_at) if keep_at else archive, result)

    async def _install(self, checkout: "Checkout", recipe: Recipe) -> SetupResult:
        async with checkout.scratch(), self._confinement.egress(self._settings.setup_hosts) as egress:
            finished = await checkout.run_with(shell(recipe.command, self._timeout), egress)
        if finished.exit_code == 0:
            return SetupResult("installed", recipe.command, output_of(finished))
        # A half-made environment would hide the Python that is on PATH, and its tools.
        await folders.remove((await checkout.leftovers())[0].home / "venv")
        return self._stopped(
            recipe.command, finished, "failed", f"it exited with status {finished.exit_code}"
        )

    async def _unpack(self, job: "Checkout", archive: Path, result: SetupResult) -> SetupResult:
        async with job.scratch():
            finished = await job.run_with(
                Command(_UNPACK, self._timeout), Extras(files={"/job/setup.tar": archive})
            )
        if finished.exit_code == 0:
            return result
        return self._stopped(result.command, finished, "not run", "its result could not be unpacked")

    def _stopped(
        self, command: str, finished: Finished, state: Literal["failed", "not run"], reason: str
    ) -> SetupResult:
        blocked = obstacle(finished, self._timeout)
        return SetupResult("not run" if blocked else state, command, output_of(finished), blocked or reason)

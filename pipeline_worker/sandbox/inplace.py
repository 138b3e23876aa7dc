"""Working in the user's own folder. We take snapshots of it, and never put one back."""

import asyncio
import os
import re
import shutil
import stat
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.errors import RetryLater
from pipeline_worker.git import Clone, folders
from pipeline_worker.git.repository import records, terminated
from pipeline_worker.sandbox.checkout import Checkout, Made
from pipeline_worker.sandbox.confinement import Confinement
from pipeline_worker.sandbox.launch import JobFolders
from pipeline_worker.sandbox.setup import SetupResult
from pipeline_worker.sandbox.supervise import Supervisor
from pipeline_worker.sandbox.worktree import UNTRACKED, WorkTree

MAX_FILES = 20_000
MAX_FILE_BYTES = 1 << 20
MAX_BYTES = 200 << 20
LISTING_SECONDS = 5
_ROLES = ("AUTHOR", "COMMITTER")
# New files then go into one pack, which is far quicker than an object for each.
_IN_BULK = {"GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=1' 'pack.compression=1' 'core.fsync=none'"}


@dataclass(frozen=True)
class Snapshots:
    """They leave out ignored and large files, and of a vast folder hold only the top."""

    folder: Path
    private: Path
    """Our own data, which may lie inside the folder."""

    async def commit(self, clone: Clone) -> str:
        """A snapshot for a run to set out from."""
        signature = {f"GIT_{role}_{part}": "snapshot" for role in _ROLES for part in ("NAME", "EMAIL")}
        tree = await self.take(clone)
        return await clone.objects.cache.line("commit-tree", "-mThe folder as it was", tree, env=signature)

    async def take(self, clone: Clone) -> str:
        """A tree, stored in the cache so that it outlasts this process."""
        await clone.objects.having()
        cache = clone.objects.cache
        lasting, index = cache.folder / "folder-index", cache.spare_path()
        env = {"GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(index), **_IN_BULK}
        names = await self._names(clone, env)
        with suppress(FileNotFoundError):
            shutil.copy2(lasting, index)  # it knows which files are unchanged
        try:
            if gone := set(records(await cache.run("ls-files", "-z", env=env))) - set(names):
                await cache.run(
                    "update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone), env=env
                )
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await cache.run(*adding, stdin=terminated(names), env=env)
            tree = await cache.line("write-tree", env=env)
            with suppress(FileNotFoundError):
                index.replace(lasting)
        finally:
            index.unlink(missing_ok=True)
        return clone.objects.made(tree)

    async def _names(self, clone: Clone, env: dict[str, str]) -> list[bytes]:
        listing = [*UNTRACKED]
        if self.private.is_relative_to(self.folder):
            listing.append(
                "-x/" + re.sub(r"([*?\[\\ ])", r"\\\1", str(self.private.relative_to(self.folder)))
            )
        with suppress(RetryLater):
            found = await clone.objects.cache.attempt(*listing, env=env, timeout=LISTING_SECONDS)
            if len(names := records(found.stdout)) <= MAX_FILES:
                sizes = await asyncio.to_thread(self._sizes, names)
                if sum(sizes.values()) <= MAX_BYTES:
                    return list(sizes)
        top = records(await clone.objects.cache.run(*listing, "-x*/", env=env))
        return list(await asyncio.to_thread(self._sizes, top[: MAX_BYTES // MAX_FILE_BYTES]))

    def _sizes(self, names: Iterable[bytes]) -> dict[bytes, int]:
        sizes = {}
        for name in names:
            with suppress(OSError):
                status = (path := self.folder / os.fsdecode(name)).lstat()
                plain = stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)
                if (plain or stat.S_ISLNK(status.st_mode)) and status.st_size <= MAX_FILE_BYTES:
                    sizes[name] = status.st_size
        return sizes


class OwnFolder(Checkout):
    """Nothing is installed in it, and nothing that a command does to it is undone."""

    def __init__(
        self, confinement: Confinement, clone: Clone, commit: str, stack: AsyncExitStack, snapshots: Snapshots
    ) -> None:
        super().__init__(confinement, clone, commit, stack)
        self._snapshots = snapshots

    async def prepare(self, setup: str | None, *, shared: bool, default: str | None = None) -> SetupResult:
        return SetupResult("not needed")

    async def is_set_up(self) -> bool:
        return True

    async def snapshot(self) -> str:
        return await self._snapshots.take(self.clone)

    async def switch(self, commit_or_tree: str) -> None:
        """The files are the user's, and stay as they are."""

    @asynccontextmanager
    async def scratch(self, keep: Collection[str] = ()) -> AsyncIterator[None]:
        yield

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[list[str]]:
        yield []

    async def _check_out(self) -> Made:
        settings = self._confinement.settings
        root = await self._stack.enter_async_context(folders.throwaway(self._confinement.folder / "jobs"))
        job = JobFolders(root, self._snapshots.folder)
        job.create()
        files = WorkTree(await self.clone.objects.having(), job, settings.change_mb)
        return Made(job, files, Supervisor(job, settings), {})

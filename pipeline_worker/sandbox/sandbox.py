"""Finding out how this machine can confine commands, and handing out checkouts."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from platformdirs import user_config_path

from pipeline_worker.errors import BadInput
from pipeline_worker.git import Clone, folders
from pipeline_worker.git.repository import Repository
from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.confinement import Confinement
from pipeline_worker.sandbox.inplace import OwnFolder, Snapshots
from pipeline_worker.sandbox.launch import AsUser, Bubblewrap, JobFolders, Unconfined
from pipeline_worker.sandbox.protocol import Command, Mode
from pipeline_worker.sandbox.setup import setup_prefix
from pipeline_worker.sandbox.spares import Spares
from pipeline_worker.sandbox.supervise import Supervisor
from pipeline_worker.sandbox.toolchains import find_tools
from pipeline_worker.settings import Settings

_REMEDY = "Install bubblewrap 0.8 or newer and allow it user namespaces; docs/sandbox.md says how."


class Sandbox:
    def __init__(
        self, confinement: Confinement, in_place: Snapshots | None = None, *, hurried: bool = False
    ) -> None:
        """If `hurried`, work goes on while a checkout is removed, and `close` waits for that."""
        self._confinement, self.in_place, self._hurried = confinement, in_place, hurried
        self._removals: list[asyncio.Task[None]] = []

    @classmethod
    async def create(cls, settings: Settings, *, unconfined: bool = False) -> Self:
        """Probe bubblewrap, and clear what dead workers left. `unconfined` is for the user's own code."""
        own, folder = settings.sandbox, settings.data_dir.resolve() / "sandbox"
        await folders.sweep(folder / "jobs")
        await folders.sweep(folder / "spares")
        spares = Spares(folder / "spares", 0 if unconfined else own.spare_checkouts)
        if unconfined:
            launcher = Unconfined(find_tools(own.toolchains, (), confined=False))
            return cls(Confinement("unconfined", launcher, own, folder, spares))
        if own.mode == "no-execution":
            why_not = "sandbox.mode is no-execution; set it to auto to run checks and agent programs."
            return cls(Confinement("no-execution", None, own, folder, spares, why_not))
        failure = "bwrap is not on PATH"
        if program := shutil.which("bwrap"):
            private = _private_paths(settings)
            tools = find_tools(own.toolchains, private, confined=True)
            bubblewrap = Bubblewrap(program, tools, private, own)
            failure = await _probe(bubblewrap, settings, folder)
            if not failure:
                return cls(Confinement("bubblewrap", bubblewrap, own, folder, spares, tools=repr(tools)))
        why_not = f"Bubblewrap cannot run ({failure}). {_REMEDY}"
        if own.mode == "bubblewrap":
            raise BadInput(why_not)
        return cls(Confinement("no-execution", None, own, folder, spares, why_not))

    @classmethod
    async def for_user(cls, settings: Settings, in_place: Snapshots | None = None) -> Self:
        """For the command line. With `in_place`, every workspace is that folder itself."""
        own, folder = settings.sandbox, settings.data_dir.resolve() / "sandbox"
        if settings.local.sandbox:
            strict = own.model_copy(update={"mode": "bubblewrap", "spare_checkouts": 0})
            confinement = (await cls.create(settings.model_copy(update={"sandbox": strict})))._confinement
        else:
            await folders.sweep(folder / "jobs")
            launcher = AsUser(find_tools(own.toolchains, (), confined=False))
            confinement = Confinement("unconfined", launcher, own, folder, Spares(folder / "spares", 0))
        return cls(confinement, in_place, hurried=True)

    @property
    def mode(self) -> Mode:
        return self._confinement.mode

    @property
    def spares(self) -> Spares:
        return self._confinement.spares

    async def close(self) -> None:
        """Remove the spare checkouts now. They also go when the process ends, however it does."""
        await asyncio.gather(self.spares.close(), *self._removals)

    async def forget(self, repo_key: str, cache: Repository) -> None:
        """Delete the repository's spare checkout and installed dependencies, unless they are in use."""
        self.spares.forget(cache)
        root = self._confinement.folder
        for folder in list(root.glob(f"setups/{setup_prefix(repo_key)}*")):
            await folders.discard(folder, root / "jobs")

    def describe(self) -> str:
        """One line for start-up."""
        return {
            "bubblewrap": "Sandbox: bubblewrap. Agents and checks see only their checkout and your tools.",
            "unconfined": "Sandbox: none. Agents and checks run as you, with your files and network.",
            "no-execution": "Sandbox: no-execution. Nothing from a repository runs here, and CI verifies "
            f"fixes. {self._confinement.why_not}",
        }[self.mode]

    @asynccontextmanager
    async def workspace(
        self, clone: Clone, commit: str, execute: bool = True, *, apart: bool = False
    ) -> AsyncIterator[Checkout]:
        """A checkout of a commit, made on first use. Pass `execute=False` for a fork's code.

        In place it is the user's folder itself, unless it is to be `apart`.
        """
        confinement = self._confinement
        if not execute:
            why_not = "Code from outside the repository is never executed."
            confinement = replace(confinement, mode="no-execution", launcher=None, why_not=why_not)
        async with AsyncExitStack() as stack:
            if self.in_place and not apart:
                yield OwnFolder(confinement, clone, commit, stack, self.in_place)
            else:
                yield Checkout(confinement, clone, commit, stack)
                if self._hurried:
                    self._removals.append(asyncio.create_task(stack.pop_all().aclose()))


def _private_paths(settings: Settings) -> list[Path]:
    paths = [
        Path.home(),
        Path.cwd(),
        Path(tempfile.gettempdir()),
        settings.data_dir,
        user_config_path("pipeline-worker"),
    ]
    key = settings.github.private_key
    if key and os.path.isfile(key.get_secret_value()):  # noqa: PTH113 (a key's text is too long for Path)
        paths.append(Path(key.get_secret_value()))
    return [path.resolve() for path in paths]


async def _probe(bubblewrap: Bubblewrap, settings: Settings, folder: Path) -> str:
    """Run a command just as a job would. Gives the reason if that fails."""
    async with folders.throwaway(folder / "jobs") as root:
        job, command = JobFolders(root), Command(["true"], timeout=30)
        job.create()
        finished = await Supervisor(job, settings.sandbox).run(bubblewrap.launch(command, job, {}), command)
    if finished.exit_code == 0:
        return ""
    return " ".join(finished.stderr.decode(errors="replace").split())[:300] or "it did not answer"

"""A job's throwaway checkout."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pipeline_worker.disk import need_room
from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.git import Clone, folders
from pipeline_worker.sandbox.confinement import Confinement
from pipeline_worker.sandbox.installer import Installer
from pipeline_worker.sandbox.launch import Extras, JobFolders
from pipeline_worker.sandbox.protocol import HOME, Command, Finished, Mode
from pipeline_worker.sandbox.setup import SetupResult, recipe_for
from pipeline_worker.sandbox.supervise import Supervisor
from pipeline_worker.sandbox.worktree import Moment, WorkTree

_WORTH_A_SPARE = 500  # files


@dataclass(frozen=True)
class Made:
    job: JobFolders
    files: WorkTree
    supervisor: Supervisor
    object_folders: dict[str, Path]
    """The clone's and then the cache's, by where commands see them."""


class Checkout:
    """A `Workspace` whose changes can be taken out as a tree.

    Commands that only read may run side by side. Do not take a snapshot or switch while one writes.
    """

    def __init__(self, confinement: Confinement, clone: Clone, commit: str, stack: AsyncExitStack) -> None:
        self._confinement = confinement
        self.clone = clone
        self.baseline: str | None = None
        """The commit that the work set out from. What its code imports is taken to exist somewhere."""
        self._stack = stack
        self._opened_at = self._head = self._target = commit
        self._made: Made | None = None
        self._lock = asyncio.Lock()
        self._indexes: Extras | None = None
        self._setup: SetupResult | None = None
        self._set_up_for: tuple[str, str | None] | None = None
        """The commit and the configured command."""
        self._setup_lock = asyncio.Lock()

    @property
    def mode(self) -> Mode:
        return self._confinement.mode

    async def path(self) -> Path:
        return (await self._make()).job.checkout

    async def run(self, command: Command) -> Finished:
        """The command can reach the operator's package indexes, and nothing else."""
        async with self._lock:
            self._indexes = self._indexes or await self._stack.enter_async_context(
                self._confinement.egress(())
            )
        return await self.run_with(command, self._indexes)

    async def run_with(self, command: Command, extras: Extras) -> Finished:
        launcher = self._confinement.launcher
        if launcher is None:
            raise NeedsPerson(f"Commands cannot run here. {self._confinement.why_not}")
        made = await self._make()
        command = replace(
            command, ports=extras.ports | dict(command.ports), env=extras.env | dict(command.env)
        )
        launch = launcher.launch(command, made.job, made.object_folders | extras.files)
        finished = await made.supervisor.run(launch, command)
        if finished.exit_code and not finished.limit:
            need_room(made.job.root)
        return finished

    async def prepare(self, setup: str | None, *, shared: bool, default: str | None = None) -> SetupResult:
        """Install dependencies, once. None detects the command, and "" means that there is none.

        `shared` says that this is the default branch, whose set-up alone may fill the cache. On another
        branch, give the default branch's head as `default`: if the lock files are equal, that is what is
        set up and cached.
        """
        async with self._setup_lock:
            if self._setup is None:
                self._set_up_for = (self._head, setup)
                installer = Installer(self._confinement, self.clone, self._sibling)
                self._setup = await installer.prepare(
                    self, self._head, setup, self._head if shared else default
                )
            return self._setup

    async def is_set_up(self) -> bool:
        """Whether set-up went well, and on the manifests that the checkout has now."""
        if not (self._setup and self._set_up_for) or self._setup.state in ("failed", "not run"):
            return False
        commit, setup = self._set_up_for
        then, now = [await recipe_for(self.clone, tree, setup) for tree in (commit, await self.snapshot())]
        return then == now

    async def leftovers(self) -> tuple[JobFolders, list[bytes]]:
        """The job's folders, and what `scratch` blocks have left in the checkout."""
        made = await self._make()
        return made.job, made.files.leftovers()

    async def write_home(self, name: str, content: bytes) -> str:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.name:
            raise BadInput(f"{name!r} is not a file name inside HOME.")
        job = (await self._make()).job
        await _write_below(job, path, content)
        return str((HOME if self.mode == "bubblewrap" else job.home) / path)

    async def snapshot(self) -> str:
        """The id, in the trusted clone, of a tree that holds the files as the job has left them."""
        async with self._lock:
            if self._made is None:
                return await self.clone.tree(self._target)
            return self.clone.made_tree(await self._made.files.record())

    async def switch(self, commit_or_tree: str) -> None:
        """Make the files match a commit or tree. Ignored files and installed dependencies stay.

        A commit becomes HEAD for commands; a tree shows as uncommitted changes.
        """
        is_commit = await self.clone.tree(commit_or_tree) != commit_or_tree
        async with self._lock:
            self._target = commit_or_tree
            if is_commit:
                self._head = commit_or_tree
            if self._made:
                await self._made.files.discard_new_files()
                await self._made.files.reset(commit_or_tree)
                if is_commit:
                    await self._give_repository(self._made)

    @asynccontextmanager
    async def scratch(self, keep: Collection[str] = ()) -> AsyncIterator[None]:
        """Undo what the block does to the job's files, except to those in `keep`.

        Files that it adds stay, as the next check may need them, but reach no snapshot.
        """
        before, head = await self.snapshot(), self._head
        ignored = await self._made.files.ignored() if self._made else set()
        try:
            yield
            if keep and self._made:
                before = self.clone.made_tree(await self._made.files.record(only=set(keep)))
        finally:
            if self._head != head:
                await self._disown(self._target, ignored)
                await self.switch(head)
            await self._disown(before, ignored)

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[list[str]]:
        """For an agent's turn. Afterwards the list names what it wrote that no snapshot will hold."""
        left_out: list[str] = []
        before = await self._made.files.moment() if self._made else Moment()
        need_room(self._confinement.folder)
        yield left_out
        need_room(self._confinement.folder)
        if self._made:
            async with self._lock:
                left_out += await self._made.files.sort_out(before)

    @asynccontextmanager
    async def _sibling(self, commit: str) -> AsyncIterator["Checkout"]:
        async with AsyncExitStack() as stack:
            yield Checkout(self._confinement, self.clone, commit, stack)

    async def _disown(self, tree: str, ignored: set[bytes]) -> None:
        async with self._lock:
            self._target = tree
            if self._made:
                await self._made.files.reset(tree)
                await self._made.files.disown_new_files(ignored)

    async def _make(self) -> Made:
        async with self._lock:
            self._made = self._made or await self._check_out()
            return self._made

    async def _check_out(self) -> Made:
        git, cache = await self.clone.objects.having(self._head, self._target), self.clone.objects.cache
        settings, spares = self._confinement.settings, self._confinement.spares
        job = JobFolders(
            await self._stack.enter_async_context(folders.throwaway(self._confinement.folder / "jobs"))
        )
        job.create()
        spares.take(cache, job)
        object_folders = {
            f"/job/git/{each.parent.name}/{each.name}/objects": each / "objects"
            for each in (git.folder, cache.folder)
        }
        files = WorkTree(git, job, settings.change_mb)
        made = Made(job, files, Supervisor(job, settings), object_folders)
        await files.reset(self._head)
        await self._give_repository(made)
        if self._target != self._head:
            await files.reset(self._target)
        if files.tracked_count() >= _WORTH_A_SPARE:
            self._stack.callback(spares.replace, cache, self._opened_at)
        return made

    async def _give_repository(self, made: Made) -> None:
        if self.mode == "no-execution":
            return
        head = self._head
        if await self.clone.tree(head) == head:
            head = await self.clone.stand_in(head)
        inside, outside = next(iter(made.object_folders.items()))
        await made.files.give_repository(head, Path(inside) if self.mode == "bubblewrap" else outside)


async def _write_below(job: JobFolders, path: PurePosixPath, content: bytes) -> None:
    """Commands may have put symlinks anywhere in HOME, so each step is taken without following one."""
    draft = job.root / f"draft-{os.urandom(8).hex()}"
    draft.write_bytes(content)
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    async with AsyncExitStack() as stack:
        folder = os.open(job.home, flags)
        stack.callback(os.close, folder)
        try:
            for part in path.parent.parts:
                with suppress(OSError):
                    os.unlink(part, dir_fd=folder)
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
                folder = os.open(part, flags, dir_fd=folder)
                stack.callback(os.close, folder)
            os.replace(draft, path.name, dst_dir_fd=folder)
        except OSError as error:
            raise NeedsPerson(f"A command left ~/{path} unwritable ({error.strerror}). Try again.") from error

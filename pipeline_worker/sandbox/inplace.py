"""Working in the user's own folder. We take snapshots of it, and never put one back."""

import asyncio
import os
import re
import shutil
import stat
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pipeline_worker.errors import RetryLater
from pipeline_worker.git import Clone, folders
from pipeline_worker.git.repository import committing_as, records, terminated
from pipeline_worker.sandbox.checkout import Checkout, Made
from pipeline_worker.sandbox.confinement import Confinement
from pipeline_worker.sandbox.launch import JobFolders
from pipeline_worker.sandbox.setup import SetupResult
from pipeline_worker.sandbox.supervise import Supervisor
from pipeline_worker.sandbox.worktree import UNTRACKED, WorkTree

MAX_FILES = 20_000
MAX_FILE_BYTES = 1 << 20
MAX_BYTES = 200 << 20
BULK_FILES = 100
LISTING_SECONDS = 5
COARSEST_CLOCK_NS = 2 * 10**9
# New files then go into one pack, which is far quicker than an object for each.
# Not for a few, as every pack slows all later git commands.
_IN_BULK = {"GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=1' 'pack.compression=1' 'core.fsync=none'"}


class Mark(NamedTuple):
    """What tells, without reading a file, that it has changed."""

    size: int
    mode: int
    inode: int
    changed_ns: int


@dataclass(frozen=True)
class Look:
    """The folder's files at one moment, less those that are ignored."""

    at_ns: int
    marks: Mapping[bytes, Mark]
    held: Collection[bytes]
    """Those that a snapshot takes in."""

    def changed_since(self, earlier: "Look") -> list[bytes]:
        return sorted({name for name, _ in self.marks.items() ^ earlier.marks.items()})

    def is_surely(self, earlier: "Look") -> bool:
        """A file that had only just been written can be written again with no change to its mark."""
        settled = earlier.at_ns - COARSEST_CLOCK_NS
        return self.marks == earlier.marks and all(one.changed_ns < settled for one in self.marks.values())


@dataclass
class Snapshots:
    """They leave out ignored and large files, and of a vast folder hold only the top."""

    folder: Path
    private: Path
    """Our own data, which may lie inside the folder."""
    last: tuple[Look, str] | None = None
    """What the latest snapshot was taken of, and its tree."""

    async def commit(self, clone: Clone) -> str:
        """A snapshot for a run to set out from."""
        signature = committing_as("snapshot", "snapshot")
        tree = await self.take(clone, afresh=True)
        return await clone.objects.cache.line("commit-tree", "-mThe folder as it was", tree, env=signature)

    async def take(self, clone: Clone, *, afresh: bool = False) -> str:
        """A tree, stored in the cache so that it outlasts this process.

        Unless `afresh`, a file that has outgrown the snapshots stays as it was, and does not seem deleted.
        """
        look = await self.look(clone)
        if afresh or not (self.last and look.is_surely(self.last[0])):
            few = self.last and len(look.changed_since(self.last[0])) < BULK_FILES
            staying = look.held if afresh else look.marks
            self.last = look, await self._store(clone, look.held, staying, {} if few else _IN_BULK)
        return clone.objects.made(self.last[1])

    async def _store(
        self, clone: Clone, names: Collection[bytes], staying: Collection[bytes], how: Mapping[str, str]
    ) -> str:
        cache = clone.objects.cache
        lasting, index = cache.folder / "folder-index", cache.spare_path()
        env = {"GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(index), **how}
        with suppress(FileNotFoundError):
            shutil.copy2(lasting, index)  # it knows which files are unchanged
        try:
            if gone := set(records(await cache.run("ls-files", "-z", env=env))).difference(staying):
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
        return tree

    async def look(self, clone: Clone) -> Look:
        await clone.objects.having()
        cache, listing, began = clone.objects.cache, [*UNTRACKED], time.time_ns()
        env = {"GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(cache.spare_path())}
        if self.private.is_relative_to(self.folder):
            listing.append(
                "-x/" + re.sub(r"([*?\[\\ ])", r"\\\1", str(self.private.relative_to(self.folder)))
            )
        try:
            found = (await cache.attempt(*listing, env=env, timeout=LISTING_SECONDS)).stdout
        except RetryLater:
            found = await cache.run(*listing, "-x*/", env=env)
        return await asyncio.to_thread(self._look_at, records(found), began)

    def _look_at(self, names: Iterable[bytes], began: int) -> Look:
        marks, sizes, root, ours = {}, {}, os.fsencode(self.folder) + b"/", _own_output()
        for name in names:
            with suppress(OSError):
                status = os.lstat(root + name)
                if stat.S_ISDIR(status.st_mode) or (status.st_dev, status.st_ino) in ours:
                    continue
                marks[name] = Mark(status.st_size, status.st_mode, status.st_ino, status.st_ctime_ns)
                plain = stat.S_ISREG(status.st_mode) and os.access(root + name, os.R_OK)
                if (plain or stat.S_ISLNK(status.st_mode)) and status.st_size <= MAX_FILE_BYTES:
                    sizes[name] = status.st_size
        if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
            top = [name for name in sizes if b"/" not in name]
            return Look(began, marks, set(top[: MAX_BYTES // MAX_FILE_BYTES]))
        return Look(began, marks, sizes.keys())


def _own_output() -> set[tuple[int, int]]:
    """What we print may be going to a file in the folder, which is no step's doing."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found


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

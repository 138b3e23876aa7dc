"""One bare repository for each repository served, shared by every job and worker process on the machine."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import structlog

from pipeline_worker.errors import Problem
from pipeline_worker.git import folders, transport
from pipeline_worker.git.clone import Clone
from pipeline_worker.git.objects import Objects
from pipeline_worker.git.repository import Repository
from pipeline_worker.git.transport import RemoteSource

_MAX_PACKS = 24
_MAX_REFS = 64
_EVICT_EVERY = 300
_ABANDONED_AFTER = 2 * 3600


class GitCache:
    """Objects are never pruned from a cache, as running jobs borrow them. It is evicted whole, when idle."""

    def __init__(self, folder: Path, max_bytes: int = 20 << 30) -> None:
        self._folder = folder.resolve()
        self._max_bytes = max_bytes
        self._chores: dict[str, asyncio.Task[None]] = {}
        self._next_eviction = 0.0

    def of(self, repo_key: str) -> Repository:
        """It may not exist yet."""
        return Repository(self._folder / "repositories" / hashlib.sha256(repo_key.encode()).hexdigest()[:24])

    @asynccontextmanager
    async def open(self, repo_key: str, remote: RemoteSource) -> AsyncIterator[Clone]:
        """A clone for one job. Nothing touches the disk or the network until it is used."""
        cache = self.of(repo_key)
        name = cache.folder.name

        async def create() -> Repository:
            await stack.enter_async_context(folders.in_use(cache.folder))
            cache.create()
            own = Repository(await stack.enter_async_context(folders.throwaway(self._folder / "clones")))
            # A relative path also holds inside the sandbox, where the folders above these have other names.
            own.create(alternates=[f"../../../repositories/{name}/objects"])
            return own

        def fill(commits: Collection[str]) -> None:
            self._start(f"fill {name}", _fill(cache, remote, commits))

        objects = Objects(cache, remote, create, fill)
        try:
            async with AsyncExitStack() as stack:
                yield Clone(repo_key, objects)
        finally:
            if objects.used:
                self._start(f"tidy {name}", self._tidy(cache))

    async def forget(self, repo_key: str) -> None:
        """Delete its cache, unless that is in use."""
        if (folder := self.of(repo_key).folder).exists():
            await folders.discard(folder, self._folder / "clones")

    async def settle(self) -> None:
        """Wait for the filling and tidying that go on in the background."""
        while self._chores:
            await asyncio.wait(self._chores.values())

    async def close(self) -> None:
        """Stop the background work. A later job takes it up again."""
        for chore in self._chores.values():
            chore.cancel()
        await self.settle()

    def _start(self, name: str, work: Coroutine[None, None, None]) -> None:
        def finish(chore: asyncio.Task[None]) -> None:
            del self._chores[name]
            if not chore.cancelled() and (error := chore.exception()):
                # Jobs do without the cache, only more slowly.
                trace = None if isinstance(error, Problem) else error
                structlog.get_logger().warning("git cache", chore=name, error=str(error), exc_info=trace)

        if name in self._chores:
            work.close()
        else:
            self._chores[name] = asyncio.create_task(work)
            self._chores[name].add_done_callback(finish)

    async def _tidy(self, cache: Repository) -> None:
        with folders.locked(cache.folder, shared=True) as kept, folders.locked(cache.folder / "info") as ours:
            if kept and ours:
                await _compact(cache)
        if time.monotonic() >= self._next_eviction:
            self._next_eviction = time.monotonic() + _EVICT_EVERY
            await folders.sweep(self._folder / "clones")
            await folders.evict(self._folder / "repositories", self._max_bytes, self._folder / "clones")


async def _fill(cache: Repository, remote: RemoteSource, commits: Collection[str]) -> None:
    async with folders.in_use(cache.folder):
        cache.create()
        with folders.locked(cache.folder / "objects") as ours:
            if ours and (missing := await cache.missing(commits)):
                await transport.fetch_commits(cache, remote, missing)


async def _compact(cache: Repository) -> None:
    packs = cache.folder / "objects/pack"
    # Other jobs add and remove files meanwhile; what is missed now is done next time.
    with suppress(FileNotFoundError):
        refs = sorted(cache.folder.glob("refs/seen/*"), key=lambda ref: ref.stat().st_mtime)
        for ref in refs[:-_MAX_REFS]:
            ref.unlink()
        for leftover in (*packs.glob("tmp_*"), *packs.glob(".tmp-*"), *packs.glob("*.keep")):
            if leftover.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                leftover.unlink()
    if len(list(packs.glob("*.pack"))) > _MAX_PACKS:
        # A geometric repack joins small packs and drops no object, reachable or not.
        await cache.run("repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index")

"""Getting commits, and enough of their history, into a job's clone."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from pipeline_worker.git import transport
from pipeline_worker.git.repository import Repository, object_id
from pipeline_worker.git.transport import RemoteSource

_FIRST_DEPTH = 32
_SECOND_DEPTH = 1024


@dataclass
class Objects:
    """Fetches into the cache once that is filled. Until then, fetches a shallow history into the clone."""

    cache: Repository
    remote: RemoteSource
    _create: Callable[[], Awaitable[Repository]]
    _fill_cache: Callable[[Collection[str]], None]
    _own: Repository | None = None
    _present: set[str] = field(default_factory=set)
    _shallow_tips: list[str] = field(default_factory=list)
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    @property
    def used(self) -> bool:
        return self._own is not None

    async def having(self, *ids: str) -> Repository:
        """The clone's repository, with these commits or trees in it."""
        async with self._locks["create"]:
            self._own = own = self._own or await self._create()
        async with AsyncExitStack() as stack:
            # Callers that want the same commit share one fetch; others go ahead side by side.
            for wanted in sorted({object_id(each) for each in ids} - self._present):
                await stack.enter_async_context(self._locks[wanted])
            unknown = {each for each in ids if each not in self._present and not self._seen(each)}
            if unknown and (missing := await own.missing(unknown)):
                await self._fetch(own, missing)
            self._present.update(ids)
        return own

    def made(self, new: str) -> str:
        self._present.add(new)
        return new

    async def branch(self, name: str) -> str:
        own = await self.having()
        async with AsyncExitStack() as stack:
            if await self._must_go_shallow(stack):
                head = await transport.fetch_branch(own, self.remote, name, _FIRST_DEPTH)
                self._went_shallow([head])
            else:
                head = await transport.fetch_branch(self.cache, self.remote, name)
        return self.made(head)

    async def relating(self, one: str, other: str) -> Repository:
        """The clone's repository, with all the history that lies between two commits."""
        own = await self.having(one, other)
        async with self._locks["shallow"]:
            if await _cut_between(own, one, other) and not self._filled():
                await transport.fetch_commits(own, self.remote, self._shallow_tips, _SECOND_DEPTH)
            if await _cut_between(own, one, other):
                if missing := await self.cache.missing(self._shallow_tips):
                    await transport.fetch_commits(self.cache, self.remote, missing)
                (own.folder / "shallow").unlink()
        return own

    def _seen(self, commit: str) -> bool:
        return (self.cache.folder / "refs/seen" / commit).exists()

    def _filled(self) -> bool:
        return any(self.cache.folder.glob("refs/seen/*"))

    async def _fetch(self, own: Repository, commits: list[str]) -> None:
        async with AsyncExitStack() as stack:
            if await self._must_go_shallow(stack):
                await transport.fetch_commits(own, self.remote, commits, _FIRST_DEPTH)
                self._went_shallow(commits)
            else:
                await transport.fetch_commits(self.cache, self.remote, commits)

    async def _must_go_shallow(self, stack: AsyncExitStack) -> bool:
        if self._filled():
            return False
        # Git allows one shallow fetch at a time.
        await stack.enter_async_context(self._locks["shallow"])
        return True

    def _went_shallow(self, commits: list[str]) -> None:
        self._shallow_tips += commits
        self._fill_cache(commits)


async def _cut_between(own: Repository, one: str, other: str) -> bool:
    """Whether a shallow history could give a wrong answer about two commits."""
    shallow = own.folder / "shallow"
    if not shallow.exists():
        return False
    walk = (await own.line("rev-list", f"{one}...{other}")).split()
    bases = await own.run("merge-base", "--all", one, other, ok=(0, 1))
    # Of several merge bases, one may be another's ancestor by a path that was cut off.
    return len(bases.split()) > 1 or not set(shallow.read_text().split()).isdisjoint(walk)

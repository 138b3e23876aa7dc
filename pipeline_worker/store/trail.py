"""A bounded log with one list for each repository, so that each can be read, and deleted, alone."""

import asyncio
import heapq
from collections.abc import Collection
from typing import Generic, Protocol, TypeVar

from msgspec import json

from pipeline_worker.store.shelf import Shelf, recent


class Timed(Protocol):
    @property
    def at(self) -> float: ...


T = TypeVar("T", bound=Timed)


class Trail(Generic[T]):
    def __init__(self, shelf: Shelf, name: str, kind: type[T], cap: int, seconds: float) -> None:
        self._shelf, self._kind, self._cap, self._seconds = shelf, kind, cap, seconds
        self._latest = f"pw:{name}:1"
        """When each repository's list was last added to."""

    async def add(self, repo_key: str, *entries: T) -> None:
        lines = [json.encode(entry) for entry in entries]
        await asyncio.gather(
            self._shelf.append({f"{self._latest}:{repo_key}": self._cap}, lines, self._seconds),
            self._shelf.assign([self._latest], repo_key, entries[-1].at, self._seconds),
        )

    async def repo_keys(self) -> list[str]:
        """The busiest of late come first."""
        [latest] = await self._shelf.counters([self._latest])
        return sorted(latest, key=lambda key: -latest[key])

    async def prune(self, now: float) -> None:
        """Forget the repositories whose lists have expired."""
        await recent(self._shelf, self._latest, now - self._seconds)

    async def forget(self, repo_key: str) -> None:
        await self._shelf.drop([self._latest], repo_key)

    async def of(self, repo_key: str, last: int = 0) -> list[T]:
        """Oldest first."""
        stored = await self._shelf.entries(f"{self._latest}:{repo_key}", last)
        return [json.decode(entry, type=self._kind) for entry in stored]

    async def newest(self, repo_keys: Collection[str] | None, limit: int) -> list[T]:
        """Newest first, from these repositories or from all."""
        found: list[T] = []
        keys = [key for key in await self.repo_keys() if repo_keys is None or key in repo_keys]
        for rank, key in enumerate(keys[:limit]):
            # Each repository before it has at least one entry that is newer than all of its own.
            entries = await self.of(key, limit - rank)
            if len(found) == limit and entries and entries[-1].at < found[-1].at:
                break
            found = heapq.nlargest(limit, [*found, *reversed(entries)], key=lambda entry: entry.at)
        return found

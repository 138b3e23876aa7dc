"""What is kept beside the lanes: files and shared facts.

The `1` in a key is the format version of what it holds.
"""

import asyncio
import hashlib
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from msgspec import json

from pipeline_worker.engine.run import PARKED_SECONDS
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Repo, Value
from pipeline_worker.store.shelf import DAY as DAY
from pipeline_worker.store.shelf import Shelf

V = TypeVar("V", bound=Value)

BLOB_SECONDS = 2 * PARKED_SECONDS
_owner: ContextVar[Repo | None] = ContextVar("owner", default=None)


@contextmanager
def storing_for(repo: Repo) -> Iterator[None]:
    """Files that this task, and those that it starts, store meanwhile are erased with the repository."""
    before = _owner.set(repo)
    try:
        yield
    finally:
        _owner.reset(before)


class Records:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    async def put_blob(self, content: bytes, seconds: int = BLOB_SECONDS) -> str:
        """Returns the content's SHA-256, which is also its key."""
        digest = hashlib.sha256(content).hexdigest()
        packed, claims = await asyncio.to_thread(zlib.compress, content), []
        if repo := _owner.get():
            claims = [(_blobs_key(repo, 0), digest), (_owners_key(digest), repo.key)]
        await asyncio.gather(
            *(self._shelf.assign([key], name, 1, BLOB_SECONDS) for key, name in claims),
            self._shelf.put(_blob_key(digest), packed, seconds),
        )
        return digest

    async def blob(self, digest: str) -> bytes:
        stored = await self._shelf.get(_blob_key(digest))
        if stored is None:
            raise NeedsPerson("The work that I had saved has expired. Ask me again to start afresh.")
        return zlib.decompress(stored)

    async def delete_blobs(self, *digests: str) -> None:
        await self._shelf.delete(*map(_blob_key, digests), *map(_owners_key, digests))

    async def erase_blobs(self, repo: Repo) -> None:
        """A file is stored once, so one that another repository has too stays."""
        for ago in range(int(BLOB_SECONDS // DAY) + 2):
            [digests] = await self._shelf.counters([_blobs_key(repo, ago)])
            keys = [_owners_key(digest) for digest in digests]
            await self._shelf.drop(keys, repo.key)
            others = await self._shelf.counters(keys)
            await self.delete_blobs(*[one for one, rest in zip(digests, others, strict=True) if not rest])

    async def remember(self, repo: Repo, key: str, fact: Value, seconds: float | None) -> None:
        """Share a fact with every lane of a repository."""
        await self._shelf.put(_fact_key(repo, type(fact), key), json.encode(fact), seconds)

    async def recall(self, repo: Repo, key: str, kind: type[V]) -> V | None:
        stored = await self._shelf.get(_fact_key(repo, kind, key))
        return None if stored is None else json.decode(stored, type=kind)

    async def revise(
        self,
        repo: Repo,
        key: str,
        kind: type[V],
        change: Callable[[V | None], V],
        seconds: float | None = None,
    ) -> V:
        """Replace a fact in one step, whoever else is doing so. `change` may be called more than once."""

        def changed(stored: bytes | None) -> bytes:
            return json.encode(change(None if stored is None else json.decode(stored, type=kind)))

        return json.decode(await self._shelf.revise(_fact_key(repo, kind, key), changed, seconds), type=kind)


def _blob_key(digest: str) -> str:
    return f"pw:blob:1:{digest}"


def _owners_key(digest: str) -> str:
    return f"pw:owners:1:{digest}"


def _blobs_key(repo: Repo, days_ago: int) -> str:
    """One for each day, so that each can expire with the files that it lists."""
    return f"pw:blobs:1:{int(time.time() // DAY) - days_ago}:{repo.key}"


def _fact_key(repo: Repo, kind: type[Value], key: str) -> str:
    return f"pw:fact:1:{repo.key}:{kind.__name__}:{key}"

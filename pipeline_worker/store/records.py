"""What is kept beside the lanes, each for a limited time: files, shared facts and ended runs.

The `1` in a key is the format version of what it holds.
"""

import asyncio
import hashlib
import zlib
from typing import TypeVar

from arq import ArqRedis
from msgspec import json

from pipeline_worker.engine.run import PARKED_SECONDS, Run
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Repo, Value

V = TypeVar("V", bound=Value)

DAY = 86400
BLOB_SECONDS = 2 * PARKED_SECONDS
RUN_SECONDS = 30 * DAY


class Records:
    def __init__(self, redis: ArqRedis) -> None:
        self._redis = redis

    async def put_blob(self, content: bytes, seconds: int = BLOB_SECONDS) -> str:
        """Returns the content's SHA-256, which is also its key."""
        digest = hashlib.sha256(content).hexdigest()
        await self._redis.set(
            f"pw:blob:1:{digest}", await asyncio.to_thread(zlib.compress, content), ex=seconds
        )
        return digest

    async def blob(self, digest: str) -> bytes:
        stored = await self._redis.get(f"pw:blob:1:{digest}")
        if stored is None:
            raise NeedsPerson("The work that I had saved has expired. Ask me again to start afresh.")
        return zlib.decompress(stored)

    async def remember(self, repo: Repo, key: str, fact: Value, seconds: int) -> None:
        """Share a fact with every lane of a repository."""
        await self._redis.set(_fact_key(repo, type(fact), key), json.encode(fact), ex=seconds)

    async def recall(self, repo: Repo, key: str, kind: type[V]) -> V | None:
        stored = await self._redis.get(_fact_key(repo, kind, key))
        return None if stored is None else json.decode(stored, type=kind)

    async def archive(self, run: Run) -> None:
        await self._redis.set(f"pw:run:{run.id}", json.encode(run), ex=RUN_SECONDS)


def _fact_key(repo: Repo, kind: type[Value], key: str) -> str:
    return f"pw:fact:1:{repo.key}:{kind.__name__}:{key}"

"""What we did or ignored, and why. `why` and `activity` read it."""

from collections.abc import Awaitable, Callable
from typing import Literal, cast

import structlog
from arq import ArqRedis
from msgspec import json

from pipeline_worker.model import Repo, Value
from pipeline_worker.store.records import RUN_SECONDS

log = structlog.get_logger()

EVERYTHING = "pw:journal"
KEPT_IN_ALL = 10_000
KEPT_FOR_A_CHANGE = 200

Kind = Literal["decision", "progress", "shadow"]


class Entry(Value, omit_defaults=False):
    at: float
    kind: Kind
    repo: str
    number: int | None
    text: str
    run: str = ""
    format: Literal[1] = 1


class Journal:
    def __init__(self, redis: ArqRedis, now: Callable[[], float]) -> None:
        self._redis, self._now = redis, now

    async def add(self, kind: Kind, repo: Repo, number: int | None, text: str, run: str = "") -> None:
        log.info(text, kind=kind, repo=repo.path, change=number, **({"run": run} if run else {}))
        entry = json.encode(Entry(self._now(), kind, repo.path, number, text, run))
        batch = self._redis.pipeline(transaction=False)
        for key, kept in ((EVERYTHING, KEPT_IN_ALL), (_key(repo, number), KEPT_FOR_A_CHANGE)):
            batch.rpush(key, entry)
            batch.ltrim(key, -kept, -1)
            batch.expire(key, RUN_SECONDS)
        await batch.execute()

    async def about(self, repo: Repo, number: int | None) -> list[Entry]:
        return await self._read(_key(repo, number))

    async def everything(self) -> list[Entry]:
        return await self._read(EVERYTHING)

    async def _read(self, key: str) -> list[Entry]:
        stored = await cast(Awaitable[list[bytes]], self._redis.lrange(key, 0, -1))
        return [json.decode(entry, type=Entry) for entry in stored]


def _key(repo: Repo, number: int | None) -> str:
    return f"{EVERYTHING}:{repo.key}:{number or ''}"

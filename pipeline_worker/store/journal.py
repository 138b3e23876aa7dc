"""What we did or ignored, and why. `why` and `activity` read it."""

from collections.abc import Awaitable, Callable
from typing import Literal, cast

import structlog
from arq import ArqRedis
from msgspec import json

from pipeline_worker.model import Value
from pipeline_worker.store.lane import Subject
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
    issue: int | None = None
    format: Literal[1] = 1


class Journal:
    def __init__(self, redis: ArqRedis, now: Callable[[], float]) -> None:
        self._redis, self._now = redis, now

    async def add(self, kind: Kind, about: Subject, text: str, run: str = "") -> None:
        named = {"change": about.number, "issue": about.issue, "run": run}
        log.info(text, kind=kind, repo=about.repo.path, **{name: id for name, id in named.items() if id})
        entry = json.encode(Entry(self._now(), kind, about.repo.path, about.number, text, run, about.issue))
        batch = self._redis.pipeline(transaction=False)
        for key, kept in ((EVERYTHING, KEPT_IN_ALL), (_key(about), KEPT_FOR_A_CHANGE)):
            batch.rpush(key, entry)
            batch.ltrim(key, -kept, -1)
            batch.expire(key, RUN_SECONDS)
        await batch.execute()

    async def about(self, subject: Subject) -> list[Entry]:
        return await self._read(_key(subject))

    async def everything(self) -> list[Entry]:
        return await self._read(EVERYTHING)

    async def _read(self, key: str) -> list[Entry]:
        stored = await cast(Awaitable[list[bytes]], self._redis.lrange(key, 0, -1))
        return [json.decode(entry, type=Entry) for entry in stored]


def _key(subject: Subject) -> str:
    return f"{EVERYTHING}:{subject.key}"

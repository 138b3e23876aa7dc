"""Agents' turns, for operators to read. They are kept apart from a run, which forgets them if it restarts."""

from collections.abc import Awaitable
from typing import cast

from arq import ArqRedis
from msgspec import json
from msgspec.structs import replace

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from pipeline_worker.store.records import DAY, Records

KEPT_DAYS = 7


class TurnRecord(Value):
    at: float
    role: str
    agent: str
    ending: str
    usage: Usage
    seconds: float
    session: str
    blob: str = ""


class Turns:
    def __init__(self, redis: ArqRedis) -> None:
        self._redis, self._records = redis, Records(redis)

    async def add(self, run: str, turn: TurnRecord, transcript: str) -> None:
        blob = await self._records.put_blob(transcript.encode(errors="replace"), KEPT_DAYS * DAY)
        batch = self._redis.pipeline()
        batch.rpush(_key(run), json.encode(replace(turn, blob=blob)))
        batch.expire(_key(run), KEPT_DAYS * DAY)
        await batch.execute()

    async def of(self, run: str) -> list[tuple[TurnRecord, str]]:
        """Each turn with its transcript, in the order in which they began."""
        stored = await cast(Awaitable[list[bytes]], self._redis.lrange(_key(run), 0, -1))
        turns = sorted((json.decode(each, type=TurnRecord) for each in stored), key=lambda turn: turn.at)
        return [(turn, await self._transcript(turn)) for turn in turns]

    async def _transcript(self, turn: TurnRecord) -> str:
        try:
            return (await self._records.blob(turn.blob)).decode()
        except NeedsPerson:
            return "The transcript has expired."


def _key(run: str) -> str:
    return f"pw:turns:1:{run}"

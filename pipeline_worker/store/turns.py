"""Agents' turns, for operators to read. They are kept apart from a run, which forgets them if it restarts."""

from msgspec import json
from msgspec.structs import replace

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from pipeline_worker.store.records import Records
from pipeline_worker.store.shelf import DAY, Shelf

KEPT_DAYS = 7
KEPT_FOR_A_RUN = 5000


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
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._records = shelf, Records(shelf)

    async def add(self, run: str, turn: TurnRecord, transcript: str) -> None:
        blob = await self._records.put_blob(transcript.encode(errors="replace"), KEPT_DAYS * DAY)
        entry = json.encode(replace(turn, blob=blob))
        await self._shelf.append({_key(run): KEPT_FOR_A_RUN}, entry, KEPT_DAYS * DAY)

    async def taken(self, run: str) -> list[TurnRecord]:
        """In the order in which they began."""
        stored = await self._shelf.entries(_key(run))
        return sorted((json.decode(each, type=TurnRecord) for each in stored), key=lambda turn: turn.at)

    async def of(self, run: str) -> list[tuple[TurnRecord, str]]:
        """Each turn with its transcript."""
        return [(turn, await self.transcript(turn)) for turn in await self.taken(run)]

    async def delete(self, run: str) -> None:
        await self._records.delete_blobs(*[turn.blob for turn in await self.taken(run)])
        await self._shelf.delete(_key(run))

    async def transcript(self, turn: TurnRecord) -> str:
        try:
            return (await self._records.blob(turn.blob)).decode()
        except NeedsPerson:
            return "The transcript has expired."


def _key(run: str) -> str:
    return f"pw:turns:1:{run}"

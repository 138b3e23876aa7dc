"""What we did or ignored, and why. `why` and `activity` read it."""

from collections.abc import Callable
from typing import Literal

import structlog
from msgspec import json

from pipeline_worker.model import Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.shelf import DAY, Shelf

log = structlog.get_logger()

EVERYTHING = "pw:journal:1"
KEPT_SECONDS = 30 * DAY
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
    def __init__(self, shelf: Shelf, now: Callable[[], float]) -> None:
        self._shelf, self._now = shelf, now

    async def add(self, kind: Kind, about: Subject, text: str, run: str = "") -> None:
        named = {"change": about.number, "issue": about.issue, "run": run}
        log.info(text, kind=kind, repo=about.repo.path, **{name: id for name, id in named.items() if id})
        entry = json.encode(Entry(self._now(), kind, about.repo.path, about.number, text, run, about.issue))
        await self._shelf.append(
            {EVERYTHING: KEPT_IN_ALL, _key(about): KEPT_FOR_A_CHANGE}, entry, KEPT_SECONDS
        )

    async def about(self, subject: Subject) -> list[Entry]:
        return await self._read(_key(subject))

    async def everything(self) -> list[Entry]:
        return await self._read(EVERYTHING)

    async def _read(self, key: str) -> list[Entry]:
        stored = await self._shelf.entries(key)
        return [json.decode(entry, type=Entry) for entry in stored]


def _key(subject: Subject) -> str:
    return f"{EVERYTHING}:{subject.key}"

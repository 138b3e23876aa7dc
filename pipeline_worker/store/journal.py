"""What we did or ignored, and why. `why` and `activity` read it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

import structlog
from msgspec import json

from pipeline_worker.model import Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.shelf import DAY, Shelf
from pipeline_worker.store.trail import Trail

log = structlog.get_logger()

KEPT_SECONDS = 30 * DAY
KEPT_FOR_A_REPOSITORY = 2000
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


_heard: ContextVar[list[Entry] | None] = ContextVar("heard", default=None)


@contextmanager
def overhearing() -> Iterator[list[Entry]]:
    """Gives a list of all that this task, and those that it starts, add to the journal meanwhile."""
    entries: list[Entry] = []
    before = _heard.set(entries)
    try:
        yield entries
    finally:
        _heard.reset(before)


class Journal:
    def __init__(self, shelf: Shelf, now: Callable[[], float]) -> None:
        self._shelf, self._now = shelf, now
        self.trail = Trail(shelf, "activity", Entry, KEPT_FOR_A_REPOSITORY, KEPT_SECONDS)

    async def add(self, kind: Kind, about: Subject, text: str, run: str = "") -> None:
        named = {"change": about.number, "issue": about.issue, "run": run}
        log.info(text, kind=kind, repo=about.repo.path, **{name: id for name, id in named.items() if id})
        entry = Entry(self._now(), kind, about.repo.path, about.number, text, run, about.issue)
        if (heard := _heard.get()) is not None:
            heard.append(entry)
        await asyncio.gather(
            self._shelf.append({_key(about): KEPT_FOR_A_CHANGE}, json.encode(entry), KEPT_SECONDS),
            self.trail.add(about.repo.key, entry),
        )

    async def about(self, subject: Subject) -> list[Entry]:
        return [json.decode(entry, type=Entry) for entry in await self._shelf.entries(_key(subject))]

    async def everything(self) -> list[Entry]:
        """Oldest first."""
        entries = [entry for key in await self.trail.repo_keys() for entry in await self.trail.of(key)]
        return sorted(entries, key=lambda entry: entry.at)


def _key(subject: Subject) -> str:
    return f"pw:journal:1:{subject.key}"

"""The audit trail: every write to a forge, and every command or decision of a person."""

from collections.abc import Callable
from typing import Literal

from structlog.contextvars import get_contextvars

from pipeline_worker.model import Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.shelf import DAY, Shelf
from pipeline_worker.store.trail import Trail

KEPT_FOR_A_REPOSITORY = 20_000
KEPT_DAYS = 365
MAX_TEXT = 500


class Deed(Value, omit_defaults=False):
    at: float
    kind: Literal["write", "failed-write", "command"]
    repo: str
    number: int | None
    issue: int | None
    by: str
    """The person's login; empty for the bot."""
    text: str
    run: str
    format: Literal[1] = 1


class Audit:
    def __init__(self, shelf: Shelf, now: Callable[[], float]) -> None:
        self.trail, self._now = Trail(shelf, "audit", Deed, KEPT_FOR_A_REPOSITORY, KEPT_DAYS * DAY), now

    async def write(self, about: Subject, text: str, *, failed: bool = False) -> None:
        """Call it before the write, so that a crash cannot hide one."""
        await self._add("failed-write" if failed else "write", about, "", text)

    async def command(self, about: Subject, by: str, text: str, run: str = "") -> None:
        await self._add("command", about, by, text, run)

    async def _add(
        self,
        kind: Literal["write", "failed-write", "command"],
        about: Subject,
        by: str,
        text: str,
        run: str = "",
    ) -> None:
        run = run or get_contextvars().get("run", "")
        deed = Deed(self._now(), kind, about.repo.path, about.number, about.issue, by, text[:MAX_TEXT], run)
        await self.trail.add(about.repo.key, deed)

"""A command keeps its lanes for as long as it lives, while it waits too."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pipeline_worker.errors import Busy
from pipeline_worker.git import folders
from pipeline_worker.store.lane import Subject

TRIES = 10
GLANCE_SECONDS = 0.2
STOP_SECONDS = 30


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "claims"

    @asynccontextmanager
    async def hold(self, subject: Subject, run: str) -> AsyncIterator[None]:
        claim = self._of(subject)
        for _ in range(TRIES):
            claim.mkdir(parents=True, exist_ok=True)
            with folders.locked(claim) as held:
                if held:
                    (claim / "stop").unlink(missing_ok=True)  # it was meant for a command that has died
                    (claim / "holder").write_text(f"{run} {os.getpid()}")
                    try:
                        yield
                    finally:
                        shutil.rmtree(claim, ignore_errors=True)
                    return
            await asyncio.sleep(0.02)  # `status` holds it for an instant
        other, _, process = self._holder(claim).partition(" ")
        what = "this run" if subject.work else f"issue {subject.issue}" if subject.issue else subject.branch
        raise Busy(
            f"Another pipeline-worker (process {process}, run {other}) is at work on {what}. "
            "Wait for it, or end it with Ctrl-C: its run can be taken up again."
        )

    def holder(self, subject: Subject) -> str:
        """The id of the run that a live command is driving there, if any."""
        with folders.locked(self._of(subject), shared=True) as free:
            return "" if free else self._holder(self._of(subject)).partition(" ")[0]

    async def make_way(self, subject: Subject, run: str) -> None:
        """Ask the command that drives this run, if one does, to stop it, and give it time to."""
        with suppress(TimeoutError, FileNotFoundError):
            if self.holder(subject) == run:
                (self._of(subject) / "stop").touch()
            async with asyncio.timeout(STOP_SECONDS):
                while self.holder(subject) == run:
                    await asyncio.sleep(GLANCE_SECONDS)

    async def asked_to_stop(self, subject: Subject) -> None:
        """Returns once `make_way` has been called for a claim that we hold."""
        while not (self._of(subject) / "stop").exists():
            await asyncio.sleep(GLANCE_SECONDS)

    def _holder(self, claim: Path) -> str:
        with suppress(FileNotFoundError):
            return (claim / "holder").read_text()
        return ""

    def _of(self, subject: Subject) -> Path:
        return self._folder / hashlib.sha256(subject.lane.encode()).hexdigest()[:24]

"""Where a run stands, for the person at the terminal."""

from dataclasses import dataclass
from typing import Literal

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Run
from pipeline_worker.standing import Offer, Status, open_offer
from pipeline_worker.store.storage import Storage
from workers.local.values import Handover

Standing = Literal["running", "waiting", "deciding", "interrupted", "parked", "done", "failed", "stopped"]


@dataclass(frozen=True)
class Gate:
    run: str
    offer: Offer
    text: str
    """In Markdown."""
    patch: str = ""


@dataclass(frozen=True)
class Decision:
    verb: str
    """The offer's own, or `deny`."""
    digest: str
    """Of the offer that the person saw."""
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    run: Run
    state: Standing
    usage: Usage
    gate: Gate | None = None
    seconds: float = 0
    """From its start to its latest record."""
    family: tuple[Run, ...] = ()
    """If it speaks for them all: the run that the user started, and those that followed from it."""

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.family or (self.run,)

    @classmethod
    async def of(cls, storage: Storage, run: Run, *, driven: bool = False) -> "Outcome":
        """`driven` says that a live command has the run in hand."""
        usage = await storage.ledger.spent(run.id)
        seconds = run.history[-1].at - run.history[0].at
        return cls(run, standing_of(run, driven=driven), usage, await gate_of(storage, run), seconds)


def standing_of(run: Run, *, driven: bool) -> Standing:
    if run.state not in ("running", "waiting"):
        return run.state
    if open_offer(run):
        return "deciding"
    return run.state if driven or hands_over(run) else "interrupted"


def hands_over(run: Run) -> bool:
    last = next(record for record in reversed(run.history) if record.outcome != "told")
    return run.state == "waiting" and any(one.type == Handover.__name__ for one in last.outputs)


async def gate_of(storage: Storage, run: Run) -> Gate | None:
    offer, status = open_offer(run), run.latest(Status)
    if offer is None or status is None:
        return None
    patch = await storage.records.blob(status.patch) if status.patch else b""
    return Gate(run.id, offer, status.text, patch.decode(errors="replace"))

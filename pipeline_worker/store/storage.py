"""All that is stored, whether in Redis or in SQLite."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from pipeline_worker.store.audit import Audit
from pipeline_worker.store.deliveries import Delivery, deliveries_on
from pipeline_worker.store.journal import Journal
from pipeline_worker.store.lanes import Lanes
from pipeline_worker.store.ledger import Ledger
from pipeline_worker.store.records import Records
from pipeline_worker.store.runs import RunIndex, Runs
from pipeline_worker.store.shelf import Shelf
from pipeline_worker.store.tallies import Tallies
from pipeline_worker.store.trail import Trail
from pipeline_worker.store.turns import Turns


@dataclass(frozen=True)
class Storage:
    shelf: Shelf
    lanes: Lanes
    records: Records
    journal: Journal
    ledger: Ledger
    turns: Turns
    tallies: Tallies
    runs: Runs
    audit: Audit
    deliveries: Trail[Delivery]

    @property
    def trails(self) -> tuple[Trail[Any], ...]:
        return self.deliveries, self.audit.trail, self.journal.trail

    @classmethod
    def over(cls, shelf: Shelf, lanes: Lanes, index: RunIndex, now: Callable[[], float]) -> Self:
        ledger, tallies = Ledger(shelf, now), Tallies(shelf, now)
        return cls(
            shelf=shelf,
            lanes=lanes,
            records=Records(shelf),
            journal=Journal(shelf, now),
            ledger=ledger,
            turns=Turns(shelf),
            tallies=tallies,
            runs=Runs(index, lanes, ledger, tallies),
            audit=Audit(shelf, now),
            deliveries=deliveries_on(shelf),
        )

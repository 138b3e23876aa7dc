"""Each authentic event that reached us, with the runs that it started or the reason that it started none."""

from typing import Literal

from pipeline_worker.model import Repo, Value
from pipeline_worker.store.shelf import DAY, Shelf
from pipeline_worker.store.trail import Trail

KEPT_FOR_A_REPOSITORY = 2000
KEPT_DAYS = 14


class Delivery(Value, omit_defaults=False):
    at: float
    id: str
    repo: Repo
    """Its id is 0 for an event about no repository."""
    what: str
    outcome: str
    number: int | None = None
    issue: int | None = None
    actor: str = ""
    runs: tuple[str, ...] = ()
    """One that proved needless never appears among the runs."""
    format: Literal[1] = 1


def deliveries_on(shelf: Shelf) -> Trail[Delivery]:
    return Trail(shelf, "deliveries", Delivery, KEPT_FOR_A_REPOSITORY, KEPT_DAYS * DAY)

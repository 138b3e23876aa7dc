"""What each worker says of itself, for metrics and `doctor`."""

from collections.abc import Mapping

from pipeline_worker.model import ForgeName
from pipeline_worker.store.shelf import DAY, Shelf, recent

BEAT_SECONDS = 10
WORKERS = "pw:workers:1"


async def beat(shelf: Shelf, worker: str, now: float, requests_left: Mapping[ForgeName, int]) -> None:
    await shelf.assign([WORKERS], worker, now, DAY)
    await recent(shelf, WORKERS, now - DAY)
    for forge, left in requests_left.items():
        await shelf.assign([f"pw:requests-left:1:{worker}"], forge, left, 3 * BEAT_SECONDS)


async def live_workers(shelf: Shelf, now: float) -> list[str]:
    beats = await recent(shelf, WORKERS, now - DAY)
    return [worker for worker, at in beats.items() if at > now - 3 * BEAT_SECONDS]


async def requests_left(shelf: Shelf, workers: list[str]) -> dict[str, float]:
    """For each forge, the least that any of these workers has seen left of a rate limit."""
    rows = await shelf.counters([f"pw:requests-left:1:{worker}" for worker in workers])
    return {forge: min(row[forge] for row in rows if forge in row) for seen in rows for forge in seen}

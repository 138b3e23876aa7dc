"""Running totals for insights and metrics, so that neither has to read every run."""

from collections.abc import Callable, Collection, Mapping
from datetime import UTC, date, datetime, timedelta

from pipeline_worker.model import Repo, Value
from pipeline_worker.store.shelf import DAY, Shelf

KEPT_DAYS = 90
TOTALS = "pw:totals:1"


class Tally(Value):
    """An output that is added to its repository's totals, once, when the run ends."""

    name: str
    amount: float = 1


def day_of(at: float) -> date:
    return datetime.fromtimestamp(at, UTC).date()


class Tallies:
    def __init__(self, shelf: Shelf, now: Callable[[], float]) -> None:
        self._shelf, self._now = shelf, now

    async def add(self, repo: Repo, amounts: Mapping[str, float]) -> None:
        """To today's totals of the repository."""
        await self._shelf.add([_key(day_of(self._now()), repo.key)], amounts, KEPT_DAYS * DAY)

    async def by_day(self, repos: Collection[str], days: int) -> dict[date, dict[str, float]]:
        """The sums over these repositories' keys for each of the last `days`, oldest first."""
        today = day_of(self._now())
        dates = [today - timedelta(ago) for ago in reversed(range(days))]
        sums = await self._shelf.sums([[_key(day, repo) for repo in repos] for day in dates])
        return dict(zip(dates, sums, strict=True))

    async def add_to_totals(self, amounts: Mapping[str, float]) -> None:
        """To the service's own, which never expire and name no repository."""
        await self._shelf.add([TOTALS], amounts, None)

    async def totals(self) -> dict[str, float]:
        return (await self._shelf.counters([TOTALS]))[0]


def _key(day: date, repo: str) -> str:
    return f"pw:tally:1:{day}:{repo}"

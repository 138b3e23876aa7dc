"""Catching up for a GitHub App, whose delivery log lists every webhook with its fate."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, field, json
from msgspec.structs import replace

from pipeline_worker.store.intake import Intake
from workers.services import Services
from workers.upkeep.catch_up.sources import MAX_AGE_SECONDS, own_time

if TYPE_CHECKING:
    from pipeline_worker.forge.github.missed import Attempt, DeliveryLog

DELIVERIES = "pw:catch-up:1:deliveries"
OVERLAP_SECONDS = 120
"""An attempt is listed only once it has ended, which can be after a newer one."""
AT_ONCE = 8


class Place(Struct):
    began: float
    """Older deliveries are history. Times are GitHub's."""
    newest: float
    read_at: float = 0
    """By our clock."""
    settled: dict[str, float] = field(default_factory=dict)
    """The failed deliveries within the overlap that need no second look."""


async def read_deliveries(services: Services, intake: Intake, log: "DeliveryLog", due: float) -> None:
    """Unless it has been done since `due`."""
    now, stored = services.now(), await services.shelf.get(DELIVERIES)
    place = json.decode(stored, type=Place) if stored else await _present(log, now)
    if place.read_at > due:
        return
    floor = max(place.began, place.newest - OVERLAP_SECONDS, now - MAX_AGE_SECONDS)
    attempts = [attempt async for attempt in log.since(floor)] if stored else []
    done = {*place.settled, *(one.guid for one in attempts if one.status == "OK" or not one.may_matter)}
    # Of several attempts the oldest stays, since its time is the deed's.
    missed = sorted({one.guid: one for one in attempts if one.guid not in done}.values(), key=_order)
    for start in range(0, len(missed), AT_ONCE):
        group = missed[start : start + AT_ONCE]
        await _recover(intake, log, group, start, now)
        place.settled |= {one.guid: one.at for one in group}
        await _save(services, place, group[-1].at)
    place.read_at = now
    await _save(services, place, max((one.at for one in attempts), default=0))


async def _present(log: "DeliveryLog", now: float) -> Place:
    place = Place(began=0, newest=0)
    async for attempt in log.since(now - MAX_AGE_SECONDS):
        if attempt.at < place.began:
            break
        place.began = place.newest = attempt.at
        place.settled[attempt.guid] = attempt.at
    return place


def _order(attempt: "Attempt") -> tuple[float, int]:
    return attempt.at, attempt.id


async def _recover(
    intake: Intake, log: "DeliveryLog", group: Sequence["Attempt"], rank: int, now: float
) -> None:
    times = [own_time(one.at, n, now) for n, one in enumerate(group, rank)]
    events = filter(None, await asyncio.gather(*map(log.event, group, times)))
    await asyncio.gather(*(intake.store(replace(one, missed_since=one.received_at)) for one in events))


async def _save(services: Services, place: Place, reached: float) -> None:
    place.newest = max(place.newest, reached)
    place.settled = {guid: at for guid, at in place.settled.items() if at >= place.newest - OVERLAP_SECONDS}
    await services.shelf.put(DELIVERIES, json.encode(place), None)

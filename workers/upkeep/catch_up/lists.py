"""Catching up where no delivery log can be read, by polling. Routing drops what a webhook has told."""

import asyncio

from msgspec import Struct, json
from msgspec.structs import replace

from pipeline_worker.forge.polling.cursor import Cursor
from pipeline_worker.model import Repo
from pipeline_worker.store.intake import Intake
from workers.polling.poller import spare_requests
from workers.repository import why_not_served
from workers.services import Services
from workers.upkeep.catch_up.sources import MAX_AGE_SECONDS, Hooked, own_time
from workers.upkeep.enrolment import KeptHook

RESERVE = 0.5
"""The share of a rate limit that is left to the runs."""


class Place(Struct):
    cursor: Cursor
    read_at: float


def place_key(repo: Repo) -> str:
    return f"pw:catch-up:1:{repo.key}"


async def expects_webhooks(services: Services, repo: Repo) -> bool:
    """A token may reach many more, and catching up must not set us to work on those."""
    kept = await services.records.recall(repo, "", KeptHook)
    named = repo.path.casefold() in map(str.casefold, services.settings.repositories.include)
    return bool(named or (kept and kept.id) or await services.records.recall(repo, "", Hooked))


async def read_lists(services: Services, intake: Intake, repo: Repo, due: float) -> int:
    """Unless it has been done since `due`. Returns how many requests it took."""
    key, now = place_key(repo), services.now()
    stored = await services.shelf.get(key)
    place = json.decode(stored, type=Place) if stored else None
    if (place and place.read_at > due) or await why_not_served(services.settings, services.forges.open(repo)):
        return 0
    spare_requests(services, repo, RESERVE)
    polled = await services.forges.poll(repo, place.cursor if place else None)
    rank = {one.delivery: n for n, one in enumerate(sorted(polled.events, key=lambda one: one.received_at))}
    events = [
        replace(
            event, received_at=own_time(at, rank[event.delivery], now), missed_since=min(at, place.read_at)
        )
        for event in polled.events
        if place and (at := polled.times[event.delivery]) > now - MAX_AGE_SECONDS
    ]
    # The place goes last. After a crash the events are found again, and the intake knows them.
    await asyncio.gather(*map(intake.store, events))
    await services.shelf.put(key, json.encode(Place(polled.cursor, now)), None)
    return polled.requests

"""What the sources of missed events share: which there are, and whose turn it is to read one."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pipeline_worker.forge.polling.poll import TICK
from pipeline_worker.model import Repo, Value
from pipeline_worker.store.intake import DELIVERY_SECONDS
from pipeline_worker.store.shelf import DAY
from workers.services import Services

MAX_AGE_SECONDS = DELIVERY_SECONDS - 3600
"""Of anything older, we no longer know whether it was acted on."""
NEWLY_HOOKED = "pw:newly-hooked:1"
BEATS_PER_LEASE = 5


class Hooked(Value):
    """The repository has sent us a webhook."""


def own_time(at: float, rank: int, now: float) -> float:
    """When a missed event should have reached us, given its time at the forge and its place among others.

    With the present time instead, a late `approve` could answer a gate that its writer never saw.
    """
    cut_off = 1 if at.is_integer() else 0  # GitHub gives whole seconds
    return min(at + cut_off, now) + rank * TICK


async def note_hooked(services: Services, repo: Repo) -> None:
    if not await services.records.recall(repo, "", Hooked):
        await services.runs.index.register(repo)
        await services.records.remember(repo, "", Hooked(), None)
        await look_soon(services, repo)


async def look_soon(services: Services, repo: Repo) -> None:
    """Only what happens after the first look can be made up for."""
    await services.shelf.assign([NEWLY_HOOKED], repo.key, 1, DAY)


@asynccontextmanager
async def turn_at(services: Services, source: str) -> AsyncIterator[bool]:
    """Whether no other worker is reading it. The turn lapses like a lease if we die."""
    key, holder, seconds = f"pw:catching-up:1:{source}", str(uuid.uuid4()), services.lanes.lease_seconds

    async def hold() -> bool:
        return await services.shelf.reserve({key: 1}, holder, 1, services.now() + seconds)

    async def keep(limit: asyncio.Timeout) -> None:
        while await hold():
            limit.reschedule(asyncio.get_running_loop().time() + seconds)
            await asyncio.sleep(seconds / BEATS_PER_LEASE)

    if not await hold():
        yield False
        return
    try:
        async with asyncio.timeout(seconds) as limit:
            keeping = asyncio.create_task(keep(limit))
            try:
                yield True
            finally:
                keeping.cancel()
                await asyncio.gather(keeping, return_exceptions=True)
    finally:
        await asyncio.shield(services.shelf.drop([key], holder))

"""The chores that every worker repeats."""

import asyncio
import os
import socket

from pipeline_worker.store import vitals
from pipeline_worker.store.retention import prune
from workers.queue.consumer import every
from workers.services import Services

PRUNE_SECONDS = 60


async def keep_up(services: Services) -> None:
    """Until cancelled."""
    name = f"{socket.gethostname()}/{os.getpid()}"

    async def beat() -> None:
        await vitals.beat(services.shelf, name, services.now(), {})

    async def retain() -> None:
        await prune(services, services.settings.retention, services.now())

    async with asyncio.TaskGroup() as chores:
        chores.create_task(every(vitals.BEAT_SECONDS, beat))
        chores.create_task(every(PRUNE_SECONDS, retain))

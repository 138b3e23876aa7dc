"""The chores that every worker repeats."""

import asyncio
import hashlib
import os
import socket
import uuid

import structlog

from pipeline_worker.errors import Problem
from pipeline_worker.store import vitals
from pipeline_worker.store.retention import prune
from pipeline_worker.store.shelf import recent
from workers.queue.consumer import every
from workers.services import Services
from workers.upkeep.enrolment import REMOVED, REMOVED_SECONDS, enrol

log = structlog.get_logger()

PRUNE_SECONDS = 60
ENROL_SECONDS = 300


async def keep_up(services: Services) -> None:
    """Until cancelled."""
    name = f"{socket.gethostname()}/{os.getpid()}"

    async def beat() -> None:
        await vitals.beat(services.shelf, name, services.now(), services.forges.requests_left())
        await clear_removed(services)

    async def retain() -> None:
        await prune(services, services.settings.retention, services.now())

    async with asyncio.TaskGroup() as chores:
        chores.create_task(every(vitals.BEAT_SECONDS, beat))
        chores.create_task(every(PRUNE_SECONDS, retain))


async def clear_removed(services: Services) -> None:
    removed = await recent(services.shelf, REMOVED, services.now() - REMOVED_SECONDS)
    back = {repo.key for repo in await services.runs.repositories()} if removed else set()
    for repo_key in removed.keys() - back:
        await services.sandbox.forget(repo_key, services.git.of(repo_key))
        await services.git.forget(repo_key)


async def keep_enrolled(services: Services) -> None:
    """Until cancelled. One worker does it for all, and at once when the settings are new."""
    mark = hashlib.sha256(repr(services.settings).encode()).hexdigest()[:16]  # it shows no secret

    async def take_turn() -> None:
        turn = f"pw:enrolling:1:{mark}:{int(services.now() // ENROL_SECONDS)}"
        if await services.shelf.reserve({turn: 1}, str(uuid.uuid4()), 1, services.now() + ENROL_SECONDS):
            for forge in services.forges.configured:
                try:
                    await enrol(services, forge)
                except Problem as problem:
                    log.warning("could not list repositories", forge=forge, problem=str(problem))

    await every(ENROL_SECONDS, take_turn)

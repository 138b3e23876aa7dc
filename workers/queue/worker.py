"""A worker: one consumer each for routing, lanes and orders, and the sweep."""

import asyncio
from typing import Any

from msgspec import json

from pipeline_worker.events import Event
from pipeline_worker.orders import ORDER_QUEUE
from pipeline_worker.store.jobs import LANE_QUEUE, ROUTING_QUEUE
from pipeline_worker.store.redis.lanes import lane_of
from workers.catalogue import bundled
from workers.orders.desk import Desk
from workers.queue.consumer import Consumer, every
from workers.queue.shift import Shift
from workers.routing.router import Router
from workers.services import Services
from workers.upkeep.chores import keep_up

ROUTING_SLOTS = 64
ORDER_SLOTS = 16
SWEEP_SECONDS = 1.0
SILENCE_SECONDS = 10


async def run_worker(services: Services) -> None:
    """Until cancelled. Lanes under way are then handed back, to go on from their last saved step."""
    catalogue, lanes, own = bundled(), services.lanes, services.settings.worker
    router = Router(services, catalogue)

    async def route(job: dict[str, Any], event: bytes) -> None:
        await router.route(json.decode(event, type=Event), job["job_id"], job["job_try"])

    async def work(job: dict[str, Any]) -> None:
        if lease := await lanes.acquire(lane_of(job["job_id"])):
            await Shift(services, catalogue, lease).work()

    async def sweep() -> None:
        # Everything else waits out an outage in silence, so this is how the operator hears of one.
        async with asyncio.timeout(SILENCE_SECONDS):
            await lanes.sweep()

    # Routing has a queue of its own, so that agents' turns cannot delay it.
    async with asyncio.TaskGroup() as parts:
        parts.create_task(
            Consumer(services.redis, ROUTING_QUEUE, route, ROUTING_SLOTS, own.lease_seconds).consume()
        )
        slots = own.jobs + own.long_jobs  # so that long work can never take them all
        parts.create_task(Consumer(services.redis, LANE_QUEUE, work, slots, own.lease_seconds).consume())
        desk = Desk(services, catalogue)
        parts.create_task(
            Consumer(services.redis, ORDER_QUEUE, desk.perform, ORDER_SLOTS, own.lease_seconds).consume()
        )
        parts.create_task(every(SWEEP_SECONDS, sweep))
        parts.create_task(keep_up(services))

"""A worker: one consumer each for routing, lanes and orders, and the sweep."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from msgspec import json

from pipeline_worker.events import Event
from pipeline_worker.fence import fenced
from pipeline_worker.orders import ORDER_QUEUE
from pipeline_worker.stopping import before_stopping
from pipeline_worker.store.jobs import LANE_QUEUE, ROUTING_QUEUE
from pipeline_worker.store.redis.lanes import lane_of
from workers.catalogue import bundled
from workers.orders.desk import Desk
from workers.queue.consumer import Consumer, confirm_claim, every
from workers.queue.shift import Shift
from workers.routing.router import Router
from workers.services import Services
from workers.upkeep.chores import keep_up

log = structlog.get_logger()

ROUTING_SLOTS = 64
ORDER_SLOTS = 16
SWEEP_SECONDS = 1.0
SILENCE_SECONDS = 10


async def run_worker(services: Services) -> None:
    """Until cancelled. Lanes under way are then handed back, to go on from their last saved step."""
    catalogue, lanes, own = bundled(), services.lanes, services.settings.worker
    router, leaving = Router(services, catalogue), asyncio.Event()

    async def route(job: dict[str, Any], event: bytes) -> None:
        with fenced(partial(confirm_claim, services.redis, job)):
            await router.route(json.decode(event, type=Event), job["job_id"], job["job_try"])

    async def work(job: dict[str, Any]) -> None:
        if lease := await lanes.acquire(lane_of(job["job_id"])):
            await Shift(services, catalogue, lease, leaving).work()

    async def sweep() -> None:
        # Everything else waits out an outage in silence, so this is how the operator hears of one.
        async with asyncio.timeout(SILENCE_SECONDS):
            await lanes.sweep()

    async def finish() -> None:
        log.info("finishing the steps in hand", seconds=own.finish_seconds)
        leaving.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(own.finish_seconds):
                await asyncio.gather(*(consumer.finish() for consumer in consumers))

    consumers = [
        # Routing has a queue of its own, so that agents' turns cannot delay it.
        Consumer(services.redis, ROUTING_QUEUE, route, ROUTING_SLOTS, own.lease_seconds),
        # The sum, so that long work can never take every slot.
        Consumer(services.redis, LANE_QUEUE, work, own.jobs + own.long_jobs, own.lease_seconds),
        Consumer(
            services.redis, ORDER_QUEUE, Desk(services, catalogue).perform, ORDER_SLOTS, own.lease_seconds
        ),
    ]
    with before_stopping(finish):
        async with asyncio.TaskGroup() as parts:
            for consumer in consumers:
                parts.create_task(consumer.consume())
            parts.create_task(every(SWEEP_SECONDS, sweep))
            parts.create_task(keep_up(services))

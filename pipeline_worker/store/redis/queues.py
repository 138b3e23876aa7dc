"""How much work waits in Redis, and for how long."""

import time
from typing import NamedTuple

from arq import ArqRedis
from arq.constants import in_progress_key_prefix

from pipeline_worker.orders import ORDER_QUEUE
from pipeline_worker.store.intake import CLOCK_SKEW_MS
from pipeline_worker.store.jobs import LANE_QUEUE, ROUTING_QUEUE

QUEUES = {
    "routing": (ROUTING_QUEUE, CLOCK_SKEW_MS),
    "lanes": (LANE_QUEUE, 0),
    "orders": (ORDER_QUEUE, CLOCK_SKEW_MS),
}
LOOKED_AT = 1000
"""A job stays in its queue while it runs. No more than this many are expected to."""


class Backlog(NamedTuple):
    waiting: int
    running: int
    oldest_seconds: float


async def backlogs(redis: ArqRedis) -> dict[str, Backlog]:
    return {name: await _backlog(redis, *queue) for name, queue in QUEUES.items()}


async def _backlog(redis: ArqRedis, queue: str, skew_ms: int) -> Backlog:
    first = await redis.zrange(queue, 0, LOOKED_AT, withscores=True)
    claims = await redis.mget([in_progress_key_prefix.encode() + id for id, _ in first]) if first else []
    times = [due for (_, due), claim in zip(first, claims, strict=True) if claim is None]
    running, age = len(first) - len(times), time.time() - (times[0] + skew_ms) / 1000 if times else 0
    return Backlog(max(0, await redis.zcard(queue) - running), running, max(0, age))

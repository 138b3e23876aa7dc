"""Whether a Redis can be trusted with accepted events, and whether anyone works on them."""

import time

from arq import ArqRedis

from pipeline_worker.health import Observation, failure, ok, warning
from pipeline_worker.store.redis.queues import backlogs
from pipeline_worker.store.redis.shelf import RedisShelf
from pipeline_worker.store.vitals import live_workers

ABOUT = "Redis"
SLOW_SECONDS = 60


async def examine_redis(redis: ArqRedis) -> list[Observation]:
    # INFO has both settings, and hosted services often forbid CONFIG.
    info, queues = await redis.info(), await backlogs(redis)
    workers = await live_workers(RedisShelf(redis, time.time), time.time())
    found = []
    if not info.get("aof_enabled"):
        lost = "A restart loses accepted events and waiting runs. Set `appendonly yes`."
        found.append(warning(ABOUT, f"It keeps no append-only file. {lost}"))
    elif info.get("aof_last_write_status") != "ok":
        found.append(failure(ABOUT, "It cannot write its append-only file. Check its disk."))
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        found.append(warning(ABOUT, "It drops keys when it is full. Set `maxmemory-policy noeviction`."))
    found = found or [ok(ABOUT, "It answers, keeps an append-only file, and drops no keys.")]
    waited = max(queue.oldest_seconds for queue in queues.values())
    if not workers:
        return [*found, warning("Workers", "None is running. Start `pipeline-worker worker` or `serve`.")]
    if waited > SLOW_SECONDS:
        return [
            *found,
            warning("Workers", f"A job has waited {waited:.0f} s. Add workers, or raise `worker.jobs`."),
        ]
    return [*found, ok("Workers", f"{len(workers)} running.")]

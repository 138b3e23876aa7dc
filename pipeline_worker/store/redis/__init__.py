"""The store of the service."""

from collections.abc import Callable

from arq import ArqRedis

from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.redis.lanes import RedisLanes
from pipeline_worker.store.redis.runs import RedisIndex
from pipeline_worker.store.redis.shelf import RedisShelf
from pipeline_worker.store.storage import Storage


def redis_storage(redis: ArqRedis, now: Callable[[], float], limits: WorkerSettings) -> Storage:
    shelf = RedisShelf(redis, now)
    return Storage.over(shelf, RedisLanes(shelf, now, limits), RedisIndex(redis), now)

"""The order that runs `doctor` on a worker."""

from pipeline_worker.orders import Examine
from pipeline_worker.store.redis.health import examine_redis
from workers.orders.errand import Errand, Reply
from workers.upkeep.doctor import examine


async def examine_all(errand: Errand, wish: Examine) -> Reply:
    services = errand.services
    return Reply(data=[*await examine_redis(services.redis), *await examine(services)])

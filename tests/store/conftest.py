import time

import pytest

from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.sqlite import sqlite_storage


@pytest.fixture
def clock():
    return [time.time() // 86400 * 86400]


@pytest.fixture(params=["redis", "sqlite"])
async def storage(request, redis_url, tmp_path, clock):
    if request.param == "redis":
        async with connect(redis_url) as redis:
            yield redis_storage(redis, lambda: clock[0], WorkerSettings())
    else:
        async with sqlite_storage(tmp_path / "runs.sqlite", lambda: clock[0], WorkerSettings()) as storage:
            yield storage

"""Lanes, on a real Redis."""

import asyncio
import time

import pytest

from pipeline_worker.model import Repo
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.jobs import LANE_QUEUE
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.store.lanes import LeaseLost
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.redis.lanes import lane_of
from tests.world import until
from workers.queue.consumer import Consumer

REPO = Repo("github", 1, "acme/shop")


@pytest.fixture
async def redis(redis_url):
    client = connect(redis_url)
    yield client
    await client.aclose(close_connection_pool=True)


@pytest.fixture
def lanes(redis):
    return redis_storage(redis, time.time, WorkerSettings(jobs_per_repository=2)).lanes


def signal(branch="a", at=0, repo=REPO, **fields):
    return Signal("moved", Subject(repo, branch, repo.id, 1), at, **fields)


async def test_a_storm_of_events_collapses_to_the_newest_and_commands_never_do(lanes, redis):
    await lanes.send([signal(at=9, command="second"), signal(at=1, command="first")])
    await lanes.send(signal(at=at) for at in range(2, 6))

    lease = await lanes.acquire(signal().subject.lane)

    assert [(one.at, one.command) for one in lease.inbox] == [(1, "first"), (5, ""), (9, "second")]
    assert await redis.zcard(LANE_QUEUE) == 1


async def test_a_worker_that_thaws_after_losing_its_lease_can_save_nothing(lanes, redis):
    await lanes.send([signal()])
    frozen = await lanes.acquire(key := signal().subject.lane)
    assert await lanes.acquire(key) is None
    await redis.delete(f"pw:lease:{key}")
    successor = await lanes.acquire(key)

    frozen.lane.obeyed.append("stale")
    with pytest.raises(LeaseLost):
        await frozen.save()
    await frozen.release(None)

    assert successor.crashed
    await successor.beat()
    assert (await lanes.peek(signal().subject)).obeyed == []


async def test_a_busy_repository_waits_its_turn_without_holding_up_another(lanes, redis):
    busy, other = [signal(branch) for branch in "abc"], signal(repo=Repo("github", 2, "acme/other"))
    await lanes.send([*busy, other])
    await redis.delete(LANE_QUEUE)

    first, second, third = [await lanes.acquire(one.subject.lane) for one in busy]
    assert second
    assert third is None
    assert await lanes.acquire(other.subject.lane)

    await first.release(None)
    queued = [lane_of(job.decode()) for job in await redis.zrange(LANE_QUEUE, 0, -1)]
    assert busy[2].subject.lane in queued


async def test_arq_runs_our_jobs_under_a_short_claim_that_is_renewed(lanes, redis):
    started = asyncio.Queue()

    async def work(job):
        await started.put(job["job_id"])
        await asyncio.Event().wait()

    consuming = asyncio.create_task(Consumer(redis, LANE_QUEUE, work, 2, claim=5).consume())
    await lanes.send([signal()])
    claim = f"arq:in-progress:{await started.get()}"
    assert 0 < await redis.pttl(claim) <= 5000
    await redis.persist(claim)

    async def renewed():
        return await redis.pttl(claim) > 0

    await until(renewed)
    consuming.cancel()
    await asyncio.wait([consuming])
    assert (await redis.exists(claim), await redis.zcard(LANE_QUEUE)) == (0, 1)

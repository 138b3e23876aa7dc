"""Lanes and the ledger, on a real Redis."""

import asyncio
import time

import pytest

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.errors import BudgetSpent, RetryLater
from pipeline_worker.model import Repo
from pipeline_worker.store.connection import connect
from pipeline_worker.store.jobs import LANE_QUEUE
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.store.lanes import Lanes, LeaseLost
from pipeline_worker.store.ledger import Allowance, Ledger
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
    return Lanes(redis, time.time, lease=15, per_repository=2)


def signal(branch="a", at=0, repo=REPO, **fields):
    return Signal("moved", Subject(repo, branch, repo.id, 1), at, **fields)


async def test_a_storm_of_events_collapses_to_the_newest_and_commands_never_do(lanes, redis):
    await lanes.send([signal(at=9, command="second"), signal(at=1, command="first")])
    await lanes.send(signal(at=at) for at in range(2, 6))

    lease = await lanes.acquire(signal().subject.lane)

    assert [(one.at, one.command) for one in lease.inbox] == [(1, "first"), (5, ""), (9, "second")]
    assert await redis.zcard(LANE_QUEUE) == 1


async def test_a_signal_that_arrives_while_its_elder_is_handled_is_not_lost(lanes):
    await lanes.send([signal(at=1)])
    lease = await lanes.acquire(signal().subject.lane)
    lease.handled(lease.inbox[0])

    await lanes.send([signal(at=2)])
    await lease.save()

    assert [one.at for one in lease.inbox] == [2]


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
    queued = [lanes.lane_of(job.decode()) for job in await redis.zrange(LANE_QUEUE, 0, -1)]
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


def allowance(run=5, repository=50, overall=200):
    return Allowance({"run": run, "repository": repository, "overall": overall}, 1000, frozenset())


async def spend(ledger, run, usage, limits, repo=REPO):
    async with ledger.turn(run, repo, limits, 60) as meter:
        await meter.charge(usage)
        await meter.admit()


async def test_the_overall_budget_is_shared_by_all_repositories_and_workers(redis):
    await spend(Ledger(redis, time.time), "one", Usage(1, 1, 0.75), allowance(overall=1))

    with pytest.raises(BudgetSpent, match=r"overall daily budget \(\$1.00\)"):
        await spend(
            Ledger(redis, time.time), "two", Usage(1, 1, 0.25), allowance(overall=1), Repo("gitlab", 2, "b/c")
        )


async def test_a_model_with_no_known_price_is_capped_by_tokens(redis):
    with pytest.raises(BudgetSpent, match="5,000 tokens"):
        await spend(Ledger(redis, time.time), "one", Usage(4000, 1000, 0, 5000), allowance())


async def test_the_last_of_a_budget_is_reserved_for_one_turn_until_it_ends_or_its_worker_dies(redis):
    now, nearly_spent = [time.time() // 86400 * 86400], allowance(repository=0.6)
    ledger = Ledger(redis, lambda: now[0])

    async with ledger.turn("one", REPO, nearly_spent, 60):
        with pytest.raises(RetryLater):
            await spend(ledger, "two", Usage(), nearly_spent)
        now[0] += 61
        await spend(ledger, "two", Usage(7, 3, 0.125), nearly_spent)

    assert await ledger.spent("two") == Usage(7, 3, 0.125)

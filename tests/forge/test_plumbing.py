"""The cache, the pacing of writes and the log buffer."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.errors import RetryLater
from pipeline_worker.forge import bodies, memo
from pipeline_worker.forge.api import settle
from pipeline_worker.forge.throttle import Throttle


async def test_one_callers_cancellation_leaves_the_shared_request_running():
    kept, started, finish = memo.Memo(lambda: 0), asyncio.Event(), asyncio.Event()

    async def fetch():
        started.set()
        await finish.wait()
        return "token"

    first, second = (asyncio.create_task(kept.get("key", fetch)) for _ in range(2))
    await started.wait()
    first.cancel()
    finish.set()

    assert await second == "token"


def test_the_cache_drops_its_oldest_entry_when_full():
    kept = memo.Memo(lambda: 0)
    for key in range(memo.MAX_ENTRIES + 1):
        kept.put(key, "value")

    assert (kept.peek(0), kept.peek(1)) == (None, "value")


async def test_writes_burst_up_to_a_minutes_allowance_and_reads_are_not_paced():
    now = [0.0]
    throttle = Throttle("GitHub", lambda: now[0], writes_per_minute=80)
    for _ in range(80):
        await throttle.admit("write")
    now[0] = 15

    await throttle.admit("read")
    with pytest.raises(RetryLater) as failure:
        await throttle.admit("write")
    assert failure.value.after == 45

    now[0] = 60
    await throttle.admit("write")


async def test_a_failed_write_is_reported_only_once_the_others_have_landed():
    landed, failed = [], asyncio.Event()

    async def fail():
        failed.set()
        raise RetryLater("down")

    async def land():
        await failed.wait()
        await asyncio.to_thread(landed.append, "comment")

    with pytest.raises(RetryLater):
        await settle([fail(), land()])
    assert landed == ["comment"]


@given(st.lists(st.binary(min_size=1, max_size=9), max_size=30))
def test_a_log_keeps_both_ends_and_counts_the_rest(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "LOG_HEAD", 10)
        patch.setattr(bodies, "LOG_TAIL", 20)
        log = bodies.LogEnds()
        for chunk in chunks:
            log.add(chunk)
    whole, kept = b"".join(chunks), log.value()

    if kept != whole:
        before, tail = kept.split(b" bytes of this log are left out here]\n")
        head, _, dropped = before.rpartition(b"\n[")
        assert whole == head + whole[len(head) : len(head) + int(dropped)] + tail
        assert 10 <= len(head) < 19
        assert 20 <= len(tail) < 29
    else:
        assert len(whole) < 48

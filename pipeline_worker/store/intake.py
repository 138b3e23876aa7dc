"""Storing events as routing jobs, once each.

Whatever arrives during one round trip to Redis goes into the next call, so grouping needs no timer and
never delays a lone event.
"""

import asyncio
import time
from collections import defaultdict, deque
from contextlib import suppress
from typing import NamedTuple, cast

import hiredis
import msgspec
from arq import ArqRedis
from arq.constants import job_key_prefix
from arq.jobs import serialize_job
from redis import RedisError, exceptions

from pipeline_worker.errors import RetryLater
from pipeline_worker.events import Event
from pipeline_worker.store.deliveries import Delivery, deliveries_on
from pipeline_worker.store.jobs import ROUTING_QUEUE, serialize
from pipeline_worker.store.redis.shelf import RedisShelf

DELIVERY_PREFIX = "pw:delivery:"
DELIVERY_SECONDS = 3 * 24 * 3600  # as long as github.com offers redelivery
PATIENCE_SECONDS = 1.5
MAX_GROUP = 500
NOTING_SECONDS = 0.25
MAX_UNNOTED = 5000
# arq holds a job back until its score has passed, and a worker's clock can be behind ours.
CLOCK_SKEW_MS = 5000

# A script that fails is not undone, so a delivery is marked as seen last.
STORE = f"""
local queue, score, stored, any = KEYS[1], ARGV[1], {{}}, false
for i = 2, #KEYS do
    local new = redis.call('EXISTS', KEYS[i]) == 0
    if new then
        local id, job = ARGV[2 * i - 2], ARGV[2 * i - 1]
        redis.call('SET', '{job_key_prefix}' .. id, job)
        redis.call('ZADD', queue, score, id)
        redis.call('SET', KEYS[i], '', 'EX', '{DELIVERY_SECONDS}')
        any = true
    end
    stored[i - 1] = new and 1 or 0
end
if any then redis.call('PUBLISH', queue, '') end
return stored
"""


class Arrival(NamedTuple):
    event: Event
    deadline: float
    stored: asyncio.Future[bool]


class Intake:
    def __init__(self, redis: ArqRedis) -> None:
        # Calls never overlap, and a bare connection with hiredis's packing takes under half the client's CPU.
        pool = redis.connection_pool
        self._connection = pool.connection_class(**pool.connection_kwargs)
        self._waiting: deque[Arrival] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._deliveries = deliveries_on(RedisShelf(redis, time.time))
        self._ignored: deque[Delivery] = deque(maxlen=MAX_UNNOTED)
        self._noter: asyncio.Task[None] | None = None

    def store(self, event: Event) -> asyncio.Future[bool]:
        """True once the event is in Redis, and False if it was already.

        Raises `RetryLater` within `PATIENCE_SECONDS` otherwise; sending the event again is then safe.
        """
        loop = asyncio.get_running_loop()
        stored = loop.create_future()
        self._waiting.append(Arrival(event, loop.time() + PATIENCE_SECONDS, stored))
        if self._writer is None or self._writer.done():
            self._writer = loop.create_task(self._drain())
        return stored

    def note(self, ignored: Delivery) -> None:
        """Put an event that needs no routing on record, soon. The forge's own log has the reason too."""
        self._ignored.append(ignored)
        if self._noter is None or self._noter.done():
            self._noter = asyncio.create_task(self._write_notes())

    async def _write_notes(self) -> None:
        while self._ignored:
            await asyncio.sleep(NOTING_SECONDS)
            by_repo = defaultdict[str, list[Delivery]](list)
            while self._ignored:
                by_repo[self._ignored[0].repo.key].append(self._ignored.popleft())
            with suppress(RedisError, OSError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    for repo, deliveries in by_repo.items():
                        await self._deliveries.add(repo, *deliveries)

    async def aclose(self) -> None:
        await asyncio.gather(*filter(None, [self._writer, self._noter]))
        await self._connection.disconnect()

    async def _drain(self) -> None:
        while self._waiting:
            group = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_GROUP))]
            try:
                async with asyncio.timeout_at(group[0].deadline):
                    answers = await self._write([arrival.event for arrival in group])
            except Exception as error:  # whatever it is, each sender is owed an answer
                for arrival in group:
                    if not arrival.stored.done():
                        arrival.stored.set_exception(_passed_on(error))
                # After a failover, the old connection leads to a read-only replica.
                await self._connection.disconnect(nowait=True)
            else:
                for arrival, answer in zip(group, answers, strict=True):
                    if not arrival.stored.done():
                        arrival.stored.set_result(answer == 1)

    async def _write(self, events: list[Event]) -> list[int]:
        now = time.time_ns()
        now_ms = now // 1_000_000
        keys = [ROUTING_QUEUE]
        arguments: list[str | bytes | int] = [now_ms - CLOCK_SKEW_MS]
        for position, event in enumerate(events):
            delivery = f"{event.repo.forge}:{event.delivery}"
            job = serialize_job(
                "route", (msgspec.json.encode(event),), {}, None, now_ms, serializer=serialize
            )
            keys.append(DELIVERY_PREFIX + delivery)
            # Jobs with one score run in the order of their ids.
            arguments += (f"{now + position}:{delivery}", job)
        words = ("EVAL", STORE, len(keys), *keys, *arguments)
        command = hiredis.pack_command(words)  # type: ignore[arg-type]  # its stub allows only one word
        try:
            return await self._call(command)
        except exceptions.ConnectionError:
            return await self._call(command)  # a connection that a restart broke shows it only when used

    async def _call(self, command: bytes) -> list[int]:
        # The connection opens when needed, and closes itself on a fault or a cancellation.
        await self._connection.send_packed_command(command)
        return cast(list[int], await self._connection.read_response())


def _passed_on(error: Exception) -> Exception:
    if isinstance(error, RedisError | OSError):
        return RetryLater(f"Redis did not store the event: {str(error) or 'it did not answer in time'}")
    return error

"""An arq worker that starts jobs when they are announced, and whose claims lapse soon after it dies.

All that we assume of arq's insides is in this file and in the two scripts that write its jobs.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import structlog
from arq import ArqRedis
from arq.constants import in_progress_key_prefix, retry_key_prefix
from arq.worker import Worker, func
from redis.exceptions import RedisError

from pipeline_worker.store.jobs import deserialize, serialize

log = structlog.get_logger()

OUTAGES = (RedisError, ConnectionError)
POLL_SECONDS = 1.0
"""For deferred jobs, and for announcements missed while Redis was away."""
LISTEN_SECONDS = 30
FOREVER = 10**9


class ClaimLost(Exception):
    """Another worker has taken the job up, as we were silent for too long."""


async def confirm_claim(redis: ArqRedis, job: dict[str, Any]) -> None:
    """arq counts each start of a job, and forgets the count when the job ends."""
    if await redis.get(retry_key_prefix + job["job_id"]) != b"%d" % job["job_try"]:
        raise ClaimLost(job["job_id"])


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    """Repeat a chore for good, through Redis outages."""
    while True:
        try:
            await chore()
        except (TimeoutError, *OUTAGES) as error:
            log.warning("Redis is not usable; trying again", problem=str(error) or "It is not answering.")
        await asyncio.sleep(seconds)


class Consumer(Worker):
    def __init__(
        self, redis: ArqRedis, queue: str, job: Callable[..., Any], slots: int, claim: float
    ) -> None:
        super().__init__(
            [func(job, name=job.__name__, max_tries=FOREVER)],
            queue_name=queue,
            redis_pool=redis,
            handle_signals=False,
            max_jobs=slots,
            job_timeout=FOREVER,
            keep_result=0,
            queue_read_limit=1000,
            job_serializer=serialize,
            job_deserializer=deserialize,
            log_results=False,
        )
        self.in_progress_timeout_s = claim
        # arq's own semaphore loses a slot whenever Redis fails during a claim.
        self.sem = asyncio.BoundedSemaphore(FOREVER)
        self._news = asyncio.Event()

    async def consume(self) -> None:
        """Until cancelled. Jobs under way are then cancelled too, and arq queues them again."""
        try:
            async with asyncio.TaskGroup() as chores:
                chores.create_task(every(POLL_SECONDS, self._listen))
                chores.create_task(every(POLL_SECONDS, self._start_due_jobs))
                chores.create_task(every(self.in_progress_timeout_s / 5, self._renew_claims))
        finally:
            ended = asyncio.gather(*self.tasks.values(), return_exceptions=True)
            while not ended.done():  # a job that has just been claimed is not among these yet
                for job in self.job_tasks.values():
                    if not job.cancelling():
                        job.cancel()
                await asyncio.wait([ended], timeout=0.1)

    async def finish(self) -> None:
        """Take no more jobs, and wait for those in hand."""
        self.allow_pick_jobs = False
        while busy := [task for task in self.tasks.values() if not task.done()]:
            await asyncio.wait(busy)

    async def start_jobs(self, job_ids: list[bytes]) -> None:
        self.job_counter = sum(not task.done() for task in self.tasks.values())
        await super().start_jobs([id for id in job_ids if id.decode() not in self.tasks])

    def _release_sem_dec_counter_on_complete(self) -> None:
        self.job_counter = sum(not task.done() for task in self.tasks.values())
        self._news.set()

    async def _listen(self) -> None:
        async with self.pool.pubsub() as announcements:
            await announcements.subscribe(self.queue_name)
            while True:
                if not await announcements.get_message(timeout=LISTEN_SECONDS):
                    await announcements.ping()
                    if not await announcements.get_message(timeout=LISTEN_SECONDS):
                        raise TimeoutError
                self._news.set()

    async def _start_due_jobs(self) -> None:
        while True:
            self._news.clear()
            for id in [id for id, task in self.tasks.items() if task.done()]:
                self.tasks.pop(id).result()
            await self._poll_iteration()
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._news.wait()

    async def _renew_claims(self) -> None:
        for id in list(self.job_tasks):
            await self.pool.pexpire(in_progress_key_prefix + id, int(self.in_progress_timeout_s * 1000))

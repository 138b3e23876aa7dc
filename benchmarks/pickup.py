"""How soon an idle worker starts on a webhook, what idling costs, and whether waiting runs slow it."""

import asyncio
import random
import statistics
import time
from typing import Any

import psutil
from arq.worker import Worker
from msgspec import json, structs

from benchmarks.report import Options, Row
from benchmarks.service import Served, served
from pipeline_worker.engine.run import Run
from pipeline_worker.simulator.forges import Change
from pipeline_worker.store.jobs import deserialize
from pipeline_worker.store.lane import Lane
from workers.catalogue import bundled

SAMPLES = 300
WAITING = 10_000
IDLE_SECONDS = 10


async def pickups(service: Served, change: Change) -> list[float]:
    """Milliseconds from the comment being written to our first request reaching the forge: an upper bound."""
    samples = []
    for _ in range(SAMPLES):
        earlier, began = len(service.forge.requests), time.monotonic()
        await change.comment(service.maintainer, "Thanks, @pipeline-worker")
        await service.settle()
        samples.append((service.forge.requests[earlier].started - began) * 1000)
    return samples


async def stock_pickups(service: Served) -> list[float]:
    started: asyncio.Queue[float] = asyncio.Queue()

    async def job(_: dict[str, Any]) -> None:
        started.put_nowait(time.monotonic())

    worker = Worker(
        [job],
        redis_pool=service.redis,
        queue_name="stock",
        handle_signals=False,
        keep_result=0,
        job_deserializer=deserialize,
    )
    running, samples = asyncio.create_task(worker.async_run()), []
    for _ in range(30):
        await asyncio.sleep(random.uniform(0, 0.5))
        began = time.monotonic()
        await service.redis.enqueue_job(job.__qualname__, _queue_name="stock")
        samples.append((await started.get() - began) * 1000)
    running.cancel()
    return samples


async def idle_percent(service: Served) -> float:
    worker = psutil.Process(service.workers[0].handle.pid)
    worker.cpu_percent()
    await asyncio.sleep(IDLE_SECONDS)
    return worker.cpu_percent()


async def add_waiting_runs(service: Served) -> None:
    later = time.time() + 86400
    run = structs.replace(
        Run.start("waiting", bundled().workflows["fix-ci"], [], 0), state="waiting", wake_at=later
    )
    batch, state = service.redis.pipeline(transaction=False), json.encode(Lane(runs=[run]))
    for number in range(WAITING):
        batch.hset(f"pw:lane:github:1:waiting-{number}", mapping={"repo": "github:1", "state": state})
        batch.zadd("pw:lanes:due", {f"github:1:waiting-{number}": later})
    await batch.execute()


def p99(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


def spread(samples: list[float]) -> str:
    return f"median {statistics.median(samples):.1f} ms, p99 {p99(samples):.1f} ms"


async def measure(options: Options) -> list[Row]:
    async with served("github", options.folder) as service:
        repo = await service.project({"README.md": "Shop\n"}, {})
        change = await repo.open_change(service.author, "topic", {"README.md": "The shop\n"})
        await service.settle()
        stock = await stock_pickups(service)
        idle, alone = await idle_percent(service), await pickups(service, change)
        await add_waiting_runs(service)
        idle_crowded, crowded = await idle_percent(service), await pickups(service, change)
    return [
        Row("Webhook sent → work started", spread(alone), "p99 ≤ 25 ms", p99(alone) <= 25),
        Row("The same with stock arq, from `enqueue_job`", spread(stock)),
        Row("Idle worker's CPU", f"{idle:.1f}%", "< 1%", idle < 1),
        Row(
            f"Both, with {WAITING:,} waiting runs",
            f"{spread(crowded)}; {idle_crowded:.1f}%",
            "the same",
            p99(crowded) <= 25 and idle_crowded < 1,
        ),
    ]

"""Reviews a minute with one, two and four workers, when many are asked for at once."""

import asyncio
import time
from collections.abc import Sequence

import psutil

from benchmarks.report import Options, Row
from benchmarks.service import LATENCY, Served, many_files, served
from pipeline_worker.simulator.forges import Repository

REPOSITORIES = 8
EACH = 4
FILES = many_files(30)
MODELS = {"an instant model": 0, "a model that takes 2 s": 2}


class Thinking(asyncio.Event):
    """Holds each answer of the scripted model for the same time."""

    seconds = 0

    async def wait(self) -> bool:
        return await asyncio.sleep(self.seconds, True)


def workers_cpu(service: Served) -> float:
    """Their git's included."""
    return sum(sum(psutil.Process(worker.handle.pid).cpu_times()[:4]) for worker in service.workers)


async def burst(service: Served, repos: Sequence[Repository], each: int) -> str:
    changes = []
    for repo in [*repos] * each:
        topic = f"topic-{len(repo.changes)}"
        edits = {path: f"# {topic}\n{FILES[path]}" for path in sorted(FILES)[:20]}
        changes.append(await repo.open_change(service.author, topic, edits))
    await service.settle()
    service.forge.latency, turns = LATENCY, len(service.model.turns)
    began, used = time.monotonic(), workers_cpu(service)
    for change in changes:
        await change.comment(service.maintainer, "@pipeline-worker review")
    await service.settle()
    seconds, used, service.forge.latency = time.monotonic() - began, workers_cpu(service) - used, 0
    if len(service.model.turns) - turns != len(changes):
        raise RuntimeError("Not every change was reviewed exactly once.")
    return f"{len(changes) / seconds * 60:.0f} a minute, {used / len(changes) * 1000:.0f} ms of CPU each"


async def measure(options: Options) -> list[Row]:
    rows, thinking = [], Thinking()
    async with served("github", options.folder) as service:
        service.model.will(when="Review the diff below", answer={"findings": []}, hold=thinking, times=None)
        repos = [await service.project(FILES, {}, f"acme/shop-{number}") for number in range(REPOSITORIES)]
        for count in (1, 2, 4):
            await asyncio.gather(*(service.add_worker() for _ in range(count - len(service.workers))))
            thinking.seconds = 0
            await burst(service, repos, min(count, 2))  # fills the caches, and gives each worker a first job
            for model, thinking.seconds in MODELS.items():
                work = f"Reviews by {count} worker{'s' * (count > 1)}, with {model}"
                rows.append(Row(work, await burst(service, repos, EACH)))
    return rows

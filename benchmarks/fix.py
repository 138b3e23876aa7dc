"""From red CI to a pushed fix: the overhead, a worker's memory, and recovery from a killed worker."""

import asyncio
import signal
import statistics
import time

from benchmarks.report import Options, Row
from benchmarks.service import FORGES, LATENCY, Served, many_files, served, until
from pipeline_worker.simulator.forges import Change, JobSpec, Repository

ROUNDS = 5
CHECK = "grep -qx right answer.txt || { echo 'FAIL: test_answer: expected right'; exit 1; }"
FILES = {
    "answer.txt": "right\n",
    "check.sh": CHECK,
    ".pipeline-worker.yml": "checks: [{name: test, run: sh check.sh}]",
}


async def waiting_change(service: Served, repo: Repository) -> Change:
    branch = f"topic-{len(repo.changes)}"
    change = await repo.open_change(service.author, branch, {"answer.txt": f"wrong {branch}\n"})
    await service.settle()
    return change


async def go_red(service: Served, change: Change, hold: asyncio.Event | None = None) -> None:
    service.model.will(write={"answer.txt": "right\n"}, answer={"summary": "put it right"}, hold=hold)
    await change.pipelines[0].job("test").finish(1, "FAIL: test_answer: expected right\n")


async def time_fix(service: Served, repo: Repository) -> tuple[float, int]:
    """Seconds until the branch has moved, and the requests made by then."""
    change = await waiting_change(service, repo)
    head, service.forge.latency = change.head, LATENCY
    began, earlier = time.monotonic(), len(service.forge.requests)
    await go_red(service, change)
    await until(lambda: repo.head(change.branch) != head)
    result = time.monotonic() - began, len(service.forge.requests) - earlier
    service.forge.latency = 0
    await service.settle()
    return result


async def time_recovery(service: Served, repo: Repository) -> float:
    change, turns = await waiting_change(service, repo), len(service.model.turns)
    await go_red(service, change, hold=asyncio.Event())
    await service.model.turn_started(turns + 1)
    await service.add_worker()
    service.model.will(write={"answer.txt": "right\n"}, answer={})
    began = time.monotonic()
    await service.workers[0].end(signal.SIGKILL)
    await service.model.turn_started(turns + 2)
    return time.monotonic() - began


async def measure(options: Options) -> list[Row]:
    rows = []
    for name, size in [*((name, 3000) for name in FORGES), (FORGES[0], 30_000)]:
        async with served(name, options.folder) as service:
            repo = await service.project(many_files(size) | FILES, {"test": JobSpec()})
            await time_fix(service, repo)
            await time_fix(service, repo)
            rounds = [await time_fix(service, repo) for _ in range(ROUNDS if size == 3000 else 1)]
            seconds, requests = map(statistics.median, zip(*rounds, strict=True))
            target = ("≤ 2 s", seconds <= 2) if size == 3000 else ("", None)
            rows.append(
                Row(
                    f"Red CI → fix pushed, {name}, {size:,} files",
                    f"{seconds:.2f} s, {requests} requests",
                    *target,
                )
            )
            if (name, size) == (FORGES[-1], 3000):
                memory = service.workers[0].megabytes()
                recovery = await time_recovery(service, repo)
                rows.append(
                    Row(
                        "Resident memory of `worker` after work",
                        f"{memory:.0f} MB",
                        "≤ 200 MB",
                        memory <= 200,
                    )
                )
                rows.append(
                    Row(
                        "Worker killed → its turn begun elsewhere",
                        f"{recovery:.1f} s",
                        "≤ 20 s",
                        recovery <= 20,
                    )
                )
    return rows

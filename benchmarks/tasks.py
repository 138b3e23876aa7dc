"""From `run tasks` to an open draft: the overhead for a short and a long list."""

import json
import time

from benchmarks.report import Options, Row
from benchmarks.service import FORGES, LATENCY, Served, many_files, served, until
from pipeline_worker.simulator.forges import Repository

SHAPES = {
    "3 tasks, side by side": (3, False),
    "30 tasks, side by side": (30, False),
    "30 tasks in a chain": (30, True),
}


def task_file(count: int, chained: bool) -> str:
    tasks = [
        {
            "title": f"Add part {number}",
            "surface": f"parts/{number}.txt",
            "output": "A file.",
            "depends_on": f"Add part {number - 1}" if chained and number else "none",
            "verify": f"test -s parts/{number}.txt",
        }
        for number in range(count)
    ]
    inputs = {"pr_title": "feat: add parts", "pr_summary": "Adds parts.", "verify_command": "true"}
    return json.dumps({**inputs, "tasks": tasks})


async def time_list(service: Served, repo: Repository, count: int, chained: bool) -> tuple[float, int]:
    """Seconds until the draft is open, and the requests made by then."""
    for number in range(count):
        service.model.will(when=f"Add part {number}\n\n", write={f"parts/{number}.txt": "done\n"}, answer={})
    issue = await repo.open_issue(service.maintainer, "Add parts", "")
    await service.settle()
    opened, service.forge.latency = len(repo.changes), LATENCY
    began, earlier = time.monotonic(), len(service.forge.requests)
    words = f"file={count}-{chained}.json parent_branch=parts-{issue.number}"
    await issue.comment(service.maintainer, f"@pipeline-worker run tasks {words}")
    await until(lambda: len(repo.changes) > opened, 600)
    result = time.monotonic() - began, len(service.forge.requests) - earlier
    service.forge.latency = 0
    await service.settle()
    return result


async def measure(options: Options) -> list[Row]:
    rows = []
    files = {f"{count}-{chained}.json": task_file(count, chained) for count, chained in SHAPES.values()}
    for name in FORGES:
        async with served(name, options.folder) as service:
            service.model.will(when="Review the diff below", answer={"findings": []}, times=None)
            repo = await service.project(many_files() | files, {})
            await time_list(service, repo, 3, chained=False)
            for words, shape in list(SHAPES.items())[: None if name == "github" else 1]:
                seconds, requests = await time_list(service, repo, *shape)
                rows.append(Row(f"{words} → draft open, {name}", f"{seconds:.1f} s, {requests} requests"))
    return rows

"""From a `review` command to its findings on the forge: the overhead, round trips and API calls."""

import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.report import Options, Row
from benchmarks.service import FORGES, LATENCY, Served, many_files, served, until
from pipeline_worker.simulator.forges import Repository
from pipeline_worker.simulator.traffic import Request

ROUNDS = 5
FINDINGS = 3


class Timing(NamedTuple):
    seconds: float
    round_trips: float
    api_calls: float


def in_sequence(requests: Sequence[Request]) -> int:
    """The most requests of which each began after the one before had ended."""
    count, free_at = 0, 0.0
    for request in sorted(requests, key=lambda request: request.finished):
        if request.started >= free_at:
            count, free_at = count + 1, request.finished
    return count


def script_model(service: Served, paths: Sequence[str], line: str) -> None:
    def answer(prompt: str) -> dict[str, object]:
        words = {"line": 1, "quote": line, "severity": "major", "title": "Divides by zero", "body": "Always."}
        return {"findings": [{"path": path, **words} for path in paths[:FINDINGS] if path in prompt]}

    service.model.will(when=f"+{line}", answer=answer, times=None)


async def time_review(service: Served, repo: Repository, files: dict[str, str], size: int) -> Timing:
    """Until the findings can be seen. The API calls are those of the whole run."""
    forge, line = service.forge, f"LIMIT = {len(repo.changes)} / 0"
    edits = {path: f"{line}\n{files[path]}" for path in sorted(files)[:size]}
    change = await repo.open_change(service.author, f"topic-{len(repo.changes)}", edits)
    await service.settle()
    script_model(service, list(edits), line)
    forge.latency, earlier, began = LATENCY, len(forge.requests), time.monotonic()
    await change.comment(service.maintainer, "@pipeline-worker review")
    await until(lambda: len(change.threads) == FINDINGS)
    seconds, until_posted = time.monotonic() - began, forge.requests[earlier:]
    await service.settle()
    forge.latency = 0
    calls = sum(request.kind in ("rest", "graphql") for request in forge.requests[earlier:])
    # On GitLab the summary may have set off by the time that we saw the findings.
    last = max(request.finished for request in until_posted if request.action == "review")
    return Timing(seconds, in_sequence([r for r in until_posted if r.finished <= last]), calls)


async def typical(service: Served, repo: Repository, files: dict[str, str], size: int, rounds: int) -> Timing:
    timings = [await time_review(service, repo, files, size) for _ in range(rounds)]
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


async def measure(options: Options) -> list[Row]:
    rows, files = [], many_files()
    for name in FORGES:
        async with served(name, options.folder) as service:
            service.model.will(when="Try to refute", answer={"refuted": []}, times=None)
            repo = await service.project(files, {})
            await typical(service, repo, files, 20, rounds=2)
            small = await typical(service, repo, files, 20, ROUNDS)
            large = await typical(service, repo, files, 2000, rounds=1)
        work = f"Review of 20 files, {name}"
        calls = ("≤ 14, both", small.api_calls == large.api_calls <= 14) if name == "github" else ("", None)
        rows += [
            Row(f"{work}: command → findings", f"{small.seconds:.2f} s", "≤ 1.2 s", small.seconds <= 1.2),
            Row(f"{work}: round trips in sequence", f"{small.round_trips:g}", "≤ 7", small.round_trips <= 7),
            Row(f"{work}: API calls; at 2,000 files", f"{small.api_calls:g}; {large.api_calls:g}", *calls),
            Row(f"Review of 2,000 files, {name}: command → findings", f"{large.seconds:.2f} s"),
        ]
    return rows

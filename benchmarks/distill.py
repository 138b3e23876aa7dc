"""The distiller on real logs and on a 50 MB log, and the start-up of the light commands."""

import gzip
import hashlib
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from benchmarks.report import Options, Row
from pipeline_worker.distill import distill

# The labels were written against this cleaning, so it must not follow the distiller's own.
ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|[@-_])")
TRANSIENT = ("flaky", "infrastructure")
COMMAND = str(Path(sys.executable).with_name("pipeline-worker"))
BIG = 50_000_000
PLANTED = "src/rows.rs:41:9: error: cannot find value `last_row` in this scope"
PATCH = "--- a/rows.py\n+++ b/rows.py\n@@ -1 +1 @@\n-LAST = 1\n+LAST = 2\n"
# A process inherits its parent's peak memory, so a small parent has to do the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Case:
    log: Path
    project: str
    evidence: list[str]
    kind: str
    held_out: bool

    @property
    def set(self) -> str:
        return self.log.parent.name

    def read(self) -> bytes:
        return gzip.decompress(self.log.read_bytes())


def load(data: Path) -> list[Case]:
    """A third is held out: by project, or the newest third where a set is the history of one."""
    cases = []
    for index in sorted((data / "ci-logs").glob("*/cases.jsonl")):
        rows = [json.loads(line) for line in index.read_bytes().splitlines()]
        dates = sorted(row["created"] for row in rows if "created" in row)
        for row in rows:
            by_name = hashlib.sha256(row["project"].encode()).digest()[0] % 3 == 0
            held_out = row["created"] >= dates[len(dates) * 2 // 3] if dates else by_name
            cases.append(
                Case(
                    index.parent / row["log"], row["project"], row["evidence"], row.get("kind", ""), held_out
                )
            )
    return cases


def recall(case: Case, budget: int) -> float:
    kept = _folded(distill(case.read(), budget).excerpt)
    return fmean(_folded(text) in kept for text in case.evidence)


def transient(case: Case) -> bool:
    return distill(case.read()).kind in TRANSIENT


def f1(called: dict[Path, bool], cases: list[Case]) -> float:
    truth = {case.log for case in cases if case.kind == "intermittent"}
    found = {case.log for case in cases if called[case.log]}
    return 2 * len(truth & found) / (len(truth) + len(found))


async def measure(options: Options) -> list[Row]:
    rows = [*_big_log(options.folder), *_start_up(options.folder)]
    if options.data is None:
        return [*rows, Row("Log recall and triage", "not measured: needs --data")]
    cases = load(options.data)
    return [*_recall([case for case in cases if case.evidence]), *_triage(cases), *rows]


def _folded(text: str) -> str:
    return " ".join(ANSI.sub("", text).split())


def _split(work: str, cases: list[Case], score: Callable[[list[Case]], float], floor: float | None) -> Row:
    tuned, held_out = (score([case for case in cases if case.held_out is side]) for side in (False, True))
    figure = f"{score(cases):.3f} (tuned on {tuned:.3f}, held out {held_out:.3f})"
    return Row(work, figure) if floor is None else Row(work, figure, f"≥ {floor:.2f}", score(cases) >= floor)


def _recall(cases: list[Case]) -> Iterator[Row]:
    for budget, floor, set_floor in ((4000, 0.90, 0.85), (8000, 0.95, None)):
        kept = {case.log: recall(case, budget) for case in cases}

        def mean(some: list[Case], kept: dict[Path, float] = kept) -> float:
            return fmean(kept[case.log] for case in some)

        yield _split(f"Evidence kept in {budget:,} characters", cases, mean, floor)
        for name in sorted({case.set for case in cases}):
            yield _split(f"  {name}", [case for case in cases if case.set == name], mean, set_floor)


def _triage(cases: list[Case]) -> Iterator[Row]:
    history = [case for case in cases if case.kind in ("intermittent", "regular")]
    called = {case.log: transient(case) for case in history}
    yield _split("F1, intermittent against regular", history, lambda some: f1(called, some), 0.88)
    code = [case for case in cases if case.kind == "code"]
    wrong = sum(map(transient, code))
    yield Row("Code failures called transient", f"{wrong} of {len(code)}", "≤ 5%", wrong <= 0.05 * len(code))


def _big_log(folder: Path) -> Iterator[Row]:
    log = folder / "big.log"
    with log.open("w") as file:
        number = 0
        while number < BIG // 100:
            number += 1
            line = (
                PLANTED
                if number == BIG // 300
                else f"test rows::handles_error_{number} ... \x1b[32mok\x1b[0m"
            )
            file.write(f"2026-01-02T03:04:05.{number:07}Z {line:<70}\n")
    start = time.perf_counter()
    *excerpt, peak = _run(sys.executable, "-P", "-c", PEAK, COMMAND, "distill", str(log)).splitlines()
    seconds = time.perf_counter() - start
    megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    found = PLANTED in excerpt
    figure = f"{seconds:.2f} s, {megabytes:.0f} MB, error {'found' if found else 'lost'}"
    yield Row("Distil a 50 MB log", figure, "≤ 2 s, ≤ 150 MB", found and seconds <= 2 and megabytes <= 150)


def _start_up(folder: Path) -> Iterator[Row]:
    (folder / "small.log").write_text(PLANTED)
    (folder / "small.patch").write_text(PATCH)
    for argv in (["--help"], ["guard", str(folder / "small.patch")], ["distill", str(folder / "small.log")]):
        times = []
        for _ in range(7):
            start = time.perf_counter()
            _run(COMMAND, *argv)
            times.append(time.perf_counter() - start)
        yield Row(f"Start-up of `{argv[0]}`", f"{median(times):.2f} s", "≤ 0.3 s", median(times) <= 0.3)


def _run(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, encoding="utf-8", env={}).stdout

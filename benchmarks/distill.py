"""How much evidence the distiller keeps of real logs, and how well it tells their kinds apart."""

import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.report import Options, Row
from pipeline_worker.distill import distill

# The labels were written against this cleaning, so it must not follow the distiller's own.
ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|[@-_])")
TRANSIENT = ("flaky", "infrastructure")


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
    if options.data is None:
        return [Row("Log recall and triage", "not measured: needs --data")]
    cases = load(options.data)
    return [*_recall([case for case in cases if case.evidence]), *_triage(cases)]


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

"""The insights, as plain functions of each day's tallies."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from bot.web.pages.words import money, percent, span
from pipeline_worker import measures
from pipeline_worker.model import Repo

FIXED = f"result:{measures.FIXED}:{measures.FIX_WORKFLOW}"
UNFIXED = f"result:{measures.UNFIXED}:{measures.FIX_WORKFLOW}"
FIX_DOLLARS = f"dollars:{measures.FIX_WORKFLOW}"
MAX_FLAKY = 10

Days = Mapping[date, Mapping[str, float]]


@dataclass(frozen=True)
class Chart:
    series: tuple[str, ...]
    bars: list[tuple[date, tuple[float, ...]]]
    """Each day's amounts, which are stacked."""
    words: Callable[[float], str]
    limit: float = 0
    """A budget, which is drawn as a line."""

    @property
    def top(self) -> float:
        return max(self.limit, *(sum(amounts) for _, amounts in self.bars))


@dataclass(frozen=True)
class Figure:
    value: str
    """Empty when there is nothing to divide by."""
    basis: str
    chart: Chart


def fix_rate(days: Days) -> Figure:
    fixed, tried = _total(days, FIXED), _total(days, FIXED) + _total(days, UNFIXED)
    chart = Chart(("Fixed", "Not fixed"), _counts(days, FIXED, UNFIXED), _whole)
    return Figure(percent(fixed / tried) if tried else "", f"{fixed:,.0f} of {tried:,.0f} fixed", chart)


def time_to_green(days: Days) -> Figure:
    return _for_each_fix(days, measures.GREEN_SECONDS, "Mean time", span)


def cost_per_fix(days: Days) -> Figure:
    return _for_each_fix(days, FIX_DOLLARS, "Cost per fix", money)


def findings_acted_on(days: Days) -> Figure:
    raised, fixed = _total(days, measures.FINDINGS_RAISED), _total(days, measures.FINDINGS_FIXED)
    chart = Chart(("Seen fixed",), _counts(days, measures.FINDINGS_FIXED), _whole)
    return Figure(
        percent(fixed / raised) if raised else "", f"{fixed:,.0f} fixed, {raised:,.0f} raised", chart
    )


def flakiest(days: Days, repositories: Sequence[Repo]) -> list[tuple[Repo, str, int]]:
    known, counts = {repo.key: repo for repo in repositories}, Counter[tuple[str, str]]()
    for tallies in days.values():
        for name, amount in tallies.items():
            if name.startswith(f"{measures.FLAKE} "):
                _, key, job = name.split(" ", 2)
                counts[key, job] += round(amount) * (key in known)
    return [(known[key], job, count) for (key, job), count in counts.most_common(MAX_FLAKY) if count]


def _for_each_fix(days: Days, name: str, label: str, words: Callable[[float], str]) -> Figure:
    fixed = _total(days, FIXED)
    bars = [(day, (amount / fixes if fixes else 0,)) for day, (amount, fixes) in _counts(days, name, FIXED)]
    value = words(_total(days, name) / fixed) if fixed else ""
    return Figure(value, f"over {fixed:,.0f} fix{'es' * (fixed != 1)}", Chart((label,), list(bars), words))


def _counts(days: Days, *names: str) -> list[tuple[date, tuple[float, ...]]]:
    return [(day, tuple(tallies.get(name, 0) for name in names)) for day, tallies in days.items()]


def _total(days: Days, name: str) -> float:
    return sum(tallies.get(name, 0) for tallies in days.values())


def _whole(count: float) -> str:
    return f"{count:,.0f}"

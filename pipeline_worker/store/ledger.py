"""One ledger for all spending, shared by every worker: by run, by repository and day, and by day."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date
from typing import Literal

from msgspec import convert, structs

from pipeline_worker.agents.protocol import Meter, Usage
from pipeline_worker.errors import BudgetSpent, RetryLater
from pipeline_worker.model import Repo
from pipeline_worker.store.records import BLOB_SECONDS
from pipeline_worker.store.shelf import Shelf
from pipeline_worker.store.tallies import day_of

RESERVED_SHARE = 0.1
"""The part of a run's budget that a turn reserves, so that a crowd cannot all start on the last dollar."""
ASK_EVERY = 0.25

Scope = Literal["run", "repository", "overall"]


@dataclass(frozen=True)
class Budget:
    dollars: float
    cap: float
    """The most that `continue` can raise it to."""


@dataclass(frozen=True)
class Allowance:
    run: str
    repo: Repo
    budgets: dict[Scope, Budget]
    tokens_per_dollar: int
    """What a dollar of budget buys from a model whose price is unknown."""
    resumes: int = 0
    """How often a person has told the run to go on. That renews a budget only if it had stopped the run."""

    def used(self, usage: Usage) -> float:
        return usage.against_budget(self.tokens_per_dollar)


class Ledger:
    def __init__(self, shelf: Shelf, now: Callable[[], float]) -> None:
        self._shelf, self._now = shelf, now

    async def spent(self, run: str) -> Usage:
        return (await self.spent_by([run]))[0]

    async def spent_by(self, runs: Sequence[str]) -> list[Usage]:
        return [_usage(row) for row in await self._shelf.counters([_run_key(run) for run in runs])]

    async def forget(self, runs: Sequence[str]) -> None:
        """The days' totals stay."""
        await self._shelf.delete(*map(_run_key, runs))

    async def spent_on(self, days: Sequence[tuple[date, str]]) -> list[Usage]:
        """For each day and repository's key; an empty key stands for all repositories."""
        return [_usage(row) for row in await self._shelf.counters([_day_key(*day) for day in days])]

    async def spent_over(self, days: Sequence[date], repos: Sequence[str]) -> list[Usage]:
        """For each day, by these repositories together."""
        rows = await self._shelf.sums([[_day_key(day, repo) for repo in repos] for day in days])
        return [_usage(row) for row in rows]

    @asynccontextmanager
    async def turn(self, allowance: Allowance, holder: str, seconds: float) -> AsyncIterator[Meter]:
        """Reserve for one turn, waiting for others to end if they hold what is left.

        If its worker dies the charges stay, and the reservation lapses or passes to the same `holder`.
        """
        meter = _Meter(self._shelf, self._now, allowance)
        share, deadline = allowance.budgets["run"].dollars * RESERVED_SHARE, self._now() + seconds
        holds = [f"{key}:held" for key in meter.keys().values()]
        try:
            while True:
                left, now = await meter.left(), self._now()
                if await self._shelf.reserve(
                    dict(zip(holds, left, strict=True)), holder, share, now + seconds
                ):
                    break
                if now > deadline:
                    raise RetryLater("What is left of today's budget is reserved by other work.", after=5)
                await asyncio.sleep(ASK_EVERY)
            yield meter
        finally:
            # In a task of its own: before Python 3.11.3, a cancelled task's Redis calls are cancelled too.
            await asyncio.shield(self._shelf.drop(holds, holder))


@dataclass(frozen=True)
class _Meter:
    shelf: Shelf
    now: Callable[[], float]
    allowance: Allowance

    def keys(self) -> dict[Scope, str]:
        day, repo, run = day_of(self.now()), self.allowance.repo, self.allowance.run
        return {"overall": _day_key(day, ""), "repository": _day_key(day, repo.key), "run": _run_key(run)}

    async def left(self) -> list[float]:
        """Of each budget, in the order of `keys`. Raises `BudgetSpent` if one has nothing left."""
        allowance, keys = self.allowance, self.keys()
        # What had been used when the budget stopped this run, by the run's `resumes` at the time.
        stops = {scope: f"{key}:stopped:{allowance.run}" for scope, key in keys.items()}
        rows = await self.shelf.counters([*keys.values(), *stops.values()])
        left, spent = [], []
        for scope, row, stopped in zip(keys, rows, rows[len(keys) :], strict=False):
            budget, used = allowance.budgets[scope], allowance.used(_usage(row))
            renewed_at = max((at for when, at in stopped.items() if int(when) < allowance.resumes), default=0)
            limit = min(budget.cap, renewed_at + budget.dollars)
            left.append(limit - used)
            if used >= limit:
                await self.shelf.assign([stops[scope]], str(allowance.resumes), used, BLOB_SECONDS)
                spent.append((used < budget.cap, _explain(scope, limit, _usage(row), allowance)))
        if spent:
            # One that `continue` cannot raise is what people need to hear of.
            raise BudgetSpent(min(spent, key=lambda each: each[0])[1])
        return left

    async def admit(self) -> None:
        await self.left()

    async def charge(self, usage: Usage) -> None:
        await self.shelf.add(list(self.keys().values()), structs.asdict(usage), BLOB_SECONDS)


def _usage(row: dict[str, float]) -> Usage:
    return convert(row, Usage, strict=False)


def _day_key(day: date, repo: str) -> str:
    return f"pw:spent:1:{day}:{repo}".rstrip(":")


def _run_key(run: str) -> str:
    return f"pw:spent:1:run:{run}"


def _explain(scope: Scope, limit: float, usage: Usage, allowance: Allowance) -> str:
    budget, amount = allowance.budgets[scope], _dollars(limit)
    if usage.unpriced_tokens:
        amount += f", or {limit * allowance.tokens_per_dollar:,.0f} tokens of a model with no known price"
    whose = {"run": "This run's", "repository": "This repository's daily", "overall": "The overall daily"}
    if (more := min(budget.dollars, budget.cap - allowance.used(usage))) > 0:
        remedy = f"Going on grants {_dollars(more)} more."
    elif scope == "run":
        remedy = "The run has had the most that the operator allows one (`limits.run_cap` or `long_run_cap`)."
    else:
        remedy = f"It renews at midnight UTC, or the operator can raise `limits.{scope}`."
    return f"{whose[scope]} budget ({amount}) is spent. {remedy}"


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else f"${amount:.4f}"

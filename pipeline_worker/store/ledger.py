"""One ledger for all spending, shared by every worker: by run, by repository and day, and by day."""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from arq import ArqRedis
from msgspec import convert, structs

from pipeline_worker.agents.protocol import Meter, Usage
from pipeline_worker.errors import BudgetSpent, RetryLater
from pipeline_worker.model import Repo
from pipeline_worker.store.records import BLOB_SECONDS

RESERVED_SHARE = 0.1
"""The part of a run's budget that a turn reserves, so that a crowd cannot all start on the last dollar."""

_RESERVE = """
for _, key in ipairs(KEYS) do redis.call('ZREMRANGEBYSCORE', key, '-inf', ARGV[1]) end
for index, key in ipairs(KEYS) do
  if redis.call('ZCARD', key) >= tonumber(ARGV[3 + index]) then return 0 end
end
for _, key in ipairs(KEYS) do redis.call('ZADD', key, ARGV[2], ARGV[3]) redis.call('EXPIRE', key, 172800) end
return 1
"""

Scope = Literal["run", "repository", "overall"]


@dataclass(frozen=True)
class Allowance:
    dollars: dict[Scope, float]
    tokens_per_dollar: int
    """What a dollar of budget buys from a model whose price is unknown."""
    raisable: frozenset[Scope]
    """The budgets that `continue` would raise."""

    def used(self, usage: Usage) -> float:
        return usage.dollars + usage.unpriced_tokens / self.tokens_per_dollar


class Ledger:
    def __init__(self, redis: ArqRedis, now: Callable[[], float]) -> None:
        self._redis, self._now = redis, now
        self._reserve = redis.register_script(_RESERVE)

    async def spent(self, run: str) -> Usage:
        return (await self.read([_run_key(run)]))[0]

    @asynccontextmanager
    async def turn(self, run: str, repo: Repo, allowance: Allowance, seconds: float) -> AsyncIterator[Meter]:
        """Reserve for one turn. If its worker dies, the reservation lapses and the charges stay."""
        meter = _Meter(self, run, repo, allowance)
        left = await meter.left()
        share = allowance.dollars["run"] * RESERVED_SHARE
        shared: tuple[Scope, ...] = ("repository", "overall")
        holds, hold = [f"{meter.keys()[scope]}:turns" for scope in shared], secrets.token_hex(8)
        room = [max(1, int(left[scope] / share)) for scope in shared]
        if not await self._reserve(holds, [self._now(), self._now() + seconds, hold, *room]):
            raise RetryLater("What is left of today's budget is reserved by other work.", after=5)
        try:
            yield meter
        finally:
            for key in holds:
                await self._redis.zrem(key, hold)

    def today(self) -> str:
        return datetime.fromtimestamp(self._now(), UTC).date().isoformat()

    async def read(self, keys: list[str]) -> list[Usage]:
        batch = self._redis.pipeline()
        for key in keys:
            batch.hgetall(key)
        rows = [
            {name.decode(): float(amount) for name, amount in row.items()} for row in await batch.execute()
        ]
        return [convert(row, Usage, strict=False) for row in rows]

    async def add(self, keys: list[str], usage: Usage) -> None:
        batch = self._redis.pipeline()
        for key in keys:
            for name, amount in structs.asdict(usage).items():
                batch.hincrbyfloat(key, name, amount)
            batch.expire(key, BLOB_SECONDS)
        await batch.execute()


@dataclass(frozen=True)
class _Meter:
    ledger: Ledger
    run: str
    repo: Repo
    allowance: Allowance

    def keys(self) -> dict[Scope, str]:
        day = f"pw:spent:1:{self.ledger.today()}"
        return {"overall": day, "repository": f"{day}:{self.repo.key}", "run": _run_key(self.run)}

    async def left(self) -> dict[Scope, float]:
        keys, left = self.keys(), {}
        for scope, usage in zip(keys, await self.ledger.read(list(keys.values())), strict=True):
            left[scope] = self.allowance.dollars[scope] - self.allowance.used(usage)
            if left[scope] <= 0:
                raise BudgetSpent(_explain(scope, usage, self.allowance))
        return left

    async def admit(self) -> None:
        await self.left()

    async def charge(self, usage: Usage) -> None:
        await self.ledger.add(list(self.keys().values()), usage)


def _run_key(run: str) -> str:
    return f"pw:spent:1:run:{run}"


def _explain(scope: Scope, usage: Usage, allowance: Allowance) -> str:
    limit = allowance.dollars[scope]
    amount = f"${limit:,.2f}"
    if usage.unpriced_tokens:
        amount += f", or {limit * allowance.tokens_per_dollar:,.0f} tokens of a model with no known price"
    whose = {"run": "This run's", "repository": "This repository's daily", "overall": "The overall daily"}
    if scope in allowance.raisable:
        remedy = "Going on grants as much again."
    elif scope == "run":
        remedy = "That is the most that the operator allows a run (`limits.run_cap`)."
    else:
        remedy = f"It renews at midnight UTC, or the operator can raise `limits.{scope}`."
    return f"{whose[scope]} budget ({amount}) is spent. {remedy}"

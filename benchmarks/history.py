"""Made-up history for a busy service: runs, gates, deliveries, the audit trail and daily totals."""

import asyncio
import random
import time
import zlib

from arq import ArqRedis
from msgspec import json
from msgspec.structs import replace

from pipeline_worker import measures
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Output, Run
from pipeline_worker.engine.workflow import Step, Workflow
from pipeline_worker.model import Repo
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.stages import STAGES, Produced, StageRuling, Work
from pipeline_worker.standing import Offer, Status, Title
from pipeline_worker.store.audit import Deed
from pipeline_worker.store.deliveries import Delivery
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.ledger import Allowance, Budget, Scope
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.runs import RunView
from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.storage import Storage

DAYS = 30
AT_ONCE = 50
KINDS = ("fix-ci", "fix-ci", "review", "review", "fix", "implement", "pipeline")
STEPS = tuple(Step(f"step-{number}", {}) for number in range(20))
REPORT = "**It works.** I changed `total` in [one file](https://example.com/), and ran the tests.\n\n" * 12
PATCH = b"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,60 @@\n" + b"+    total += price\n" * 60


def made_up_run(id: str, repo: Repo, kind: str, at: float, patch: str = "") -> Run:
    """With a `patch`, it waits at a gate."""
    subject, title = Subject(repo, f"branch-{id}", repo.id, 7), f"Add a status page, part {id[-4:]}"
    inputs = [subject, Title(title, "maintainer"), *[Work(title)] * (kind == "pipeline")]
    run = Run.start(id, Workflow(kind, STEPS), map(Output.of, inputs), at)
    for number, step in enumerate(STEPS):
        run.step = step.id
        run.record("done", (), at + number, f"Checks pass: `lint`, `test` ({number}).")
    for stage in STAGES[: 3 if patch else 7] * (kind == "pipeline"):
        run.record("done", [Produced(stage, 1, REPORT), StageRuling(stage, 1, True, "maintainer")], at + 30)
    offer = [Offer(id, "approve", title, time.time() + DAY)] if patch else []
    run.record("done", [*offer, Status(REPORT, patch, id if patch else "")], at + 60)
    run.state = "waiting" if patch else "done"
    return run


async def store_runs(storage: Storage, repos: list[Repo], count: int) -> None:
    """Spread evenly over the days and at random over the repositories. One in a hundred waits at a gate."""
    chance, began, numbers = random.Random(0), time.time() - DAYS * DAY, iter(range(count))
    patch = await storage.records.put_blob(PATCH, DAY)

    async def keep_storing() -> None:
        for number in numbers:
            repo, id, at = chance.choice(repos), f"{number:016x}", began + number / count * (DAYS * DAY - 60)
            run = made_up_run(id, repo, chance.choice(KINDS), at, patch * (chance.random() < 0.01))
            run.state = "failed" if run.ended and chance.random() < 0.1 else run.state
            await storage.runs.index.put(RunView.of(run), zlib.compress(json.encode(run), 1))
            events[repo].append(Delivery(at, id, repo, "a comment", "Started `review`.", 7, runs=(id,)))

    events: dict[Repo, list[Delivery]] = {repo: [] for repo in repos}
    await asyncio.gather(*(keep_storing() for _ in range(AT_ONCE)))
    for repo, found in events.items():
        if found := sorted(found, key=lambda one: one.at):
            deed = Deed(0, "write", repo.path, 7, None, "", "Posted a comment.", "")
            await storage.deliveries.add(repo.key, *found)
            await storage.audit.trail.add(repo.key, *(replace(deed, at=d.at, run=d.id) for d in found))


async def store_totals(redis: ArqRedis, repos: list[Repo]) -> None:
    """Every repository is busy on every day."""
    chance, budget = random.Random(0), Budget(1e9, 1e9)

    async def one_day(storage: Storage, repo: Repo) -> None:
        fixed = chance.randint(0, 5)
        amounts = {
            f"{what}:{kind}": 1.0 for what in ("runs:done", "runs:failed", "dollars") for kind in KINDS
        }
        amounts |= {
            f"result:{measures.FIXED}:fix-ci": fixed,
            f"result:{measures.UNFIXED}:fix-ci": chance.randint(0, 2),
            measures.GREEN_SECONDS: fixed * chance.uniform(200, 900),
            measures.FINDINGS_RAISED: chance.randint(2, 6),
            measures.FINDINGS_FIXED: chance.randint(0, 4),
            measures.flake_of(repo, chance.choice(("test", "e2e", "download"))): 1,
        }
        await storage.tallies.add(repo, amounts)
        # A turn reserves a share of its run's budget, which must be small for many to start at once.
        budgets: dict[Scope, Budget] = {"run": Budget(1e3, 1e3), "repository": budget, "overall": budget}
        allowance = Allowance(f"history-{repo.id}", repo, budgets, 1)
        async with storage.ledger.turn(allowance, repo.key, 60) as meter:
            await meter.charge(Usage(90_000, 4000, chance.uniform(0.1, 1.2)))

    for ago in range(DAYS):
        then = redis_storage(redis, lambda ago=ago: time.time() - ago * DAY, WorkerSettings())
        for at in range(0, len(repos), AT_ONCE):
            await asyncio.gather(*(one_day(then, repo) for repo in repos[at : at + AT_ONCE]))

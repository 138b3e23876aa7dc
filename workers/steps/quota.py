"""An issue's allowance of agent turns, which outlives its runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BudgetSpent, NotNow, RetryLater
from pipeline_worker.model import Value
from pipeline_worker.store.records import DAY
from workers.context import Context
from workers.steps.holds import Hold, hold


class Counted(Value):
    """The run's turns count against its issue's quota. Other runs' are neither counted nor retried."""


class Quota(Value):
    """A lane's note."""

    used: int = 0
    granted: int = 0
    """By people, on top of the repository's setting."""
    retried: tuple[float, ...] = ()


def spend_turn(context: Context) -> None:
    quota = context.note(Quota) or Quota()
    allowed = context.config.issues.agent_runs + quota.granted
    if quota.used >= allowed:
        problem = f"This issue has used all {allowed} of its agent runs."
        raise hold(context, Hold(problem, "add-agent-runs", "10", "go on with that many more"))
    context.keep(replace(quota, used=quota.used + 1))


@contextmanager
def counted_turn(context: Context) -> Iterator[None]:
    """A turn that fails is tried again, a few times a day. Parking renews those for whoever continues."""
    if not context.latest(Counted):
        yield
        return
    spend_turn(context)
    try:
        yield
    except (NotNow, BudgetSpent):
        # Or a usage limit that is tried every half hour would use them all up.
        quota = context.note(Quota) or Quota()
        context.keep(replace(quota, used=quota.used - 1))
        raise
    except TurnFailed as failure:
        quota = context.note(Quota) or Quota()
        now, most = context.now(), context.config.issues.retries_per_day
        recent = [time for time in quota.retried if time > now - DAY]
        if len(recent) < most:
            context.keep(replace(quota, retried=(*recent, now)))
            raise RetryLater(f"{failure} I will try again.") from failure
        context.keep(replace(quota, retried=()))
        problem = f"{failure} I have no retry left of the {most} that a day allows."
        raise hold(context, Hold(problem, effect="try again, with the retries renewed")) from failure

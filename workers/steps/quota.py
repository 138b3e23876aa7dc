"""An issue's allowance of agent turns, which outlives its runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import TypeVar

from msgspec.structs import replace

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BudgetSpent, NeedsPerson, NotNow, RetryLater
from pipeline_worker.model import Value
from pipeline_worker.store.records import DAY
from workers.context import Context

V = TypeVar("V", bound=Value)


class Counted(Value):
    """The run's turns count against its issue's quota. Other runs' are neither counted nor retried."""


class Quota(Value):
    """A lane's note."""

    used: int = 0
    granted: int = 0
    """By people, on top of the repository's setting."""
    retried: tuple[float, ...] = ()


class Hold(Value):
    """A park that wants more than a plain `continue`, or gives it a meaning of its own."""

    problem: str
    verb: str = "continue"
    argument: str = ""
    effect: str = "go on"
    """Completes "Comment … and I will"."""


def hold(context: Context, why: Hold) -> NeedsPerson:
    """Raise it."""
    context.root.record("hold", [why], context.now())
    return NeedsPerson(why.problem)


def people_to_call(context: Context) -> Sequence[str]:
    """When work on an issue waits."""
    named = [] if context.repository.problem else context.config.issues.notify
    return named or ([context.request.user.login] if context.request else [])


def this_visit(run: Run, kind: type[V]) -> list[V]:
    """The outputs since the run came to its step, which a park and its release do not end."""
    records = list(takewhile(lambda record: record.step == run.step, reversed(run.history)))
    outputs = (output for record in reversed(records) for output in record.outputs)
    return [output.read(kind) for output in outputs if output.type == kind.__name__]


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

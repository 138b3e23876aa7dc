"""Parks that say how they are lifted, and whom they call."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

from pipeline_worker.engine.run import Run
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from workers.context import Context

V = TypeVar("V", bound=Value)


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

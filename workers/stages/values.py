"""What the steps of a pipeline hand each other, beyond what pages read."""

from pipeline_worker.model import Value
from pipeline_worker.stages import Produced, StageRuling
from workers.context import Context
from workers.steps.checks import Checked
from workers.values import Draft


class Written(Value):
    """The work as an attempt left it. One goes with each `Produced`."""

    draft: Draft | None = None
    commands: tuple[str, ...] = ()
    """The agent's own checks, so far."""
    results: tuple[Checked, ...] = ()
    """Of the latest checks, in this stage or an earlier one."""


def approved_results(context: Context) -> list[Produced]:
    approved = {(ruling.stage, ruling.attempt) for ruling in context.all(StageRuling) if ruling.approved}
    return [one for one in context.all(Produced) if (one.stage, one.attempt) in approved]


def approved_writing(context: Context) -> Written:
    """That of the last approved attempt."""
    approved, pairs = approved_results(context), zip(context.all(Produced), context.all(Written), strict=True)
    kept = [written for produced, written in pairs if produced in approved]
    return kept[-1] if kept else Written()

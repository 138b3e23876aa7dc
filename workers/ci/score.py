"""What a CI run adds to the insights. A run's latest result is the one that counts, when it ends."""

from collections.abc import Sequence

from pipeline_worker.measures import FIX_WORKFLOW, FIXED, GREEN_SECONDS, UNFIXED, flake_of
from pipeline_worker.model import Value
from pipeline_worker.standing import Result
from pipeline_worker.store.tallies import Tally
from workers.ci.diagnosis import Failure, Red
from workers.context import Context
from workers.steps.push import Pushed


def attempted(context: Context) -> list[Value]:
    """From its first attempt on, a run counts against the fix rate unless it ends in a fix."""
    return [Result(UNFIXED)] if _is_scored(context) else []


def turned_green(context: Context, flakes: Sequence[Failure]) -> list[Value]:
    """`flakes` had failed on the commit that now passes."""
    run, counted = context.root, context.all(Tally)
    jobs = dict.fromkeys(Tally(flake_of(context.subject.repo, one.job.name)) for one in flakes)
    outputs: list[Value] = [tally for tally in jobs if tally not in counted]
    if _is_scored(context) and context.latest(Pushed):
        red = (r.at for r in run.history if any(output.type == Red.__name__ for output in r.outputs))
        outputs += [Result(FIXED), Tally(GREEN_SECONDS, context.now() - next(red, run.history[0].at))]
    elif _is_scored(context) and flakes and not context.latest(Result):
        outputs.append(Result("flaky"))
    return outputs


def _is_scored(context: Context) -> bool:
    """Workflows that include these steps have results of their own, and shadow mode can fix nothing."""
    return context.root.workflow.name == FIX_WORKFLOW and not context.repository.shadow

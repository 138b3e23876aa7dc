"""Finding runs in a lane."""

from pipeline_worker.engine.run import Run
from pipeline_worker.standing import Title
from pipeline_worker.store.lane import Lane, Subject, subject_of
from workers.local.values import Started
from workers.values import Head, Request


def active_runs(lane: Lane, subject: Subject) -> list[Run]:
    return [run for run in lane.runs if not run.ended and subject_of(run).key == subject.key]


def twins_of(lane: Lane, run: Run) -> list[Run]:
    """Older runs of the same workflow on the same change, ended or not."""
    older, key = lane.runs[: lane.runs.index(run)], subject_of(run).key
    return [r for r in older if r.workflow.name == run.workflow.name and subject_of(r).key == key]


def matters(run: Run) -> bool:
    """Whether it has begun, or somebody asked for it."""
    return any(run.outputs(kind.__name__) for kind in (Head, Request, Started))


def is_listed(run: Run) -> bool:
    """Whether lists of runs show it: not if it only answers a comment, or looks once and finds no work."""
    named = run.outputs(Title.__name__) or run.workflow.report
    wanted = run.outputs(Request.__name__) or run.workflow.long
    busy = run.step != run.workflow.steps[0].id or run.state in ("waiting", "parked")
    return bool(run.outputs(Started.__name__) or (matters(run) and named and (wanted or busy)))


def unstarted(run: Run) -> bool:
    return len(run.history) == 1

"""A failure on a branch is one incident with one fix, however many changes it turns red."""

from typing import Literal

from msgspec.structs import replace

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.distill import same_cause
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.store.lane import Lane, Subject
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import code
from workers.ci.diagnosis import Diagnosis
from workers.ci.receipt import receipt
from workers.context import Context
from workers.steps.push import NewBranch, Pushed
from workers.steps.report import standing
from workers.values import Attempts

KEPT = 20
RETRY_SECONDS = DAY
"""How long a cause stays settled after we failed at it, or a person closed our fix."""


class Incident(Value):
    causes: tuple[str, ...]
    seen_on: tuple[str, ...]
    """The latest commits of the branch that were found to have it."""
    branch: str
    at: float
    state: Literal["repairing", "proposed", "failed"] = "repairing"
    number: int | None = None


class Incidents(Value):
    all: tuple[Incident, ...] = ()


def incident_for(lane: Lane, causes: tuple[str, ...]) -> Incident | None:
    """The latest with these causes. Failures whose logs name no cause count as one."""
    known = (lane.note(Incidents) or Incidents()).all
    return next(
        (one for one in reversed(known) if one.causes == causes or same_cause(causes, one.causes)), None
    )


def fix_branch(subject: Subject, incident: Incident) -> Subject:
    return Subject(subject.repo, incident.branch, subject.repo.id)


def _update(context: Context, incident: Incident) -> None:
    others = [
        one for one in (context.lane.note(Incidents) or Incidents()).all if one.branch != incident.branch
    ]
    context.lane.keep(Incidents((*others[1 - KEPT :], incident)))


@action("open-incident", "new", "known")
async def open_incident(context: Context, arguments: Arguments) -> Done:
    diagnosis = context.need(Diagnosis)
    known = incident_for(context.lane, diagnosis.causes)
    if known and await _still_stands(context, known, diagnosis):
        _update(context, replace(known, seen_on=(*known.seen_on[1 - KEPT :], diagnosis.head)))
        return Done("known", note="This cause already has its incident.")
    name = f"pipeline-worker/fix-{context.head[:7]}-{context.root.id[:6]}"
    incident = Incident(diagnosis.causes, (diagnosis.head,), name, context.now())
    _update(context, incident)
    context.lane.forget(Attempts)
    return Done(
        "new",
        incident,
        NewBranch(name),
        note=f"Opened an incident for the failure on {context.subject.branch}.",
    )


async def _still_stands(context: Context, incident: Incident, diagnosis: Diagnosis) -> bool:
    recent = context.now() - incident.at < RETRY_SECONDS
    if incident.number is None:
        return recent
    state = (await context.forge.change(incident.number)).state
    if state == "merged":
        return diagnosis.head in incident.seen_on  # news of the old failure, arriving late
    return state == "open" or recent


@action("open-fix")
async def open_fix(context: Context, arguments: Arguments) -> Done:
    incident, pushed, target = context.need(Incident), context.need(Pushed), context.subject.branch
    description = paragraphs(
        f"CI fails on {code(target)} at {context.head[:7]}. This is my fix.", await receipt(context)
    )
    change = await context.writes.ensure_change(
        incident.branch, target, pushed.draft.message.splitlines()[0], description
    )
    _update(context, replace(incident, state="proposed", number=change.number))
    return Done(note=f"Opened {context.forge.dialect.sigil}{change.number} to fix {target}.")


@action("report-incident")
async def report_incident(context: Context, arguments: Arguments) -> Done:
    """A branch has no thread, so the news goes to the journal and to the changes that wait for it."""
    incident, run = context.latest(Incident), context.run
    if run.state in ("failed", "parked") and (text := await standing(context)):
        await context.services.journal.add(
            "progress", context.subject.repo, None, run.problem or text, run.id
        )
    if run.state == "parked":
        run.stop("Nobody can say `continue` on a branch.", context.now())
    if incident and run.state in ("failed", "stopped"):
        _update(context, replace(incident, state="failed"))
    if run.state == "done" or (incident and run.ended):
        await context.save()
        await context.services.lanes.wake_followers(context.subject)
    return Done()

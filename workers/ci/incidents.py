"""A failure on a branch is one incident with one fix, however many changes it turns red."""

from typing import Literal

from msgspec.structs import replace

from pipeline_worker.distill import same_cause
from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.model import Value
from pipeline_worker.store.lane import Lane, Subject
from pipeline_worker.store.records import DAY
from pipeline_worker.text.wording import paragraphs
from workers.ci import messages
from workers.ci.diagnosis import Diagnosis, examine
from workers.ci.receipt import receipt
from workers.ci.reproduce import reproducing_checks
from workers.ci.watch import read_ci, wait_on_ci
from workers.context import Context
from workers.steps.push import NewBranch, Pushed
from workers.steps.report import standing
from workers.values import Attempts

KEPT = 20
SEEN_KEPT = 200
RETRY_SECONDS = DAY
"""How long a cause stays settled after we failed at it, or a person closed our fix."""


class Incident(Value):
    causes: tuple[str, ...]
    seen_on: tuple[str, ...]
    """The latest commits of the branch that were found to have it."""
    branch: str
    at: float
    state: Literal["repairing", "proposed", "failed", "gone"] = "repairing"
    """`gone`: it was suspected of the branch, and did not show there."""
    number: int | None = None
    shadow: bool = False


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


@action("open-incident", "new", "known", slow=True)
async def open_incident(context: Context, arguments: Arguments) -> Done | Wait:
    """Records a branch's failure, unless that cause is in hand already."""
    diagnosis, branch = context.need(Diagnosis), context.subject.branch
    known = incident_for(context.lane, diagnosis.causes)
    direct = diagnosis.head == context.head and not diagnosis.borrowed
    if known and await _covers(context, known, diagnosis, direct=direct):
        _update(context, _also_seen_on(known, diagnosis.head))
        return Done("known", note="This cause already has its incident.")
    name = f"pipeline-worker/fix-{context.head[:7]}-{context.root.id[:6]}"
    incident = Incident(
        diagnosis.causes, (diagnosis.head,), name, context.now(), shadow=context.repository.shadow
    )
    if not direct:
        ci = await read_ci(context)
        in_ci = Diagnosis(context.head, await examine(context, ci.failures))
        if not same_cause(diagnosis.causes, in_ci.causes) and not await reproducing_checks(
            context, diagnosis
        ):
            if not ci.finished:
                return wait_on_ci(context)
            gone = known if known and known.state == "gone" else incident
            _update(context, replace(_also_seen_on(gone, diagnosis.head), state="gone", at=context.now()))
            return Done("known", note=f"The failure does not show on the latest {branch}.")
    _update(context, incident)
    context.lane.forget(Attempts)
    outputs = (incident, NewBranch(name), replace(diagnosis, head=context.head))
    return Done("new", *outputs, note=f"Opened an incident for the failure on {branch}.")


async def _covers(context: Context, incident: Incident, diagnosis: Diagnosis, *, direct: bool) -> bool:
    """`direct`: the evidence is the branch's own CI, on its head."""
    if direct and incident.state == "gone":
        return False
    if diagnosis.head != context.head and incident.state == "proposed":
        return True  # evidence from before the branch's last move does not show that the cause has returned
    return await still_stands(context, incident, diagnosis)


def _also_seen_on(incident: Incident, commit: str) -> Incident:
    if commit in incident.seen_on:
        return incident
    return replace(incident, seen_on=(*incident.seen_on[1 - SEEN_KEPT :], commit))


async def still_stands(context: Context, incident: Incident, diagnosis: Diagnosis) -> bool:
    """Whether this failure belongs to that incident, and is not its cause coming back."""
    if incident.shadow and not context.repository.shadow:
        return False
    recent = context.now() - incident.at < RETRY_SECONDS
    if incident.state == "gone":
        return recent and diagnosis.head in incident.seen_on
    if incident.number is None:
        return recent
    state = (await context.forge.change(incident.number)).state
    if state == "closed" and recent:
        return True
    return state == "open" or diagnosis.head in incident.seen_on


@action("open-fix")
async def open_fix(context: Context, arguments: Arguments) -> Done:
    """Opens the change for an incident's pushed fix."""
    incident, pushed, target = context.need(Incident), context.need(Pushed), context.subject.branch
    opening = messages.proposal(target, context.head, borrowed=context.need(Diagnosis).borrowed)
    description = paragraphs(opening, await receipt(context))
    change = await context.writes.ensure_change(
        incident.branch, target, pushed.draft.message.splitlines()[0], description
    )
    _update(context, replace(incident, state="proposed", number=change.number))
    return Done(note=f"Opened {context.forge.dialect.reference(change.number)} to fix {target}.")


@action("report-incident")
async def report_incident(context: Context, arguments: Arguments) -> Done:
    """A branch has no thread, so the news goes to the journal and to the changes that wait for it."""
    incident, run = context.latest(Incident), context.run
    if run.state in ("failed", "parked") and (text := await standing(context)):
        await context.services.journal.add("progress", context.subject, run.problem or text, run.id)
    if run.state == "parked":
        run.stop("Nobody can say `continue` on a branch.", context.now())
    if incident and run.state in ("failed", "stopped"):
        _update(context, replace(incident, state="failed"))
    if run.state == "done" or (incident and run.ended):
        await context.save()
        await context.services.lanes.wake_followers(context.subject)
    return Done()

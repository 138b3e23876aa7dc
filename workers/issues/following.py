"""A change in review. Its own lane does the work; this decides when, and has the result validated again."""

import asyncio

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.run import Run, new_run_id
from pipeline_worker.forge.markers import is_ours
from pipeline_worker.forge.writes import said_in
from pipeline_worker.model import Change, Comment, Value
from pipeline_worker.standing import Title, open_offer
from pipeline_worker.store.lane import Lane, Subject
from pipeline_worker.text.wording import counted
from workers.context import Context
from workers.conversation.fixes import MAX_REMEMBERED
from workers.conversation.tasks import DealtWith
from workers.issues import messages
from workers.issues.display import call_people, set_stage
from workers.issues.publishing import open_change_of, take_up
from workers.issues.reading import kept, next_look, waiting
from workers.issues.values import IssueChange, StageName
from workers.routing.commands import COURTESY, GREETING
from workers.runs import active_runs
from workers.steps.holds import Hold, hold
from workers.steps.quota import spend_turn
from workers.steps.threads import answer_key, our_keys, substance, trusted_part
from workers.values import Request, Stopped

STAGE_OF: dict[str, StageName] = {"fix": "fixing", "fix-ci": "fixing", "update": "resolving_conflict"}
WATCHING = ("watch", "linger", "follow")
"""The steps at which `fix-ci` only looks."""
HANDOVER_SECONDS = 3600
CI_START_SECONDS = 30
SOON_SECONDS = 2


class Errand(Value):
    """A run that we have started on the change."""

    run: str
    workflow: str
    at: float


class CiSeen(Value):
    head: str
    state: str
    at: float
    """When we first saw it so."""


class Tended(Value):
    """What we have had done to the change so far."""

    number: int
    comments: tuple[str, ...] = ()
    conflict_rounds: int = 0
    unsure_since: float = 0
    """Since when the forge has not known whether there are conflicts."""


@action("watch-change", "moved")
async def watch_change(context: Context, arguments: Arguments) -> Done | Wait:
    """Follows the change in review, until its branch moves or a person merges or closes."""
    published, repo, lanes = kept(context, IssueChange), context.subject.repo, context.services.lanes
    subject = Subject(repo, published.branch, repo.id, published.number)
    await lanes.follow(context.subject, subject)  # before reading, so as to miss nothing
    await lanes.follow(context.subject, Subject(repo, context.subject.branch, repo.id))
    lane = await lanes.peek(subject)
    change = await open_change_of(context, published)
    runs = [run for run in active_runs(lane, subject) if run.workflow.name in STAGE_OF]
    if stage := await _at_work(context, lane, runs):
        await set_stage(context, stage)
        return waiting(context, "Waiting for the result.")
    await _announce_parks(context, change, runs)
    if change.head != published.head:
        return await _wait_for_ci(context, published, change, runs) or take_up(context, published, change)
    stopped = lane.note(Stopped, subject)
    if (stopped and stopped.head == change.head) or any(run.workflow.name != "fix-ci" for run in runs):
        return await _rest(context, "Waiting for a maintainer's word there.")
    return await _tend(context, subject, lane, change)


async def _at_work(context: Context, lane: Lane, runs: list[Run]) -> StageName | None:
    for run in runs:
        if run.state != "parked" and not open_offer(run) and run.step not in WATCHING:
            return STAGE_OF[run.workflow.name]
    last = context.latest(Errand)
    if last is None or context.now() > last.at + HANDOVER_SECONDS or any(r.id == last.run for r in lane.runs):
        return None
    view = await context.services.runs.view(last.run)
    return STAGE_OF[last.workflow] if view is None or view.state == "running" else None


async def _wait_for_ci(
    context: Context, published: IssueChange, change: Change, runs: list[Run]
) -> Wait | None:
    """Red CI is for `fix-ci`. Validating at the same time would pay a second agent to mend the same fault."""
    ci, now = await context.forge.ci(change), context.now()
    seen = context.latest(CiSeen)
    news = (
        []
        if seen and (seen.head, seen.state) == (change.head, ci.state)
        else [CiSeen(change.head, ci.state, now)]
    )
    patience: float = 0
    if ci.state == "running":
        patience = 60 * context.config.ci.wait_minutes
    elif ci.state == "failed" and context.config.ci.fix != "off":
        patience = HANDOVER_SECONDS if any(run.state == "running" for run in runs) else SOON_SECONDS
    elif (
        ci.state == "none" and (await context.forge.ci(replace(change, head=published.head))).state != "none"
    ):
        patience = CI_START_SECONDS
    deadline = (now if news or seen is None else seen.at) + patience
    if now >= deadline:
        return None
    await set_stage(context, "validating")
    return Wait(min(deadline, next_look(context)), *news, note=f"Waiting for CI on {change.head[:7]} first.")


async def _announce_parks(context: Context, change: Change, runs: list[Run]) -> None:
    name = context.forge.dialect.reference(change.number)
    for run in (run for run in runs if run.state == "parked"):
        await call_people(
            context, f"park:{run.id}:{run.resumes}", messages.paused_on_change(name, run.problem)
        )


async def _rest(context: Context, why: str = "Waiting for a person.", until: float | None = None) -> Wait:
    await set_stage(context, "in_review")
    return Wait(min(until or next_look(context), next_look(context)), note=why)


async def _tend(context: Context, subject: Subject, lane: Lane, change: Change) -> Wait:
    noted, now = context.note(Tended), context.now()
    tended = noted if noted and noted.number == change.number else Tended(change.number)
    tended = replace(tended, unsure_since=(tended.unsure_since or now) if change.conflicts is None else 0)
    context.keep(tended)
    if change.conflicts:
        return await _resolve(context, subject, change, tended)
    # No event says when the forge has worked out whether there are conflicts.
    again = now + max(SOON_SECONDS, now - tended.unsure_since) if tended.unsure_since else next_look(context)
    feedback = await _feedback(context, subject, lane, tended)
    if not feedback:
        return await _rest(context, until=again)
    first, minutes = min(feedback, key=lambda one: one.created_at), context.config.issues.feedback_minutes
    if now < (due := first.created_at.timestamp() + 60 * minutes):
        return await _rest(
            context, f"Gathering feedback for {minutes:g} minutes before I act.", min(due, again)
        )
    spend_turn(context)
    request = Request(f"feedback-{_name(first)}", "fix", first.author)
    wait = await _hand_over(context, subject, change, "fix", request)
    context.keep(replace(tended, comments=(*tended.comments, *map(_name, feedback))[-MAX_REMEMBERED:]))
    return wait


async def _resolve(context: Context, subject: Subject, change: Change, tended: Tended) -> Wait:
    most, name = context.config.issues.conflict_rounds, context.forge.dialect.reference(change.number)
    if tended.conflict_rounds >= most:
        context.keep(replace(tended, conflict_rounds=0))  # for whoever continues
        problem = f"{name} has conflicts, and has had its {counted(most, 'round')} of resolving them."
        raise hold(context, Hold(problem, effect="go on, with the rounds renewed"))
    spend_turn(context)
    wait = await _hand_over(context, subject, change, "update")
    context.keep(replace(tended, conflict_rounds=tended.conflict_rounds + 1))
    return wait


async def _hand_over(
    context: Context, subject: Subject, change: Change, workflow: str, *inputs: Value
) -> Wait:
    await set_stage(context, STAGE_OF[workflow])
    errand = Errand(new_run_id(), workflow, context.now())
    await context.start(workflow, subject, Title(change.title), *inputs, run=errand.run)
    return Wait(next_look(context), errand, note=f"Started `{workflow}` there.")


def _name(comment: Comment) -> str:
    return f"{comment.ref.place}-{comment.ref.id}"


async def _feedback(context: Context, subject: Subject, lane: Lane, tended: Tended) -> list[Comment]:
    """The comments that `fix` would act on and that we have not handed to it, less mere thanks and praise."""
    us, threads = (await context.forge.identity()).user, await context.forge.threads(tended.number)
    answered = our_keys(threads, us)
    answered.update((lane.note(DealtWith, subject) or DealtWith()).keys)
    unresolved = (substance(thread, us) for thread in threads if not thread.resolved)
    trusted = await asyncio.gather(*(trusted_part(context, thread, us) for thread in unresolved))
    return [
        comment
        for comment in said_in(one for one in trusted if one.comments and answer_key(one, us) not in answered)
        if not is_ours(comment, us)
        and _name(comment) not in tended.comments
        and not (GREETING.fullmatch(comment.body[:1000]) or COURTESY.fullmatch(comment.body[:1000]))
    ]

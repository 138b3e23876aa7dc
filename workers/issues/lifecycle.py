"""The beginning and the end of work on an issue, and the stages between."""

from msgspec.structs import replace
from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import Moot
from pipeline_worker.model import Change, Value
from pipeline_worker.standing import Result
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.issues import messages
from workers.issues.display import TALK, enter, hold_of, set_stage, show_status
from workers.issues.reading import current_issue, number_of, tell_relatives, was_stopped
from workers.issues.values import (
    WORKFLOWS,
    AgreedPlan,
    Branches,
    IssueChange,
    IssueText,
    Origin,
    SplitInto,
    Stage,
    StageName,
    TakenOver,
)
from workers.runs import active_runs
from workers.steps.quota import Counted
from workers.steps.report import tell_in_reply
from workers.values import Head, Request


class Reworded(Value):
    """The run's text or instructions differ from those of the run before it."""


def plan_path(context: Context) -> str:
    return f"plans/issue-{number_of(context)}.md"


def free_branch(context: Context, kind: str) -> str:
    stem, used = f"pipeline-worker/{kind}-{number_of(context)}", (context.note(Branches) or Branches()).used
    earlier = sum(name == stem or name.startswith(f"{stem}-") for name in used)
    return f"{stem}-{earlier + 1}" if earlier else stem


def _others(context: Context) -> list[Run]:
    runs = active_runs(context.lane, context.subject)
    return [run for run in runs if run is not context.run and run.workflow.name in WORKFLOWS]


@action("take-issue", "ours", "taken")
async def take_issue(context: Context, arguments: Arguments) -> Done:
    """Takes over from any other run on the issue, unless that is doing the same already."""
    brief, earlier, name = context.need(IssueText), context.note(IssueText), context.run.workflow.name
    same = not brief.wish.adds_to(earlier.wish if earlier else None)
    begun = [run for run in _others(context) if run.step != context.run.step]  # past this first step
    twin = next((run for run in begun if run.workflow.name == name), None)
    if same and twin and not await _waits_for_parent(context, twin):
        if not _is_repeat(twin, context):
            await _answer(context, messages.already_at_work(hold_of(twin)))
        return Done("taken", TakenOver(), note="That is in hand already.")
    if name != "implement" and any(run.workflow.name == "implement" for run in begun):
        await tell_in_reply(context, messages.BUSY)
        return Done("taken", TakenOver(), note="An implementation is under way.")
    for run in begun:
        run.record("taken over", [TakenOver()], context.now())
        run.stop("A newer request took over.", context.now())
    context.keep(brief)
    return Done("ours", Counted()) if same else Done("ours", Counted(), Reworded())


async def _waits_for_parent(context: Context, run: Run) -> bool:
    origin = run.latest(Origin)
    return origin is not None and await was_stopped(context, origin.parent)


def _is_repeat(twin: Run, context: Context) -> bool:
    """A forge with two hooks delivers one comment twice."""
    first = twin.latest(Request)
    return first is not None and context.request is not None and first.id == context.request.id


async def _answer(context: Context, text: str) -> None:
    """A label is owed no answer."""
    if context.request and context.request.comment:
        await tell_in_reply(context, text)


@action("find-place", "new", "child", "split", "published", "unvalidated", "amended")
async def find_place(context: Context, arguments: Arguments) -> Done:
    """Goes on from whatever an earlier run has left on the forge."""
    return Done(await _where_to_begin(context, same=not context.latest(Reworded)))


async def _where_to_begin(context: Context, *, same: bool) -> str:
    if origin := context.latest(Origin):
        context.keep(origin)
    if published := context.note(IssueChange):
        change = await context.forge.change(published.number)
        if published.plan and change.state != "closed":
            await _reread_plan(context, change)
        if not published.plan and change.state == "open":
            # The run before may have had the same words, and been stopped before it pushed.
            if not context.need(IssueText).wish.adds_to(published.built):
                return "published" if published.validated else "unvalidated"
            context.keep(replace(published, documented=False))
            return "amended"
        retire(context, published)
    if (family := context.note(SplitInto)) and not family.ended:
        if not same:
            await _answer(context, messages.already_split(family))
        await tell_relatives(context)  # which a `stop` here has held
        return "split"
    context.forget(SplitInto)
    return "child" if context.note(Origin) else "new"


async def _reread_plan(context: Context, change: Change) -> None:
    """People may have amended it. Only writers can push to its branch."""
    clone = await context.code.clone()
    await clone.fetch(change.head)
    if text := await clone.read(change.head, plan_path(context)):
        context.keep(AgreedPlan(text.decode("utf-8-sig", "replace")))


def retire(context: Context, published: IssueChange) -> None:
    context.keep(Branches((*(context.note(Branches) or Branches()).used, published.branch)))
    context.forget(IssueChange)


async def starting_point(context: Context) -> Head:
    """Work may have waited for days, so it sets out from where things are now."""
    published = context.note(IssueChange)
    if context.draft:
        return Head(context.head)
    building = published and not published.plan and context.run.workflow.name == "implement"
    name = published.branch if published and building else context.subject.branch
    if (branch := await context.forge.branch(name)) is None:
        raise Moot(f"There is no branch {code(name)} to work from. Push it, or mend `issues.base_branch`.")
    if published and building:
        context.keep(replace(published, head=branch.head, validated=False))
    return Head(branch.head)


class StageArguments(Arguments):
    stage: StageName = Field(description="The stage to show.")


@action("enter-stage")
async def enter_stage(context: Context, arguments: StageArguments) -> Done:
    """Shows a stage in the issue's label and status comment."""
    changed = await enter(context, arguments.stage)
    return Done(note=f"Stage: {arguments.stage}." * changed)


@action("begin-stage", slow=True)
async def begin_stage(context: Context, arguments: StageArguments) -> Done:
    """As `enter-stage`, but it waits for the issue's turn first, and takes up the latest code."""
    head = await starting_point(context)
    changed = await enter(context, arguments.stage)
    return Done("done", head, note=f"Stage: {arguments.stage}." * changed)


@action("conclude-issue")
async def conclude_issue(context: Context, arguments: Arguments) -> Done:
    """Ends the issue's runs, whether they wait or are parked, if a person has merged or closed."""
    stage, published, issue = context.note(Stage), context.note(IssueChange), await current_issue(context)
    change = await context.forge.change(published.number) if published else None
    if issue.state == "open" and (change is None or change.state == "open"):
        return Done()
    merged = change is not None and change.state == "merged"
    talked = stage is not None and stage.name in TALK and change is None
    ending: StageName = "done" if merged or talked or (stage and stage.name == "done") else "rejected"
    plan = published is not None and published.plan
    unconcluded = not stage.final if stage else published or context.note(Origin)
    # People may close the issue first, and merge afterwards.
    if unconcluded or (merged and stage and stage.name == "rejected"):
        if merged and not plan and issue.state == "open":
            await context.forge.close_issue(issue.number)  # the forge does so only for the default branch
        if plan and change and change.state == "closed":
            context.forget(AgreedPlan)
        await set_stage(context, ending)
        if not talked:
            await show_status(context, messages.ending(change, plan, context.forge.dialect))
    for run in _others(context):
        run.record(ending, [TakenOver(), Result(ending)], context.now())
        run.rest("done", context.now())
    await tell_relatives(context)
    return Done(note=f"Stage: {ending}.")

"""Shows where an issue stands: a label, one status comment, and a new comment when we need somebody."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.engine.run import Run
from pipeline_worker.events import wording
from pipeline_worker.model import Value, has_label
from pipeline_worker.standing import open_offer
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.issues import messages
from workers.issues.reading import current_issue, number_of, tell_relatives
from workers.issues.values import IssueChange, IssueText, SplitInto, Stage, StageName, TakenOver, label_of
from workers.steps.holds import Hold, people_to_call
from workers.steps.report import footer, standing, tell_in_comment, tell_in_status_comment
from workers.values import Hushed

TALK = ("question", "discussion")


class Footer(Value):
    """The cost of the work, kept for the run that only concludes it."""

    text: str


async def set_stage(context: Context, name: StageName | None) -> None:
    """Only a label that we added is taken off: `question` may be the project's own."""
    old = context.note(Stage)
    if (old and old.name) == name:
        return
    label, ours = label_of(name) if name else "", old.label if old else ""
    theirs = name in TALK and has_label((await current_issue(context)).labels, label)
    added = "" if theirs else label
    await context.forge.relabel(
        number_of(context), add=[added] * bool(added), remove=[ours] * bool(ours), issue=True
    )
    if name:
        context.keep(Stage(name, added))
    else:
        context.forget(Stage)


async def enter(context: Context, name: StageName) -> bool:
    """Whether that is a change of stage."""
    old = context.note(Stage)
    await set_stage(context, name)
    await show_status(context)
    return old is None or old.name != name


async def show_status(context: Context, detail: str = "") -> None:
    stage, published = context.note(Stage), context.note(IssueChange)
    if stage and stage.name in TALK and not detail:
        return
    if context.run.workflow.long and stage:
        context.keep(Footer(await footer(context)))
    issue, spent = await current_issue(context), context.note(Footer)
    brief, dialect = context.note(IssueText), context.forge.dialect
    edited = brief and brief.wording != wording(issue.title, issue.description) and stage and not stage.final
    text = paragraphs(
        messages.headline(stage.name, published, dialect) if stage else "",
        detail,
        messages.family(context.note(SplitInto)),
        messages.EDITED_SINCE if edited else "",
        spent.text if spent else "",
    )
    await tell_in_status_comment(context, text)


async def call_people(context: Context, key: str, text: str) -> None:
    await tell_in_comment(context, key, text, people_to_call(context))


def hold_of(run: Run) -> Hold | None:
    """What a parked run waits for."""
    if run.state != "parked":
        return None
    latest = run.latest(Hold)
    return latest if latest and latest.problem == run.problem else Hold(run.problem)


async def announce_park(context: Context, hold: Hold) -> None:
    """In a comment of its own, since an edit notifies nobody."""
    run = context.run
    parks = [record for record in run.history if record.outcome == "parked"]
    refused = hold.verb != "continue" and [one.note for one in parks[-2:]] == [hold.problem] * 2
    text = paragraphs("`continue` does not lift this." * refused, messages.parked(hold))
    await call_people(context, f"park:{run.id}:{len(parks)}", text)


@action("report-issue")
async def report_issue(context: Context, arguments: Arguments) -> Done:
    """Keeps the status comment up to date, and calls people when the run needs them."""
    run, stage = context.run, context.note(Stage)
    talking = run.workflow.name in TALK and not context.note(IssueChange)
    if context.latest(TakenOver):
        return Done()
    if hold := hold_of(run):
        await announce_park(context, hold)
        detail = "" if talking else messages.parked(hold)
    elif run.state == "stopped":
        if stage and not stage.final:
            await set_stage(context, None)
        await tell_relatives(context)
        detail = "" if talking and context.latest(Hushed) else messages.stopped(prose(run.problem), talking)
    elif run.state == "failed":
        await set_stage(context, None)
        await call_people(
            context, f"failed:{run.id}", paragraphs(await standing(context), messages.again(talking))
        )
        detail = "" if talking else messages.stopped("My comment below says why.", talking)
    elif (offer := open_offer(run)) and offer.verb == "allow":
        await call_people(context, f"offer:{offer.digest[:16]}", await standing(context))
        detail = messages.GUARDED
    elif run.ended or talking or (run.step == "take" and not (context.request and context.request.comment)):
        return Done()
    else:
        last = next((record for record in reversed(run.history) if record.note), None)
        detail = last.note if last and last.outcome == "waiting" else ""
    if detail or not talking:
        await show_status(context, detail)
    return Done()

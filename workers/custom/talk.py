"""The actions that speak to people: `gate`, `comment`, and the report on a run of a user's file."""

from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.run import Record
from pipeline_worker.engine.workflow import Step
from pipeline_worker.model import Value
from pipeline_worker.standing import Consent, Status
from pipeline_worker.text.markdown import code, details, fenced, prose
from pipeline_worker.text.wording import cut_middle, paragraphs
from workers.context import Context
from workers.custom.edits import title_of
from workers.custom.outputs import MAX_CHARS, PASSED, endings, for_people, last_output, say
from workers.custom.templates import Template, render
from workers.custom.values import REPORT
from workers.local.values import is_local
from workers.steps.agent import TurnTaken
from workers.steps.gate import ask
from workers.steps.masking import patch_for_show
from workers.steps.patches import patch_block
from workers.steps.push import Pushed
from workers.steps.report import MAX_TEXT_CHARS, Told, footer, standing, tell_in_comment

MAX_OUTPUT_SHOWN = 8000


class Commented(Value):
    pass


class GateArguments(Arguments):
    title: Template = Field("", description="What is being decided. The step's name if left out.")
    text: Template = Field("", description="What to show. The last step's output if left out.")


class CommentArguments(Arguments):
    text: Template = Field("", description="Markdown. The last step's output if left out.")


@action("gate", "approved", failing=("denied",))
async def gate(context: Context, arguments: GateArguments) -> Done | Wait:
    """Shows any unpushed work, and waits for `approve` or `deny REASON`. The reason is its output."""
    title = " ".join((await render(context, arguments.title) or title_of(context)).split())[:200]
    heading = f"**{code(context.root.workflow.name)} waits for your decision:** {prose(title)}"
    text = paragraphs(heading, prose(await _text(context, arguments.text), 2 * MAX_CHARS))
    patch = await context.services.records.blob(context.draft.patch) if context.draft else b""
    decision = ask(context, title, text, await patch_for_show(context, patch))
    if isinstance(decision, Wait):
        return decision
    outcome = "denied" if decision.denied else "approved"
    status = Status(f"{code(decision.login)} {outcome} “{prose(title)}”.")
    return Done(outcome, status, await say(context, decision.reason))


@action("comment")
async def comment(context: Context, arguments: CommentArguments) -> Done:
    """Posts a comment on the change or issue. With neither, its text is only the step's output."""
    run, text = context.run, await _text(context, arguments.text)
    if text.strip() and context.subject.thread:
        root = context.root
        counts = (root.restarts, root.resumes, root.visits.get(root.step, 0), run.visits.get(run.step, 0))
        visit = ".".join(map(str, counts))
        await context.writes.ensure_comment(
            context.subject.thread,
            f"comment:{run.id}:{run.step}:{visit}",
            prose(text, MAX_TEXT_CHARS),
            issue=bool(context.subject.issue),
        )
    return Done("done", Commented(), await say(context, text))


async def _text(context: Context, template: str) -> str:
    return await render(context, template) if template else await last_output(context)


@action(REPORT)
async def report_workflow(context: Context, arguments: Arguments) -> Done:
    """Says where the run stands. Each decision or `continue` starts a new comment, which people hear of."""
    run, status = context.run, context.latest(Status)
    if run.state == "parked" and not (context.subject.thread or context.subject.apart):
        run.stop(f"{run.problem} Nobody can say `continue` on a branch.", context.now())
    if is_local(context) or not context.subject.thread or (run.state == "waiting" and status is None):
        return Done()
    if run.state in ("done", "failed"):
        text = await _ending(context)
    else:
        text = await standing(context)
        if text and run.state != "waiting":
            text = text.replace("**", f"**{code(run.workflow.name)}: ", 1)
    await tell_in_comment(context, f"workflow:{run.id}:{len(run.all(Consent))}.{run.resumes}", text)
    return Done()


async def _ending(context: Context) -> str:
    run, pushed, draft = context.run, context.latest(Pushed), context.draft
    unpushed = draft if draft and not (pushed and pushed.draft == draft) else None
    step, record = next(endings(run))
    expected = context.latest(Told) or (context.request and not context.latest(Commented))
    if run.state == "done" and not (expected or pushed or unpushed):
        return ""
    name = code(run.workflow.name)
    headline = f"**{name} has finished.**"
    if run.state == "failed":
        headline = f"**{name} has failed** at {code(step.id)}. {prose(run.problem)}".strip()
    parts = [headline, await _last_words(context, step, record)]
    if pushed and pushed.commit[:7] not in parts[-1]:
        parts.append(f"I pushed {pushed.commit[:7]}.")
    if pushed:
        parts.append(pushed.worth_a_look)
    if unpushed and step.uses not in ("push", "open-change"):
        patch = patch_block(await context.services.records.blob(unpushed.patch))
        parts.append(f"Its steps changed files, and I have not pushed that.\n\n{patch}")
    return paragraphs(*parts, await footer(context) if context.latest(TurnTaken) else "")


async def _last_words(context: Context, step: Step, record: Record) -> str:
    text = cut_middle(await for_people(context.services.records, record), MAX_OUTPUT_SHOWN)
    match step.uses:
        case "comment":
            return ""
        case "shell":
            block = text and fenced(text)
            return (
                block and details(f"What `{step.id}` printed", block) if record.outcome in PASSED else block
            )
        case "agent":
            return prose(text, 2 * MAX_OUTPUT_SHOWN)
        case "gate":
            return paragraphs(context.need(Status).text, prose(text))
    told = any(output.type == Status.__name__ for output in record.outputs)
    return await standing(context) if told else prose(text)

"""Questions and discussions: turns that change no code, and the plan that a discussion ends in."""

import re

from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import has_label
from pipeline_worker.standing import Consent, Result, Status
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.conversation.questions import MAX_ANSWER_CHARS, Reply, record_section
from workers.issues import messages
from workers.issues.decomposing import said_key
from workers.issues.display import call_people, set_stage
from workers.issues.lifecycle import free_branch, plan_path, retire
from workers.issues.reading import current_issue, material, number_of, unheard, waiting
from workers.issues.values import CONCLUDE, AgreedPlan, IssueChange, IssueText, Spoken
from workers.steps.agent import take_turn
from workers.steps.drafts import make_draft
from workers.steps.gate import ask
from workers.steps.propose import Opened, Proposal
from workers.steps.report import tell_in_comment
from workers.steps.sections import prompt_file

YES = r"(?:i )?confirm(?:ed)?|approved?|agreed|lgtm|go ahead|(?:looks|sounds) good(?: to me)?|write the plan"
FILLER = r"yes|ok(?:ay)?|please|and|the|this|that|design|thanks"
CONFIRMATION = re.compile(
    rf"\s*(?:(?:{FILLER})\b[\s,.!]*)*(?:{YES})\b(?:[\s,.!]*(?:{YES}|{FILLER})\b)*[\s.!]*", re.I
)


class Contribution(BaseModel):
    answer: str = Field("", description="What you say next in the discussion, in Markdown.")
    confirmed: bool = Field(False, description="Whether a maintainer's latest reply confirms one design.")


class PlanAnswer(BaseModel):
    plan: str = Field("", description="The whole plan in Markdown, only if you could not write the file.")


def _spoken(words: str) -> str:
    if not words.strip():
        raise NeedsPerson("The agent gave no answer.")
    return prose(words, MAX_ANSWER_CHARS)


@action("answer-issue", slow=True)
async def answer_issue(context: Context, arguments: Arguments) -> Done:
    """Has an agent answer from the code and the conversation, changing nothing."""
    (text, heard), request = await material(context), context.request
    asked = request and request.verb == "ask" and f"## The maintainer's question\n\n{request.text}"
    prompt = paragraphs(text, await record_section(context), asked or "")
    instructions = prompt_file("workers.issues", "answer")
    result = await take_turn(context, "decompose", "read", Reply, instructions=instructions, prompt=prompt)
    words = _spoken(result.answer.answer if result.answer else result.text)
    return Done("done", heard, Spoken(words), Status(words), note="Answered a question.")


async def _label_is_off(context: Context) -> bool:
    label = getattr(context.config.issues.labels, context.run.workflow.name)
    if has_label((await current_issue(context)).labels, label):
        return False
    await set_stage(context, None)
    return True


@action("await-follow-up", "asked", "over")
async def await_follow_up(context: Context, arguments: Arguments) -> Done | Wait:
    """Posts the answer, and waits for another question."""
    await tell_in_comment(context, said_key(context), context.need(Spoken).text)
    if await _label_is_off(context):
        return Done("over", Result("answered"), note="The label was taken off.")
    return Done("asked") if await unheard(context) else waiting(context, "Waiting for any follow-up.")


@action("discuss-issue", "said", "confirmed", slow=True)
async def discuss_issue(context: Context, arguments: Arguments) -> Done:
    """Has an agent offer options, or answer the latest replies."""
    text, heard = await material(context)
    instructions = prompt_file("workers.issues", "discuss")
    result = await take_turn(
        context, "decompose", "read", Contribution, instructions=instructions, prompt=text
    )
    answer = result.answer or Contribution(answer=result.text)
    # Nobody can have confirmed a design before we have shown one.
    if answer.confirmed and context.latest(Spoken):
        return Done("confirmed", heard, note="A maintainer's reply confirms the design.")
    return Done("said", heard, Spoken(_spoken(answer.answer)), note="Added to the discussion.")


@action("await-confirmation", "replied", "confirmed", "over")
async def await_confirmation(context: Context, arguments: Arguments) -> Done | Wait:
    """Posts the agent's contribution, and waits for a reply or for `approve`."""
    if await _label_is_off(context):
        return Done("over", note="The label was taken off.")
    replies, text = await unheard(context), paragraphs(context.need(Spoken).text, messages.HOW_TO_CONFIRM)
    shown = context.latest(Status)
    if replies and shown and shown.text == text:
        plainly = len(replies) == 1 and CONFIRMATION.fullmatch(replies[0].body[:200])
        return Done("confirmed" if plainly else "replied", Status(""))
    decision = ask(context, "the design", text)
    if isinstance(decision, Consent):
        return Done("replied" if decision.denied else "confirmed")
    if decision.outputs:  # on record before the comment, which is what puts the offer on show
        context.run.record("offered", decision.outputs, context.now())
    await call_people(context, said_key(context), text)
    return Done("replied", Status("")) if replies else Wait(decision.until, note="Waiting for a reply.")


@action("write-plan", slow=True)
async def write_plan(context: Context, arguments: Arguments) -> Done:
    """Has an agent write the agreed design, in a commit that holds only that file."""
    (text, _), path, number = await material(context), plan_path(context), number_of(context)
    instructions, prompt = prompt_file("workers.issues", "plan"), f"{text}\n\n## The file to write\n\n{path}"
    result = await take_turn(
        context, "decompose", "edit", PlanAnswer, instructions=instructions, prompt=prompt
    )
    clone, left = await context.code.clone(), await (await context.code.checkout()).snapshot()
    written = await clone.read(left, path)
    if not written or written == await clone.read(context.head, path):
        words = result.answer.plan if result.answer else result.text
        written = f"{words.strip()}\n".encode(errors="replace")
    if not written.strip():
        raise NeedsPerson("The agent wrote no plan.")
    tree = await clone.with_file(context.head, path, written)
    draft = await make_draft(context, tree, f"Add a plan for #{number}", on_top=True)
    if published := context.note(IssueChange):
        retire(context, published)
    description = (
        f"The design that was agreed in #{number}, and no code. Merge it to keep it, close it to reject it, "
        "or comment `@pipeline-worker implement` to have it built."
    )
    proposal = Proposal(free_branch(context, "plan"), f"Plan: {context.need(IssueText).title}", description)
    return Done(
        "done", draft, proposal, AgreedPlan(written.decode("utf-8-sig", "replace")), note=f"Wrote {path}."
    )


@action("await-plan")
async def await_plan(context: Context, arguments: Arguments) -> Wait:
    """Waits until a person merges or closes the plan, or sends it on."""
    opened = context.need(Opened)
    if context.note(IssueChange) is None:
        context.keep(IssueChange(opened.number, opened.branch, opened.commit, plan=True))
        context.keep(context.need(AgreedPlan))
    elif (await context.forge.change(opened.number)).state != "open":
        await context.start(CONCLUDE, context.subject)
    return waiting(context, messages.plan_waits(context.forge.dialect.reference(opened.number)))

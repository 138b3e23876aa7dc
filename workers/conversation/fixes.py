"""The agent's turn at review comments, and the answers that it has earned."""

import asyncio
from typing import Literal

from pydantic import BaseModel, Field

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Thread, Value
from pipeline_worker.text.markdown import code, prose
from workers.context import Context
from workers.conversation.tasks import Tasks
from workers.steps.agent import (
    describe_change,
    diff_section,
    instructions_section,
    prompt_file,
    section,
    take_turn,
)
from workers.steps.checks import Verdict, project_checks
from workers.steps.drafts import draft_from_checkout
from workers.steps.guard import objection_to_draft
from workers.steps.push import Pushed
from workers.steps.report import listed
from workers.steps.threads import answer_key, is_ours, thread_holding, thread_section
from workers.values import Draft, Status

ThreadVerdict = Literal["fixed", "declined", "no-action"]


class ThreadAnswer(BaseModel):
    thread: int = Field(description="The thread's number.")
    verdict: ThreadVerdict
    reply: str = Field(description="One or two sentences: what you changed, or why not.")
    files: list[str] = Field([], description="The files that you changed for this thread.")


class Fixes(BaseModel):
    summary: str = Field(
        "", description="A commit subject for all your edits: imperative, under 60 characters, no prefix."
    )
    explanation: str = Field(
        "", description="If the maintainer gave instructions: what you did about them, or why not."
    )
    threads: list[ThreadAnswer] = []


class Judged(Value):
    index: int
    verdict: ThreadVerdict
    reply: str


class Addressed(Value):
    explanation: str
    threads: tuple[Judged, ...]


@action("address-threads", "changed", "unchanged", slow=True)
async def address_threads(context: Context, arguments: Arguments) -> Done:
    threads, us = context.need(Tasks).threads, (await context.forge.identity()).user
    prompt = paragraphs(
        instructions_section(context),
        *(thread_section(f"Thread {number}", thread, us) for number, thread in enumerate(threads, 1)),
        describe_change(context),
        await diff_section(context),
        section("The project's checks", "\n".join(check.command for check in await project_checks(context))),
        objection_to_draft(context),
    )
    instructions = prompt_file("workers.conversation", "fix")
    result = await take_turn(context, "fix", "full", Fixes, instructions=instructions, prompt=prompt)
    answer = result.answer or Fixes(explanation=result.text[-1500:])
    where = f"{context.forge.dialect.sigil}{context.change.number}"
    draft = await draft_from_checkout(
        context, answer.summary or f"address review comments on {where}", answer.explanation
    )
    given = {one.thread - 1: one for one in answer.threads if 1 <= one.thread <= len(threads)}
    judged = tuple(
        Judged(index, one.verdict, one.reply)
        for index, one in given.items()
        if one.verdict != "fixed" or _backs_the_claim(draft, one, threads[index])
    )
    outputs = draft, Addressed(answer.explanation, judged)
    if not draft.commit:
        return Done("unchanged", *outputs, note="The agent changed nothing.")
    return Done("changed", *outputs, note=f"The agent changed {', '.join(draft.files[:10])}: {draft.summary}")


def _backs_the_claim(draft: Draft, answer: ThreadAnswer, thread: Thread) -> bool:
    claimed = {path.removeprefix("./") for path in answer.files} or (
        {thread.path} if thread.path else set(draft.files)
    )
    return bool(claimed & set(draft.files))


@action("answer-threads")
async def answer_threads(context: Context, arguments: Arguments) -> Done:
    tasks, addressed, pushed = context.need(Tasks), context.need(Addressed), context.latest(Pushed)
    us, now = (await context.forge.identity()).user, await context.forge.threads(context.change.number)

    async def answer(judged: Judged) -> None:
        task = tasks.threads[judged.index]
        thread = thread_holding(now, task.comments[0].ref) if task.comments else None
        if thread and not tasks.in_thread and judged.verdict != "no-action":
            await context.writes.ensure_reply(thread, now, answer_key(task, us), _reply(judged, pushed))
        if thread and judged.verdict == "fixed" and is_ours(thread.comments[0], us) and not thread.resolved:
            await context.forge.resolve(thread)

    await asyncio.gather(*map(answer, addressed.threads))
    if tasks.in_thread and addressed.threads and (addressed.threads[0].verdict == "fixed" or not pushed):
        text = _reply(addressed.threads[0], pushed)
    else:
        text = _summary(tasks, addressed, pushed)
    return Done(
        "done",
        Status(paragraphs(text, _caveats(context, pushed), tasks.left_out)),
        note="Answered the threads.",
    )


def _reply(judged: Judged, pushed: Pushed | None) -> str:
    reason = prose(judged.reply, 1500)
    if judged.verdict == "fixed" and pushed:
        return f"Fixed in {pushed.commit[:7]}: {reason}"
    return f"This is not recommended because: {reason}" if judged.verdict == "declined" else reason


def _summary(tasks: Tasks, addressed: Addressed, pushed: Pushed | None) -> str:
    verdicts = [judged.verdict for judged in addressed.threads]
    counts = {
        "fixed": verdicts.count("fixed"),
        "declined": verdicts.count("declined"),
        "needed nothing": verdicts.count("no-action"),
        "left open, as no edit of mine answers them": sum(bool(t.comments) for t in tasks.threads)
        - len(verdicts),
    }
    tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    if pushed is None:
        # Without a commit, an explanation may be a claim that nothing backs.
        headline, explanation = (
            "**I changed nothing.**",
            addressed.explanation and f"The agent said: {addressed.explanation}",
        )
    else:
        headline, explanation = (
            f"**Pushed {pushed.commit[:7]}**, changing {listed(pushed.draft.files)}.",
            addressed.explanation,
        )
    return paragraphs(headline + f" Threads: {tally}." * bool(tally), prose(explanation, 1500))


def _caveats(context: Context, pushed: Pushed | None) -> str:
    verdict = context.latest(Verdict)
    if pushed is None or verdict is None:
        return ""
    unrun = [
        f"{code(one.command)} was not run: {one.reason.rstrip('.')}."
        for one in verdict.results
        if one.state == "not run"
    ]
    return paragraphs(" ".join(unrun), pushed.called_out and f"**Worth a look:**\n\n{pushed.called_out}")

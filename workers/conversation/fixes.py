"""The agent's turn at review comments, and the answers that it has earned."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import Refused
from pipeline_worker.forge.api import settle
from pipeline_worker.measures import FINDINGS_FIXED
from pipeline_worker.model import Thread, User, Value
from pipeline_worker.standing import Status
from pipeline_worker.store.tallies import Tally
from pipeline_worker.text.markdown import code, listed, prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.conversation.tasks import DealtWith, Tasks
from workers.steps.agent import take_turn
from workers.steps.checks import Verdict, project_checks
from workers.steps.drafts import draft_from_checkout
from workers.steps.guard import objection_to_draft
from workers.steps.push import Pushed
from workers.steps.sections import describe_change, diff_section, instructions_section, prompt_file, section
from workers.steps.threads import answer_key, in_answer_to, is_finding, thread_holding, thread_section
from workers.values import Draft

ThreadVerdict = Literal["fixed", "declined", "no-action"]
MAX_REMEMBERED = 1000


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
    verdict: ThreadVerdict | Literal["edited"]
    """`edited` if the thread's file was changed by an agent that gives no verdicts, such as a script."""
    reply: str = ""


class Addressed(Value):
    explanation: str
    threads: tuple[Judged, ...]


@action("address-threads", "changed", "unchanged", slow=True)
async def address_threads(context: Context, arguments: Arguments) -> Done:
    """Has an agent do what the collected threads ask for."""
    tasks, us = context.need(Tasks), (await context.forge.identity()).user
    prompt = paragraphs(
        section("What the maintainer wrote before the command", tasks.preamble),
        instructions_section(context),
        *(thread_section(f"Thread {number}", thread, us) for number, thread in enumerate(tasks.threads, 1)),
        describe_change(context),
        await diff_section(context),
        section("The project's checks", "\n".join(check.command for check in await project_checks(context))),
        objection_to_draft(context),
    )
    instructions = prompt_file("workers.conversation", "fix")
    result = await take_turn(context, "fix", "full", Fixes, instructions=instructions, prompt=prompt)
    answer = result.answer or Fixes(explanation=result.text[-1500:])
    where = context.forge.dialect.reference(context.change.number)
    draft = await draft_from_checkout(
        context, answer.summary or f"address review comments on {where}", answer.explanation
    )
    outputs = draft, Addressed(answer.explanation, _judged(answer, tasks.threads, draft))
    if not draft.commit:
        return Done("unchanged", *outputs, note="The agent changed nothing.")
    return Done("changed", *outputs, note=f"The agent changed {listed(draft.files)}.")


def _judged(answer: Fixes, threads: Sequence[Thread], draft: Draft) -> tuple[Judged, ...]:
    if not answer.threads:
        return tuple(Judged(index, "edited") for index, one in enumerate(threads) if one.path in draft.files)
    given = {one.thread - 1: one for one in answer.threads if 1 <= one.thread <= len(threads)}
    return tuple(
        Judged(index, one.verdict, one.reply)
        for index, one in given.items()
        if one.verdict != "fixed" or _backs_the_claim(draft, one, threads[index])
    )


def _backs_the_claim(draft: Draft, answer: ThreadAnswer, thread: Thread) -> bool:
    claimed = {path.removeprefix("./") for path in answer.files} or (
        {thread.path} if thread.path else set(draft.files)
    )
    return bool(claimed & set(draft.files))


@action("answer-threads")
async def answer_threads(context: Context, arguments: Arguments) -> Done:
    """Says in each collected thread what was done about it."""
    tasks, addressed, pushed = context.need(Tasks), context.need(Addressed), context.latest(Pushed)
    us, now = (await context.forge.identity()).user, await context.forge.threads(context.change.number)

    async def answer(judged: Judged) -> None:
        task = tasks.threads[judged.index]
        thread = thread_holding(now, task.comments[0].ref) if task.comments else None
        if thread is None:
            return
        with suppress(Refused):  # a locked or deleted thread must not cost the others their answers
            # Chat on the whole change asks for nothing, and is owed nothing.
            if not tasks.in_thread and (thread.path or judged.verdict != "no-action"):
                text = in_answer_to(thread, _reply(judged, task, pushed))
                await context.writes.ensure_reply(thread, now, answer_key(task, us), text)
            if judged.verdict == "fixed" and is_finding(thread.comments[0], us) and not thread.resolved:
                await context.forge.resolve(thread)

    await settle(map(answer, addressed.threads))
    _remember(context, [tasks.threads[judged.index] for judged in addressed.threads], us)
    only = addressed.threads[0] if tasks.in_thread and addressed.threads else None
    if only and (only.verdict in ("fixed", "edited") or not pushed):
        text = _reply(only, tasks.threads[0], pushed)
    else:
        text = _summary(tasks, addressed, pushed)
    status = Status(paragraphs(text, _caveats(context, pushed), tasks.left_out))
    note = f"{_tally(tasks, addressed)} {tasks.left_out}".strip()
    return Done("done", status, *_findings_fixed(context, tasks, addressed, us), note=note)


def _findings_fixed(context: Context, tasks: Tasks, addressed: Addressed, us: User) -> list[Tally]:
    """Later reviews pass over what we resolve, except on a change of our own, where they do the counting."""
    if context.repository.shadow or not context.latest(Pushed) or context.change.author.id == us.id:
        return []
    fixed = [tasks.threads[judged.index] for judged in addressed.threads if judged.verdict == "fixed"]
    ours = [one for one in fixed if one.comments and is_finding(one.comments[0], us) and not one.resolved]
    return [Tally(FINDINGS_FIXED, len(ours))] if ours else []


def _remember(context: Context, threads: Sequence[Thread], us: User) -> None:
    if not context.repository.shadow:
        keys = [answer_key(thread, us) for thread in threads if thread.comments]
        context.keep(DealtWith((*(context.note(DealtWith) or DealtWith()).keys, *keys)[-MAX_REMEMBERED:]))


def _reply(judged: Judged, thread: Thread, pushed: Pushed | None) -> str:
    if judged.verdict == "edited" and pushed:
        return (
            f"Changed {code(thread.path)} in {pushed.commit[:7]}. "
            "The agent did not say whether that settles this."
        )
    if judged.verdict == "fixed" and pushed:
        opening = f"Fixed in {pushed.commit[:7]}"
    elif judged.verdict == "declined":
        opening = "This is not recommended because"
    else:
        opening = "I changed nothing for this"
    return prose(f"{opening}: {judged.reply.strip() or 'the agent gave no details.'}", 1500)


def _tally(tasks: Tasks, addressed: Addressed) -> str:
    verdicts = {judged.index: judged.verdict for judged in addressed.threads}
    counts = Counter(verdicts.get(index) for index, thread in enumerate(tasks.threads) if thread.comments)
    words = (
        ("fixed", counts["fixed"]),
        ("edited with no verdict from the agent", counts["edited"]),
        ("declined", counts["declined"]),
        ("needed nothing", counts["no-action"]),
        ("left open with no edit of mine", counts[None]),
    )
    return f"Threads: {', '.join(f'{count} {what}' for what, count in words if count)}." * bool(counts)


def _summary(tasks: Tasks, addressed: Addressed, pushed: Pushed | None) -> str:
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
    return paragraphs(f"{headline} {_tally(tasks, addressed)}".strip(), prose(explanation, 1500))


def _caveats(context: Context, pushed: Pushed | None) -> str:
    verdict = context.latest(Verdict)
    if pushed is None or verdict is None:
        return ""
    unrun = [one.excuse for one in verdict.results if one.state == "not run"]
    return paragraphs(" ".join(unrun), pushed.worth_a_look)

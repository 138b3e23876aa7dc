"""Tells people where a run stands, in one comment that is edited in place."""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Sequence

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Comment, CommentRef, Value
from pipeline_worker.standing import Status, open_offer
from pipeline_worker.text.markdown import code, prose
from workers.context import Context
from workers.steps.agent import TurnTaken
from workers.steps.gate import Shown
from workers.steps.patches import patch_block
from workers.values import Hushed

HOW_TO_DECIDE = (
    "A maintainer can comment `@pipeline-worker approve` to go on, or `@pipeline-worker deny REASON`."
)


class Told(Value):
    """What this run last said, so that saying it again costs no request."""

    digest: str
    key: str = ""
    """Which of its comments that was."""


class StatusComment(Value):
    ref: CommentRef


async def standing(context: Context) -> str:
    """Empty when there is nothing worth saying."""
    run, status = context.run, context.latest(Status)
    if run.state == "parked":
        return f"**Paused.** {prose(run.problem)}\n\nComment `@pipeline-worker continue` and I will go on."
    if run.state == "stopped":
        owed = context.latest(Told) or (context.request and not context.latest(Hushed))
        return f"**Stopped.** {prose(run.problem)}" if owed else ""
    if status is None:
        return ""
    patch = status.patch and patch_block(await context.services.records.blob(status.patch))
    offer = open_offer(run)
    return paragraphs(status.text, patch, HOW_TO_DECIDE if offer and offer.verb == "approve" else "")


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(map(code, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def cost(usage: Usage) -> str:
    if not usage.tokens:
        return "no tokens"
    if usage.unpriced_tokens == usage.tokens:
        return f"{usage.tokens:,} tokens at an unknown price"
    dollars = "under $0.01" if usage.dollars < 0.005 else f"${usage.dollars:.2f}"
    return (
        f"{usage.tokens:,} tokens, {dollars}{' and some at an unknown price' * bool(usage.unpriced_tokens)}"
    )


async def footer(context: Context, *facts: str) -> str:
    """Who did the work and what it cost: from the ledger, which also knows of turns that were cut short."""
    agents = dict.fromkeys(turn.agent for turn in context.all(TurnTaken))
    usage = await context.services.ledger.spent(context.root.id)
    spent = cost(usage) if usage.tokens or not agents else "usage not reported"
    return f"<sub>{' · '.join(filter(None, [*facts, *agents, spent]))}</sub>"


async def _tell(context: Context, key: str, text: str, write: Callable[[int], Awaitable[Comment]]) -> None:
    told, began = Told(hashlib.sha256(text.encode()).hexdigest(), key), context.now()
    last = next((one for one in reversed(context.all(Told)) if one.key == key), None)
    if not text or context.subject.thread is None or last == told:
        return
    comment, offer, shown = (
        await write(context.subject.thread),
        open_offer(context.run),
        context.latest(Shown),
    )
    newly = []
    if offer and context.need(Status).text in text and not (shown and shown.digest == offer.digest):
        newly.append(Shown(offer.digest, comment.updated_at, began))
    context.run.record("told", [told, *newly], context.now())


async def tell_in_comment(context: Context, key: str, text: str, notify: Collection[str] = ()) -> None:
    """In the one top-level comment for `key`. People hear of a new comment, and not of an edit."""
    issue = bool(context.subject.issue)
    await _tell(
        context,
        key,
        text,
        lambda thread: context.writes.ensure_comment(thread, key, text, issue=issue, notify=notify),
    )


async def tell_in_reply(context: Context, text: str) -> None:
    """Where the request was made; if there was none, in one top-level comment for the workflow."""
    request = context.request
    if request is None or (to := request.comment) is None:
        await tell_in_comment(context, context.run.workflow.name, text)
        return
    key, start_thread = f"answer:{request.id}", request.verb == "ask"
    await _tell(
        context, key, text, lambda _: context.writes.ensure_answer(to, key, text, start_thread=start_thread)
    )


async def tell_in_status_comment(context: Context, text: str) -> None:
    async def write(thread: int) -> Comment:
        known = context.note(StatusComment)
        comment = await context.writes.ensure_comment(
            thread, "status", text, known.ref if known else None, issue=bool(context.subject.issue)
        )
        if not context.repository.shadow:
            context.keep(StatusComment(comment.ref))
        return comment

    await _tell(context, "status", text, write)


@action("reply")
async def reply(context: Context, arguments: Arguments) -> Done:
    await tell_in_reply(context, await standing(context))
    return Done()

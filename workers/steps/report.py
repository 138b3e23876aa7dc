"""Tells people where a run stands, in one comment that is edited in place."""

import hashlib
from collections.abc import Awaitable, Callable, Collection

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Comment, CommentRef, Value
from pipeline_worker.standing import Offer, Status, open_offer
from pipeline_worker.text.layout import close_fence, head
from pipeline_worker.text.markdown import code, link, prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.local.values import Started
from workers.runs import is_listed
from workers.steps.agent import TurnTaken
from workers.steps.gate import Shown
from workers.steps.patches import patch_block, why_unreadable
from workers.values import Hushed

MAX_TEXT_CHARS = 20_000
"""With a patch beside it, this still fits in a comment."""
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
    patch = await context.services.records.blob(status.patch) if status.patch else b""
    block, offer = patch_block(patch) if patch else "", open_offer(run)
    if offer is None or offer.verb != "approve":
        return paragraphs(status.text, block)
    text = status.text
    if len(text) > MAX_TEXT_CHARS:
        text = f"{close_fence(head(text, MAX_TEXT_CHARS))}\n\n…"
    why = "the text is too long" if text != status.text else why_unreadable(patch)
    return paragraphs(text, block, why and _not_all_shown(context, why, status.patch), _how_to_decide(offer))


def _not_all_shown(context: Context, why: str, patch: str) -> str:
    identity = f", with the patch whose SHA-256 is {code(patch)}" * bool(patch)
    return (
        f"**This comment does not show everything**, as {why}. Your decision covers the whole{identity}. "
        f"Read it first in {where_to_read(context)}."
    )


def where_to_read(context: Context) -> str:
    return f"{page_link(context, 'the dashboard') or 'the dashboard'}, under run {code(context.root.id)}"


def _how_to_decide(offer: Offer) -> str:
    # The digest sets apart two gates that read alike.
    return f"{HOW_TO_DECIDE} <sub>Gate {offer.digest[:12]}</sub>"


def _shows(text: str, offer: Offer, status: Status) -> bool:
    return status.text in text or (offer.verb == "approve" and _how_to_decide(offer) in text)


def cost(usage: Usage) -> str:
    if not usage.tokens:
        return "no tokens"
    if usage.unpriced_tokens == usage.tokens:
        return f"{usage.tokens:,} tokens at an unknown price"
    dollars = "under $0.01" if usage.dollars < 0.005 else f"${usage.dollars:.2f}"
    return (
        f"{usage.tokens:,} tokens, {dollars}{' and some at an unknown price' * bool(usage.unpriced_tokens)}"
    )


def page_link(context: Context, label: str = "details") -> str:
    """To the run's page. Empty with no public address, and for a run that the dashboard does not have."""
    base, run = context.services.settings.public_url.rstrip("/"), context.root
    has_page = base and is_listed(run) and not run.outputs(Started.__name__)
    return link(label, f"{base}/runs/{run.id}") if has_page else ""


async def footer(context: Context, *facts: str) -> str:
    """Who did the work and what it cost: from the ledger, which also knows of turns that were cut short."""
    agents = dict.fromkeys(turn.agent for turn in context.all(TurnTaken))
    usage = await context.services.ledger.spent(context.root.id)
    spent = cost(usage) if usage.tokens or not agents else "usage not reported"
    return f"<sub>{' · '.join(filter(None, [*facts, *agents, spent, page_link(context)]))}</sub>"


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
    if offer and _shows(text, offer, context.need(Status)) and not (shown and shown.digest == offer.digest):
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
    if text and (page := page_link(context)) not in text:
        text = paragraphs(text, f"<sub>{page}</sub>")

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

"""Posts a review as one batch, answers threads, and remembers the round."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import Refused
from pipeline_worker.forge.api import settle
from pipeline_worker.forge.markers import is_ours
from pipeline_worker.measures import FINDINGS_FIXED, FINDINGS_RAISED
from pipeline_worker.model import LineComment, Thread, User, Value
from pipeline_worker.standing import Result, Status
from pipeline_worker.store.tallies import Tally
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.review import messages
from workers.review.approval import confirm_reviewed, withdraw
from workers.review.conclusion import Conclusion, conclusion_of
from workers.review.findings import our_threads
from workers.review.rounds import instructed
from workers.review.scope import Round
from workers.review.values import Approved, Covered, Point, Reviewed, Rounds, Ruling
from workers.steps.report import Told, footer
from workers.steps.threads import answer_key, our_keys, thread_holding
from workers.steps.typed_commands import for_its_reader

MAX_REMEMBERED = 300


@action("publish-review")
async def publish_review(context: Context, arguments: Arguments) -> Done:
    """Posts the review's findings and verdict."""
    review, ruling = conclusion_of(context), context.latest(Ruling) or Ruling(False, "")
    before, us = context.note(Reviewed), (await context.forge.identity()).user
    # After approving we have only just looked, and the approval may have set off a merge.
    checks = [] if ruling.approved else [confirm_reviewed(context)]
    reading = context.once("threads now", lambda: context.forge.threads(context.change.number))
    await asyncio.gather(reading, *checks)
    threads = await reading
    if review.verdict == "findings" and context.note(Approved):
        await withdraw(context, f"a later review of {context.head[:7]} has found a problem")
    unanswered = await _answer_threads(context, review, threads, us)
    used = 0 if context.request else (context.note(Rounds) or Rounds()).used + bool(review.turns)
    last_round = bool(review.turns) and used >= context.config.review.max_rounds
    if last_round or _worth_saying(context, review, ruling, before):
        await _post(context, review, threads, ruling.text, messages.LAST_ROUND * last_round)
    context.keep(Rounds(used))
    if not context.repository.shadow:  # or findings that nobody saw would count as raised
        context.keep(_memory(context, review, ruling, before or Reviewed(), unanswered))
    paused = [Status("I have finished the review.")] if context.latest(Told) else []
    note = f"Reviewed {context.head[:7]}: {messages.headline(review)}."
    return Done("done", *paused, *_score(context, review), note=note)


def _score(context: Context, review: Conclusion) -> list[Value]:
    """A finding is new in one round and fixed in at most one, so each is counted once."""
    counts = {FINDINGS_RAISED: len(review.findings), FINDINGS_FIXED: len(review.fixed)}
    tallies = [
        Tally(name, count) for name, count in counts.items() if count and not context.repository.shadow
    ]
    return [*tallies, *[Result(review.verdict)] * (context.root.workflow.name == "review")]


def _worth_saying(context: Context, review: Conclusion, ruling: Ruling, before: Reviewed | None) -> bool:
    """A command always gets its answer, and so does any request that needed a turn."""
    if before is None or (context.request and (context.request.comment or review.turns)):
        return True
    return bool(review.findings or review.problems or (review.turns and review.unread)) or (
        ruling.text not in ("", before.ruling)
    )


async def _post(
    context: Context, review: Conclusion, threads: Sequence[Thread], ruling: str, notice: str
) -> None:
    cap, dialect = context.config.review.max_comments, context.forge.dialect
    shown, over_cap = review.findings[:cap], review.findings[cap:]
    lines = {
        one.key: LineComment(one.anchor, messages.line_comment(one, dialect)) for one in shown if one.anchor
    }
    round = context.latest(Round)
    receipt = await footer(context, f"round {round.number}" if round else "")

    async def post() -> None:
        unanchored = [finding for finding in shown if finding.key not in lines]
        text = paragraphs(
            messages.summary(review, context.head, ruling, unanchored, over_cap), notice, receipt
        )
        key = f"review:{context.root.id}:{context.root.restarts}"
        await context.writes.ensure_review(context.change, threads, key, for_its_reader(context, text), lines)

    try:
        await post()
    except Refused:
        if not lines:
            raise
        # A forge may not show the diff of a very large file, and then takes no comment on it.
        lines.clear()
        await post()


async def _answer_threads(
    context: Context, review: Conclusion, threads: Sequence[Thread], us: User
) -> list[Point]:
    """Replies, and resolves our findings that are fixed. Returns the replies that were over the cap."""
    keys = our_keys(threads, us)
    owed = [
        (point, thread)
        for point in sorted(review.points, key=lambda point: point.verdict != "confirm")
        if point.reply
        and (thread := thread_holding(threads, point.first))
        and not (thread.resolved or any(is_ours(comment, us) for comment in thread.comments[1:]))
        and not {_reply_key(point), answer_key(thread, us)} & keys
    ]
    ours, cap = our_threads(threads, us), context.config.review.max_comments

    async def reply(point: Point, thread: Thread) -> None:
        with suppress(Refused):  # a locked or deleted thread must not cost the review
            await context.writes.ensure_reply(
                thread, threads, _reply_key(point), messages.reply(point, thread)
            )

    async def resolve(thread: Thread) -> None:
        with suppress(Refused):
            await context.forge.resolve(thread)

    mended = [ours[finding.key] for finding in review.fixed if finding.key in ours]
    await settle([*(reply(*each) for each in owed[:cap]), *(resolve(t) for t in mended if not t.resolved)])
    return [point for point, _ in owed[cap:]]


def _reply_key(point: Point) -> str:
    return f"reply:{point.first.place}-{point.first.id}"


def _memory(
    context: Context, review: Conclusion, ruling: Ruling, before: Reviewed, unanswered: Sequence[Point]
) -> Reviewed:
    plan = review.plan
    earlier = [replace(one, state="fixed") if one in review.fixed else one for one in plan.earlier]
    new = [replace(one, body="", anchor=None, suggestion="", edited="") for one in review.findings]
    # An open finding blocks approval, so it is never the one to forget.
    findings = sorted([*earlier, *new], key=lambda finding: finding.state == "open")
    kept = max(MAX_REMEMBERED, len(review.still_open) + len(new))
    points = [replace(p, reply="") for p in review.points if p.verdict != "unjudged" and p not in unanswered]
    # A reading that instructions or planted text may have bent saves no later one the work.
    bent = instructed(context) or review.steering or not review.unread.keys() <= set(plan.paths)
    read = tuple(path for path in plan.paths if path not in plan.left_out and path not in review.unread)
    covered = before.covered if bent else Covered(plan.base, context.head, plan.settings, read, plan.masked)
    return Reviewed(covered, tuple(findings[-kept:]), tuple(points), ruling.text)

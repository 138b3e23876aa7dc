"""Gives our approval, pinned to the reviewed commit, and takes it back."""

import asyncio

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import Refused, Superseded
from pipeline_worker.model import Change
from pipeline_worker.text.markdown import prose
from workers.branches.merge import LastPush
from workers.context import Context
from workers.local.values import is_local
from workers.repository import Repository
from workers.review.conclusion import Conclusion, conclusion_of
from workers.review.discussions import open_threads
from workers.review.findings import our_threads
from workers.review.rules import Case, Record, objection, objection_on_record
from workers.review.scope import Scope
from workers.review.values import Approved, Plan, Ruling
from workers.trust import is_writer
from workers.values import Seen


@action("approve", "approved", "withheld")
async def approve(context: Context, arguments: Arguments) -> Done:
    """The rules are applied here, to what the turns produced, so that no workflow can go round them."""
    review, identity = conclusion_of(context), await context.forge.identity()
    if review.verdict != "clean" or not (context.latest(Scope) or Scope()).approves:
        return Done("withheld")
    touched = [path for file in await context.code.diff() for path in (file.path, file.old_path)]
    seen = context.latest(Seen)
    asked_about = seen.change if seen and not await _pushed_since_asked(context) else None
    case = Case(review, context.change, context.config, identity.user, touched, context.request, asked_about)
    if reason := objection(case) or objection_on_record(case, await _record(context, review)):
        if await _stands(context):
            return _ruled(False, "My earlier approval of this commit stands.")
        return _ruled(False, f"**Not approved:** {reason}.")
    if context.repository.shadow:
        await context.forge.approve(context.change)
        return _ruled(False, "**Not approved:** I would have, but shadow mode is on.")
    try:
        await _ensure_approved(context)
    except Refused as refusal:
        context.forget(Approved)
        return _ruled(
            False, f"**Not approved:** {context.forge.dialect.name} refused. {prose(str(refusal), 400)}"
        )
    # A push can land between our look at the head and the forge's taking the approval.
    if await _withdraw_if_stale(context, await context.forge.change(context.change.number)):
        raise Superseded("The head or the target changed as I approved.")
    if is_local(context):  # nothing here would see a push
        return _ruled(True, f"**Approved** {context.head[:7]}.")
    return _ruled(True, "**Approved.** I will withdraw that if the head or the target changes.")


def _ruled(approved: bool, text: str) -> Done:
    return Done("approved" if approved else "withheld", Ruling(approved, text), note=text.replace("**", ""))


async def confirm_reviewed(context: Context) -> None:
    """Raises `Superseded` unless the change still has the head and the target that were read."""
    if await context.confirm_head() != context.head or context.change.target != context.need(Plan).target:
        raise Superseded("The head or the target has changed.")


async def _record(context: Context, review: Conclusion) -> Record:
    forge, request = context.forge, context.request

    _, pushers, can_write, threads, identity = await asyncio.gather(
        confirm_reviewed(context),
        forge.pushers(context.change),
        is_writer(forge, request.user if request else None),
        forge.threads(context.change.number),
        forge.identity(),
    )
    conflicts = context.change.conflicts
    if conflicts is None:
        conflicts = await context.code.conflicts()
    unresolved = {key for key, thread in our_threads(threads, identity.user).items() if not thread.resolved}
    mended = [*review.fixed, *(finding for finding in review.plan.earlier if finding.state == "fixed")]
    known = {point.digest for point in review.points} | {finding.key for finding in mended}
    return Record(
        pushers, can_write, conflicts, bool({*open_threads(threads, identity.user), *unresolved} - known)
    )


async def _pushed_since_asked(context: Context) -> bool:
    """One poll can bring a request and a later push, so that routing sees only the newer head."""
    if not (context.request and context.services.settings.poll.enabled):
        return False
    push = await context.services.records.recall(context.subject.repo, context.subject.key, LastPush)
    return push is not None and 0 < context.request.received_at < push.received_at


async def _stands(context: Context) -> bool:
    current = context.note(Approved) == Approved(context.head, context.change.target)
    return current and await context.forge.has_approved(context.change.number)


async def _ensure_approved(context: Context) -> None:
    if await _stands(context):
        return
    ours, earlier = Approved(context.head, context.change.target), context.note(Approved)
    if earlier and earlier != ours:
        await withdraw(context, outdated(earlier))
    context.keep(ours)
    await context.save()
    await context.forge.approve(context.change)


def outdated(approved: Approved) -> str:
    return f"the head or the target has changed since I reviewed {approved.head[:7]}"


async def take_back(repository: Repository, number: int, reason: str) -> None:
    await repository.writes(wary=False).withdraw_approval(number, f"I have withdrawn my approval: {reason}.")


async def withdraw(context: Context, reason: str) -> None:
    number = context.change.number
    try:
        await take_back(context.repository, number, reason)
    except Refused as refusal:
        text = (
            f"**Please dismiss my approval:** {reason}, and I may not withdraw it. {prose(str(refusal), 400)}"
        )
        await context.writes.ensure_comment(number, f"stale-approval:{context.head[:12]}", text)
    if not context.repository.shadow:
        context.forget(Approved)


async def _withdraw_if_stale(context: Context, change: Change) -> bool:
    approved = context.note(Approved)
    if approved is None or change.state != "open":
        return False
    # A change shows a push some time after its branch does.
    if approved == Approved(change.head, change.target):
        branch = await context.forge.branch(change.branch)
        if branch is None or branch.head == approved.head:
            return False
    await withdraw(context, outdated(approved))
    return True


@action("withdraw-stale-approval")
async def withdraw_stale_approval(context: Context, arguments: Arguments) -> Done:
    """Takes our approval back if the head or the target has changed."""
    withdrawn = await _withdraw_if_stale(context, context.change) and not context.repository.shadow
    return Done(note="My approval no longer stands: the head or the target has changed." * withdrawn)

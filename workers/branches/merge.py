"""Merges a change on command, pinned to the green commit that the person saw."""

import asyncio

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Refused
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, link
from workers.branches import messages
from workers.ci.watch import wait_on_ci
from workers.context import Context
from workers.local.values import is_local
from workers.values import Request, Seen, Stopped

CI_START_SECONDS = 120
CHANGED = "its head or target has changed since you asked. Say `merge` again if that is fine"


class Scheduled(Value):
    """The forge may merge this by itself. Kept before we ask, so that a push at any moment finds it."""

    head: str
    target: str


class LastPush(Value):
    """Routing can run long after both a `merge` and a later push came in, and then sees only the new head."""

    received_at: float


class Green(Value):
    head: str


def _no(reason: str) -> Done:
    return Done("refused", messages.not_merged(reason), note=f"Did not merge: {reason}.")


@action("wait-for-green", "green", "refused")
async def wait_for_green(context: Context, arguments: Arguments) -> Done | Wait:
    """Waits for CI to pass on the commit that the person saw."""
    seen, change, short = context.need(Seen).change, context.change, context.head[:7]
    if (seen.head, seen.target) != (context.head, change.target):
        return _no(CHANGED)
    if change.draft:
        return _no("it is a draft")
    if change.conflicts:
        return _no("it has conflicts, which `@pipeline-worker update` can resolve")
    ci = await context.forge.ci(change)
    if ci.state == "passed":
        return Done("green", Green(context.head))
    if ci.state == "failed":
        return _no(f"{link('CI', ci.url)} failed on {short}")
    if ci.state == "cancelled":
        return _no(f"{link('CI', ci.url)} was cancelled on {short}")
    if ci.state != "none":
        return wait_on_ci(context, messages.will_merge(context.head))
    if context.now() < (deadline := context.run.since + CI_START_SECONDS):
        return Wait(deadline)
    return _no(f"no CI has run on {short}, and I merge only what is green")


@action("merge", "merged", "refused")
async def merge(context: Context, arguments: Arguments) -> Done:
    """Merges the green commit, or has the forge do so. Only on a person's `merge`."""
    request = context.need(Request)
    if request.verb != "merge" or context.need(Green).head != context.head:
        raise NeedsPerson("I merge only a green commit, and only on a maintainer's `merge`.")
    change = context.change
    if change.state == "merged":  # by an earlier try
        return Done("merged", messages.merged("merged", context.head))
    _, entitled = await asyncio.gather(
        context.confirm_head(), context.forge.may_merge(request.user, change.target)
    )
    if not entitled:
        return _no(f"the rules of {code(change.target)} do not let you merge into it yourself")
    push = await context.services.records.recall(context.subject.repo, context.subject.key, LastPush)
    if push and push.received_at > request.received_at:
        return _no(CHANGED)
    context.keep(Scheduled(context.head, change.target))
    await context.save()
    try:
        how = await context.forge.merge(context.change, context.config.merge_method)
    except Refused as refusal:
        context.forget(Scheduled)
        return Done("refused", messages.merge_refused(context.forge.dialect.name, str(refusal)))
    if how != "scheduled":  # a push takes a change out of a queue by itself
        context.forget(Scheduled)
    status = messages.merged(how, context.head, watching=not is_local(context))
    return Done("merged", status, note=status.text.replace("*", ""))


@action("cancel-merge")
async def cancel_merge(context: Context, arguments: Arguments) -> Done:
    """Switches auto-merge off after a newer push or a `stop`."""
    scheduled, change = context.note(Scheduled), context.change
    if scheduled is None or change.state != "open":
        return Done()
    changed = scheduled != Scheduled(change.head, change.target)
    if not changed and not context.note(Stopped):
        return Done()
    await context.forge.cancel_merge(change)
    text = messages.unscheduled(scheduled.head, changed=changed)
    await context.writes.ensure_comment(change.number, f"unscheduled:{scheduled.head}", text)
    context.forget(Scheduled)
    return Done(note="Switched auto-merge off.")

"""A change that is red because of its target is pointed to the one fix, and not patched."""

from typing import NamedTuple

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.standing import Status
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import code
from workers.ci import messages
from workers.ci.compare import Shared, target_of
from workers.ci.incidents import Incident, fix_branch, incident_for, still_stands
from workers.ci.watch import change_in_ci, wait_saying
from workers.context import Context

FOLLOW_SECONDS = 14 * DAY
LOOK_SECONDS = 3600
"""Webhooks wake a follower. Looking after this long, then ever less often, makes up for lost ones."""


class News(NamedTuple):
    text: str
    final: bool = False


@action("follow-shared-fix", "settled", "passed", "failed")
async def follow_shared_fix(context: Context, arguments: Arguments) -> Done | Wait:
    """Has a failure of the target branch fixed there, and waits for that."""
    if own_news := await change_in_ci(context):
        return own_news
    shared, waited = context.need(Shared), context.now() - context.run.since
    news = await (_stack_news(context, shared, shared.lower) if shared.lower else _news(context, shared))
    if not news.final and waited >= FOLLOW_SECONDS:
        news = News(messages.STOPPED_FOLLOWING, final=True)
    status = messages.inherited(context.change.target, news.text)
    if news.final:
        return Done("settled", status, note=news.text)
    # A first comment waits a while for something to point to.
    quiet = news.text == messages.FIX_UNDER_WAY and waited < LOOK_SECONDS and not context.latest(Status)
    until = context.now() + min(max(LOOK_SECONDS, waited), DAY)
    return wait_saying(context, until, None if quiet else status, news.text)


async def _stack_news(context: Context, shared: Shared, lower: Subject) -> News:
    assert lower.number is not None
    await context.services.lanes.follow(context.subject, lower)  # before reading, so as to miss nothing
    change, name = await context.forge.change(lower.number), context.forge.dialect.reference(lower.number)
    if change.state != "open":
        return _ended(name, change.state)
    # The pipeline of the commit that has the failure may be older than its cause.
    outdated = shared.theirs.borrowed and change.head == shared.theirs.head
    if not outdated and (await context.forge.ci(change)).state == "passed":
        return News(messages.green_now(name), final=True)
    return News(messages.fix_below(name))


async def _news(context: Context, shared: Shared) -> News:
    lanes, target = context.services.lanes, target_of(context)
    incident = await _incident(context, shared)
    # Once there is a fix to follow, the target's every push need not wake all its changes.
    if incident is None or incident.number is None:
        await lanes.follow(context.subject, target)
        incident = await _incident(context, context.need(Shared))  # again, so as to miss nothing
    if incident and incident.number:
        await lanes.follow(context.subject, fix_branch(target, incident))
        fix, name = (
            await context.forge.change(incident.number),
            context.forge.dialect.reference(incident.number),
        )
        return News(messages.fix_open(name)) if fix.state == "open" else _ended(name, fix.state)
    if await _is_mended(context, shared):
        return News(messages.green_now(code(target.branch)), final=True)
    if context.config.ci.default_branch == "off":
        return News(messages.FIX_NOT_OURS)
    if incident is None:
        await context.start("propose-fix", target, shared.theirs)
    elif incident.state == "gone":
        return News(messages.gone_from(target.branch), final=True)
    elif incident.state == "failed":
        return News(messages.FIX_IN_SHADOW if incident.shadow else messages.FIX_FAILED)
    return News(messages.FIX_UNDER_WAY)


async def _incident(context: Context, shared: Shared) -> Incident | None:
    incident = incident_for(await context.services.lanes.peek(target_of(context)), shared.causes)
    if incident is None or shared.joined:
        return incident
    if not await still_stands(context, incident, shared.theirs):
        return None
    context.run.record("joined", [replace(shared, joined=True)], context.now())
    return incident


async def _is_mended(context: Context, shared: Shared) -> bool:
    target = await context.code.branch(context.change.target)
    if shared.theirs.borrowed and target.head == shared.theirs.head:
        return False
    return (await context.forge.branch_ci(target)).state == "passed"


def _ended(name: str, state: str) -> News:
    return News(messages.fix_merged(name) if state == "merged" else messages.fix_closed(name), final=True)

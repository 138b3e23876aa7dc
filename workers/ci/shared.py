"""A change that is red because of its target is pointed to the one fix, and not patched."""

import asyncio

from pipeline_worker.distill import same_cause
from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.model import Change, Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import code
from workers.ci.diagnosis import Diagnosis, examine, failed_jobs
from workers.ci.incidents import fix_branch, incident_for
from workers.ci.reproduce import reproducing_checks
from workers.context import Context
from workers.steps.checks import run_checks
from workers.steps.push import Pushed
from workers.values import Status

FOLLOW_SECONDS = 14 * DAY
FIX_HERE = "`@pipeline-worker fix ci` has me patch it here instead."


class Shared(Value):
    causes: tuple[str, ...]
    theirs: Diagnosis
    """The failure on the target."""
    lower: int | None = None
    """The change below this one in a stack."""


@action("compare-with-target", "own", "shared", slow=True)
async def compare_with_target(context: Context, arguments: Arguments) -> Done:
    diagnosis, change = context.need(Diagnosis), context.change
    ours = change.author.id == (await context.forge.identity()).user.id
    if context.request or ours or not all(one.found.causes for one in diagnosis.fixable):
        return Done("own")
    theirs, lower = await asyncio.gather(_target_failure(context, diagnosis), _change_below(context))
    if theirs is None:
        return Done("own")
    return Done(
        "shared",
        Shared(diagnosis.causes, theirs, lower.number if lower else None),
        note=f"{change.target} fails in the same way.",
    )


def _target(context: Context) -> Subject:
    return Subject(context.subject.repo, context.change.target, context.subject.repo.id)


async def _change_below(context: Context) -> Change | None:
    target = context.change.target
    if target == await context.forge.default_branch():
        return None
    branch, changes = await asyncio.gather(context.code.branch(target), context.forge.changes_from(target))
    return changes[0] if changes and not branch.protected else None


async def _target_failure(context: Context, diagnosis: Diagnosis) -> Diagnosis | None:
    """By the target's CI, or else by running the check on it: an outside cause leaves its old CI green."""
    target = await context.code.branch(context.change.target)

    async def by_ci() -> Diagnosis:
        jobs = failed_jobs(context, await context.forge.branch_ci(target))
        return Diagnosis(target.head, await examine(context, jobs))

    theirs, checks = await asyncio.gather(by_ci(), reproducing_checks(context, diagnosis))
    if same_cause(diagnosis.causes, theirs.causes):
        return theirs
    causes = [cause for result in await run_checks(context, target.head, checks) for cause in result.causes]
    return Diagnosis(target.head, tuple(diagnosis.fixable)) if same_cause(diagnosis.causes, causes) else None


@action("follow-shared-fix", "settled", "left")
async def follow_shared_fix(context: Context, arguments: Arguments) -> Done | Wait:
    deadline = context.run.since + FOLLOW_SECONDS
    news, settled = await _news(context, context.need(Shared))
    mine = f" My own fix is {pushed.commit[:7]}." if (pushed := context.latest(Pushed)) else ""
    status = Status(
        f"**CI fails in the same way on {code(context.change.target)}**, "
        f"so I have not patched that here.{mine} {news}"
    )
    if settled or context.now() >= deadline:
        return Done("settled" if settled else "left", status, note=news)
    # No comment until there is something to point to.
    return Wait(
        min(deadline, context.now() + 3600),
        *[status] * bool(news and context.latest(Status) != status),
        note=news,
    )


async def _news(context: Context, shared: Shared) -> tuple[str, bool]:
    """What to tell the author, and whether that is the last word."""
    lanes, target, number = context.services.lanes, _target(context), shared.lower
    await lanes.follow(context.subject, target)  # before reading, so as to miss nothing
    if number is None:
        if context.config.ci.default_branch == "off":
            return f"Once that is mended, `@pipeline-worker update` brings it in; {FIX_HERE}", True
        incident = incident_for(await lanes.peek(target), shared.causes)
        if incident is None or shared.theirs.head not in incident.seen_on:
            await context.start("propose-fix", target, shared.theirs)
            return "", False
        if incident.state == "repairing":
            return "", False
        if incident.number is None:
            return f"I could not fix it there either; {FIX_HERE}", False
        await lanes.follow(context.subject, fix_branch(target, incident))
        number = incident.number
    fix, name = await context.forge.change(number), f"{context.forge.dialect.sigil}{number}"
    if fix.state == "closed":
        return f"{name} was closed unmerged; {FIX_HERE}", True
    if fix.state == "merged":
        return f"{name} has been merged. Comment `@pipeline-worker update` to bring it in.", True
    if shared.lower is None:
        return f"The fix is {name}, and I will say here when it has been merged; {FIX_HERE}", False
    if (await context.forge.ci(fix)).state == "passed":
        return f"{name} is green now. Comment `@pipeline-worker update` to bring that in.", True
    return f"It belongs in {name}, below this one in the stack; {FIX_HERE}", False

"""Tells a change's own failures from those that it has from its target."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from pipeline_worker.distill import same_cause
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Branch, Change, Value
from pipeline_worker.store.lane import Subject
from workers.ci.attempts import is_our_change
from workers.ci.diagnosis import Diagnosis, examine, failed_jobs
from workers.ci.incidents import incident_for
from workers.ci.reproduce import reproducing_checks
from workers.context import Context
from workers.routing.situation import subject_for
from workers.steps.checks import installs_the_same, run_checks

MAX_STACK = 20


class Shared(Value):
    causes: tuple[str, ...]
    theirs: Diagnosis
    """The failure on the target."""
    lower: Subject | None = None
    """In a stack, the lowest change that has it."""
    joined: bool = False
    """Whether the target's incident is known to be about this failure, and not an earlier one like it."""


def target_of(context: Context) -> Subject:
    return Subject(context.subject.repo, context.change.target, context.subject.repo.id)


@action("compare-with-target", "own", "shared", slow=True)
async def compare_with_target(context: Context, arguments: Arguments) -> Done:
    """Tells the change's own failures from those that its target branch shares."""
    diagnosis, name = context.need(Diagnosis), context.change.target
    if context.request or not diagnosis.causes or await is_our_change(context):
        return Done("own")
    target, lower = await asyncio.gather(context.code.branch(name), _change_below(context, context.change))
    at_tip, at_base, checks = await asyncio.gather(
        _failure_in_ci(context, target, lower),
        _failure_at_base(context, target, lower),
        reproducing_checks(context, diagnosis),
    )
    for theirs in (at_tip, at_base):
        if diagnosis.is_all_in(theirs.causes):
            return await _shared(context, theirs, lower)
    borrowed = Diagnosis(target.head, tuple(diagnosis.fixable), borrowed=True)
    all_known = all(one.found.causes for one in diagnosis.fixable)
    if all_known and await _lacks_merged_fix(context, diagnosis):
        return Done("shared", Shared(diagnosis.causes, borrowed, joined=True), note=f"{name} has the fix.")
    causes = set(at_tip.causes)
    # An outside cause leaves the target's last pipeline green. But it runs here with the change's
    # dependencies, so a change that alters those would be blamed on its target.
    if checks and await installs_the_same(context, await context.code.base()):
        causes.update(cause for one in await run_checks(context, target.head, checks) for cause in one.causes)
    if diagnosis.is_all_in(causes):
        return await _shared(context, borrowed, lower)
    if inherited := tuple(sorted(causes & set(diagnosis.causes))):
        return Done("own", replace(diagnosis, inherited=inherited), note=f"Part of it also fails on {name}.")
    return Done("own")


async def _shared(context: Context, theirs: Diagnosis, lower: Change | None) -> Done:
    causes = context.need(Diagnosis).causes
    for _ in range(MAX_STACK):  # changes can also target each other in a ring
        below = await _change_below(context, lower) if lower else None
        if below is None:
            break
        found = await _failure_in_ci(context, Branch(below.branch, below.head, protected=False), below)
        if not same_cause(causes, found.causes):
            break
        theirs, lower = found, below
    shared = Shared(causes, theirs, subject_for(context.subject.repo, lower) if lower else None)
    return Done("shared", shared, note=f"{context.change.target} fails in the same way.")


async def _change_below(context: Context, change: Change) -> Change | None:
    if change.target == await context.forge.default_branch():
        return None
    branch, changes = await asyncio.gather(
        context.code.branch(change.target), context.forge.changes_from(change.target)
    )
    return changes[0] if changes and not branch.protected else None


async def _failure_in_ci(context: Context, branch: Branch, change: Change | None) -> Diagnosis:
    """A branch in a stack often has no pipeline but its change's."""
    forge = context.forge
    ci = await (forge.ci(replace(change, head=branch.head)) if change else forge.branch_ci(branch))
    return Diagnosis(branch.head, await examine(context, failed_jobs(context, ci)))


async def _failure_at_base(context: Context, target: Branch, lower: Change | None) -> Diagnosis:
    """Where the change left its target, which may have been mended since, or not be tested yet."""
    base = await context.code.base()
    if base == target.head:
        return Diagnosis(base, ())
    return await _failure_in_ci(context, replace(target, head=base), lower)


async def _lacks_merged_fix(context: Context, diagnosis: Diagnosis) -> bool:
    incident = incident_for(await context.services.lanes.peek(target_of(context)), diagnosis.causes)
    if incident is None or incident.number is None:
        return False
    if (await context.forge.change(incident.number)).state != "merged":
        return False
    with suppress(NeedsPerson):  # a force-push may have taken that commit away
        clone = await context.code.clone()
        return await clone.is_ancestor(await context.code.base(), incident.seen_on[-1])
    return False

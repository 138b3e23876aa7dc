"""`run`, `resume`, `review` and `fix`, for any front end. Steps reach `local.listen`; other news, `say`."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from pipeline_worker.engine.run import Run, new_run_id
from pipeline_worker.errors import BadInput
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.model import Change, Value
from pipeline_worker.standing import Title
from pipeline_worker.store.lane import Subject, subject_of
from pipeline_worker.text.wording import counted
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.ship.capture import capture, changes, save
from workers.ship.earlier import (
    SHIPPING,
    change_outgrown,
    earlier_form,
    give_way,
    is_same_work,
    unfinished_run,
)
from workers.ship.home import Home
from workers.ship.intent import branch_name
from workers.ship.landing import in_review
from workers.ship.picking import Choosing, Menu, Picked
from workers.ship.publishing import carried
from workers.ship.target import resolve_target
from workers.ship.values import Captured, Intent, Landed, OwnWork, SecretsAllowed, Shipment, Tidied, UsersHead
from workers.steps.propose import Opened
from workers.values import Head, OnBranch, Seen

Say = Callable[[str], None]
Picker = Callable[[Menu], Awaitable[Picked]]


async def run(
    local: Local,
    say: Say,
    *,
    ticket: str = "",
    target: str = "",
    branch: str = "",
    allow_secrets: bool = False,
) -> Outcome | None:
    """None if there is nothing uncommitted."""
    place, ticket = local.place, ticket.strip()
    name = _checked(branch) or place.branch
    captured, change = await asyncio.gather(capture(place), _open_change(local, name))
    for warning in captured.warnings:
        say(warning)
    if not (changed := await changes(place, captured.head, captured.files)):
        say("Nothing to ship: you have no uncommitted changes. `resume` takes up a pushed branch.")
        return None
    earlier = await unfinished_run(local, captured)
    if earlier and not (change or branch):
        change = await change_outgrown(local, earlier, captured, ticket, target)
    shipment = await _shipment(local, say, captured, change, ticket=ticket, target=target, branch=branch)
    if earlier and is_same_work(earlier, shipment, captured):
        say(f"These are the changes that run {earlier.id[:8]} stopped on, so I am going on with that.")
        return await _go_on(local, say, earlier, allow_secrets)
    captured = await save(place, captured)
    say(f"Captured {counted(len(changed), 'file')}. {_way_back(captured)}")
    if earlier and (line := await give_way(local, earlier, shipment)):
        say(line)
    commit = await Home.at(place, local.forge).clone.stand_in(captured.files, captured.head)
    inputs = [captured, *await earlier_form(local, shipment, captured), *_allowing(allow_secrets)]
    return await _ship(local, shipment, OwnWork(commit, captured.head), *inputs)


async def _shipment(
    local: Local,
    say: Say,
    captured: Captured,
    change: Change | None,
    *,
    ticket: str,
    target: str,
    branch: str,
) -> Shipment:
    id, root = new_run_id(), str(local.place.root)
    if change:
        ignored = f" It is for {change.target}, whatever --target says." * (target not in ("", change.target))
        say(f"Following up on {change.url}{ignored}")
        return Shipment(id, root, change.target, change.branch, ticket, change.number, builds_on=True)
    if not branch:
        branch_name(local.settings.local.branch_pattern, "chore", ticket, "name")  # fails before any cost
    target = await resolve_target(local, target, captured.head)
    branch *= branch != target
    return Shipment(
        id, root, target, branch, ticket, builds_on=bool(branch and await local.forge.branch(branch))
    )


async def resume(
    local: Local, say: Say, *, branch: str = "", target: str = "", allow_secrets: bool = False
) -> Outcome | None:
    """Goes on with the branch's latest run. If there is none to go on with, adopts the branch."""
    name = _checked(branch) or local.place.branch
    earlier = await local.history.latest(name or None, SHIPPING)
    if earlier and earlier.workflow.name == "ship" and earlier.state not in ("done", "stopped"):
        if target in ("", earlier.all(Shipment)[-1].target):
            return await _go_on(local, say, earlier, allow_secrets)
        return await _retarget(local, earlier, target, allow_secrets)
    if earlier and (number := subject_of(earlier).number):
        change = await local.forge.change(number)
        if change.state == "open" or (change.state == "merged" and not _tidied_after_merge(earlier)):
            if target not in ("", change.target):
                say(f"Ignoring --target: {change.url} is for {change.target}.")
            return await _go_on(local, say, earlier, allow_secrets)
        if change.state == "merged" and not await _has_more(local, name, change):
            say(f"Nothing to resume: {change.url} is merged.")
            return None
    return await _adopt(local, say, name, target, allow_secrets)


async def review(local: Local, *, branch: str = "", pick: Picker | None = None) -> Outcome:
    """Without `pick`, every new finding is posted."""
    subject, change = await _change_on(local, branch)
    inputs = [local.request("review"), Title(change.title), Seen(change, None, 0), *[Choosing()] * bool(pick)]
    return await with_picks(local, await local.start("review-here", subject, *inputs), pick)


async def with_picks(local: Local, outcome: Outcome, pick: Picker | None) -> Outcome:
    """Takes a review on past each wait for its user's choice of findings."""
    while pick and outcome.state == "waiting" and (menu := outcome.run.latest(Menu)):
        outcome = await local.resume(outcome.run.id, await pick(menu))
    return outcome


async def fix(local: Local, *, branch: str = "", include_own: bool = False) -> Outcome:
    subject, change = await _change_on(local, branch)
    request = local.request("fix", flags=["--include-own"] * include_own)
    return await local.start("fix-here", subject, request, Title(change.title))


def _checked(branch: str) -> str:
    if branch:
        branch_ref(branch)
    return branch


def _way_back(captured: Captured) -> str:
    return f"To get your changes back at any time:\n  git stash apply --index {captured.ref}"


def _allowing(secrets: bool) -> list[Value]:
    return [SecretsAllowed(everything=True)] * secrets


async def _open_change(local: Local, branch: str) -> Change | None:
    """One from the default branch, as for a release, is no place for a follow-up."""
    if not branch or branch == await local.forge.default_branch():
        return None
    return next(iter(await local.forge.changes_from(branch)), None)


async def _change_on(local: Local, branch: str) -> tuple[Subject, Change]:
    subject = await local.change_subject(_checked(branch))
    assert subject.number
    return subject, await local.forge.change(subject.number)


async def _ship(local: Local, shipment: Shipment, work: OwnWork, *inputs: Value) -> Outcome:
    await local.bring(work.commit)
    # `merge` is what the user asks for in the end, and the one word that the merge step takes.
    given = [shipment, work, Head(work.commit), local.request("merge"), Title("Uncommitted changes")]
    given += [
        OnBranch(name) for name in (local.place.branch * (not shipment.adopted), shipment.branch) if name
    ]
    subject = await local.work_subject(shipment.target)
    return await _to_the_end(local, await local.start("ship", subject, *given, *inputs))


async def _to_the_end(local: Local, outcome: Outcome) -> Outcome:
    """A run stops when somebody else merges its change, and the user is still owed a tidy tree."""
    if outcome.state == "parked" and in_review(outcome.run):  # a review is no reason to hold the change up
        outcome = await local.resume(outcome.run.id, step="pipeline")
    subject = subject_of(outcome.run)
    number = subject.number if outcome.state == "stopped" else None
    if number and (await local.forge.change(number)).state == "merged":
        return await local.start("tidy", subject, *carried(outcome.run), *outcome.run.all(UsersHead))
    return outcome


async def _go_on(local: Local, say: Say, earlier: Run, allow_secrets: bool) -> Outcome:
    allowed, stuck = _allowing(allow_secrets), earlier.state in ("failed", "parked")
    if captured := earlier.latest(Captured):
        say(_way_back(captured))
    if earlier.workflow.name == "ship":
        await local.bring(earlier.all(OwnWork)[-1].commit)
        step = "replay" if stuck and not earlier.latest(Opened) else ""
        return await _to_the_end(local, await local.resume(earlier.id, *allowed, step=step))
    subject = subject_of(earlier)
    assert subject.number
    change, now = await asyncio.gather(local.forge.change(subject.number), local.forge.branch(subject.branch))
    if change.state == "merged" and earlier.ended:
        return await local.start("tidy", subject, *carried(earlier), *earlier.all(UsersHead))
    head = now.head if now else change.head
    known = [one.sha for one in earlier.all(Head)[-1:]]
    if earlier.state in ("done", "stopped") or (stuck and known != [head]):
        published = UsersHead(head, change.url)
        outcome = await local.start("land", subject, *carried(earlier), published, *allowed)
    else:
        outcome = await local.resume(earlier.id, *allowed, step="begin" * stuck)
    return await _to_the_end(local, outcome)


async def _retarget(local: Local, earlier: Run, target: str, allow_secrets: bool) -> Outcome:
    old, work = earlier.all(Shipment)[-1], earlier.all(OwnWork)[0]
    if old.follows or earlier.latest(Opened):
        raise BadInput(f"The change is open already, for {old.target}. Change its target on the forge.")
    if not earlier.ended:
        await local.stop(earlier.id)
    shipment = replace(old, target=await resolve_target(local, target, work.parent))
    known = [*earlier.all(Captured), *earlier.all(Intent), *earlier.all(OnBranch), *_allowing(allow_secrets)]
    return await _ship(local, shipment, work, *known)


def _tidied_after_merge(run: Run) -> bool:
    landed, tidied = run.latest(Landed), run.latest(Tidied)
    return run.state == "done" and not (tidied and tidied.owed) and (landed is None or landed.how == "merged")


async def _has_more(local: Local, name: str, merged: Change) -> bool:
    branch = await local.forge.branch(name) if name == merged.branch else None
    return branch is not None and branch.head != merged.head


async def _adopt(local: Local, say: Say, name: str, target: str, allow_secrets: bool) -> Outcome:
    if not name:
        raise BadInput("HEAD is not on a branch, and there is no run to resume. Name a branch with --branch.")
    branch, change = await asyncio.gather(local.forge.branch(name), _open_change(local, name))
    if branch is None:
        remote = local.place.remote_name
        raise BadInput(
            f"Nothing to adopt: {name} has no run, and {remote} has no such branch. Push it first."
        )
    target = change.target if change else await resolve_target(local, target, branch.head)
    if name == target:
        raise BadInput(
            f"Nothing to resume on {name}, which changes are merged into. Name a branch with --branch."
        )
    clone = Home.at(local.place, local.forge).clone
    if (tip := await local.forge.branch(target)) and await clone.is_ancestor(branch.head, tip.head):
        raise BadInput(f"Nothing to adopt: {target} has every commit of {name}.")
    say(f"Adopting {name} at {branch.head[:7]}, as {local.place.remote_name} has it.")
    root, number = str(local.place.root), change.number if change else None
    shipment = Shipment(new_run_id(), root, target, name, follows=number, builds_on=True, adopted=True)
    return await _ship(local, shipment, OwnWork(branch.head, branch.head), *_allowing(allow_secrets))

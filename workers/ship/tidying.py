"""After a good run: the user's tree, the branch that they are on, and their copy of the target."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson, Problem
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.model import Branch
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import listed
from workers.context import Context
from workers.local.place import Place
from workers.ship.capture import current_branch
from workers.ship.cleaning import clean
from workers.ship.home import Home, home_of
from workers.ship.kept import discard, kept_folder
from workers.ship.replay import Shipped, shipped_key
from workers.ship.values import Captured, CleanedEarly, Landed, Shipment, Tidied

WHY = ("-m", "pipeline-worker")
NOT_CLEANED = "Your tree was not cleaned, which `resume` tries again"


@action("tidy-up")
async def tidy_up(context: Context, arguments: Arguments) -> Done:
    """Cleans the user's tree, leaves them on the feature branch, and brings their target up to date."""
    change, home, early = context.change, await home_of(context), context.latest(CleanedEarly)
    landed = context.latest(Landed) or Landed("merged" if change.state == "merged" else "green", change.head)
    head, merged = landed.head, landed.how == "merged"
    key, shipped = shipped_key(change.branch), Shipped(change.number, head)
    await context.services.records.remember(context.subject.repo, key, shipped, None)
    target = await context.forge.branch(change.target) if merged else None
    with suppress(NeedsPerson):  # in one exchange; whatever needs them says so if that fails
        await home.clone.fetch(head, target.head if target else head)
    lines = [*(() if early else await tidy_tree(context, change.branch, head, target))]
    if target:
        lines += await _whole(
            _update_target(context, home, target), f"{target.name} was not brought up to date"
        )
    with suppress(Problem):
        lines.append(
            await discard(home.place, kept_folder(context.services.settings, context.need(Shipment)))
        )
    status = context.latest(Status) or Status(f"**Merged** {change.url}")
    owed = any(line.startswith(NOT_CLEANED) for line in lines)
    return Done("done", landed, status, Tidied(tuple(filter(None, lines)), owed))


async def tidy_tree(
    context: Context, branch: str, head: str, target: Branch | None = None
) -> tuple[str, ...]:
    """`target` is given once the change is merged. Returns lines for the user."""
    if (captured := context.latest(Captured)) is None:
        return ()
    if not context.services.settings.local.cleanup:
        return ("Your changes are still in your working tree, as `local.cleanup` is off.",)
    return tuple(await _whole(_tidy_tree(context, captured, branch, head, target), NOT_CLEANED))


async def _whole(work: Awaitable[list[str]], otherwise: str) -> list[str]:
    """Ctrl-C waits for it, and trouble here is no failure of the run."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except NeedsPerson as problem:
        return [f"{otherwise}: {problem}"]
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def _tidy_tree(
    context: Context, captured: Captured, branch: str, head: str, target: Branch | None
) -> list[str]:
    home, goal = await home_of(context), None
    place = home.place
    if context.services.settings.local.switch_branch or captured.branch == branch:
        goal = branch, head
    elif target and captured.branch == target.name:
        goal = target.name, target.head
    now = await current_branch(place), await place.commit_at("HEAD")
    if now == goal:
        return [f"You are on {now[0]}."]
    if now != (captured.branch, captured.head):
        return ["You have committed or switched branches since, so your tree is as you left it."]
    if not await place.commit_at(captured.ref):
        await place.git("update-ref", captured.ref, captured.commit)
    lines = []
    if goal:
        await home.clone.fetch(goal[1])
        moved, line = await _move(context, home, captured, *goal)
        if moved:
            return [line]
        lines.append(line)
    cleaned = await clean(place, captured, captured.head, insist=True)
    return [*lines, f"Took the shipped changes out of your tree.{_left(cleaned.left)}"]


async def _move(context: Context, home: Home, captured: Captured, branch: str, head: str) -> tuple[bool, str]:
    """Straight from the captured files to the branch, so that those which are alike are not rewritten."""
    place, ref = home.place, branch_ref(branch)
    old = await place.commit_at(ref)
    if old and branch != captured.branch:
        if await _is_checked_out(place, branch) or not await home.clone.is_ancestor(old, head):
            return False, f"Did not switch: your {branch} has other commits, or is checked out elsewhere."
    elif not old:
        await place.git("update-ref", *WHY, ref, head, "")
    await _track(context, place, branch, head)
    cleaned = await clean(place, captured, head)
    if not cleaned.done:
        return (
            False,
            f"Did not go to {branch} at {head[:7]}, which also changes {listed(cleaned.left)}.",
        )
    await place.git("update-ref", *WHY, ref, head, old or head)
    if branch != captured.branch:
        # In git's own words, which `git switch -` looks for.
        why = f"checkout: moving from {captured.branch or captured.head} to {branch}"
        await place.git("symbolic-ref", "-m", why, "HEAD", ref)
    return True, f"You are on {branch}, at {head[:7]}.{_left(cleaned.left)}"


def _left(paths: list[str]) -> str:
    return f" Your newer edits are still there: {listed(paths)}." * bool(paths)


async def _track(context: Context, place: Place, branch: str, head: str) -> None:
    if await context.forge.branch(branch):
        await place.git("update-ref", *WHY, f"refs/remotes/{place.remote_name}/{branch}", head)
        if not await place.git("config", f"branch.{branch}.remote", ok=(0, 1)):
            await place.git("config", f"branch.{branch}.merge", branch_ref(branch))
            await place.git("config", f"branch.{branch}.remote", place.remote_name)


async def _is_checked_out(place: Place, branch: str) -> bool:
    listing = await place.git("worktree", "list", "--porcelain", "-z")
    return f"branch {branch_ref(branch)}".encode() in listing.split(b"\0")


async def _update_target(context: Context, home: Home, target: Branch) -> list[str]:
    place, name, ref = home.place, target.name, branch_ref(target.name)
    await home.clone.fetch(target.head)
    await place.git("update-ref", *WHY, f"refs/remotes/{place.remote_name}/{name}", target.head)
    old, captured = await place.commit_at(ref), context.latest(Captured)
    if old in ("", target.head):
        return [f"Your {name} is up to date."] * bool(old)
    # A squash gives shipped commits another id. The recovery ref still holds them.
    shipped = captured and old == captured.head and not context.need(Shipment).follows
    if not shipped and not await home.clone.is_ancestor(old, target.head):
        return [f"Your {name} has commits of its own, so it was not moved."]
    if await current_branch(place) == name:
        try:
            await place.git("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", target.head)
        except NeedsPerson:
            return [f"Your {name} was not moved, as changes or ignored files of yours are in the way."]
    elif await _is_checked_out(place, name):
        return [f"Your {name} is checked out elsewhere, so it was not moved."]
    else:
        await place.git("update-ref", *WHY, ref, target.head, old)
    return [f"Your {name} is up to date."]

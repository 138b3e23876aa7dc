"""Puts the user's work on top of what the forge has now: the open change's branch, or else the target."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson, Refused
from pipeline_worker.model import Branch, Identity, User, Value
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import code, listed
from pipeline_worker.text.wording import counted
from workers.branches.update import merge_into_draft
from workers.context import Context
from workers.ship.home import Home, home_of, take_up
from workers.ship.kept import mark_taken, with_mending
from workers.ship.values import Captured, EarlierForm, Intent, Mended, OwnWork, Shipment
from workers.values import Draft


class Shipped(Value):
    """A lasting fact about a branch. After a squash, git alone cannot tell that its commits were merged."""

    number: int
    head: str


def shipped_key(branch: str) -> str:
    return f"shipped:{branch}"


async def _own_branch(context: Context) -> Branch | None:
    intent = context.latest(Intent)
    name = intent.branch if intent else context.need(Shipment).branch
    return await context.forge.branch(name) if name else None


async def _work_now(context: Context, branch: Branch | None) -> tuple[OwnWork, Sequence[Mended]]:
    """With what the user has changed in the kept checkout."""
    work, clone = context.need(OwnWork), (await home_of(context)).clone
    mending = await with_mending(context, work.commit)
    tree, parent = mending[0] if mending else await clone.tree(work.commit), work.parent
    if branch and any(draft.commit == branch.head != draft.base for draft in context.all(Draft)):
        # The run had pushed before it stopped, and may have added to the changelog.
        parent = branch.head
        tree = await clone.reapply(work.commit, tree, parent) or tree
    if mending or parent != work.parent:
        work = replace(work, commit=await clone.stand_in(tree, parent), parent=parent)
    return work, mending[1:] if mending else ()


@action("replay-work", "ready", "conflicts", "nothing", slow=True)
async def replay_work(context: Context, arguments: Arguments) -> Done:
    """Puts the captured work on the latest commit of its branch or target."""
    shipment, home, own = context.need(Shipment), await home_of(context), await _own_branch(context)
    work, mended = await _work_now(context, own)
    if mended:
        context.run.record(
            "mended", [work, *mended], context.now(), "Took in your edits from the kept checkout."
        )
        await context.save()
        await mark_taken(context)
    onto = own or await context.code.branch(shipment.target)
    work = replace(work, base=await home.clone.merge_base(onto.head, work.parent))
    if work.base != onto.head:
        floor = await _last_published(context, home, work, onto, following=bool(own))
        # On a new branch, the user's own commits can stay just as they are.
        if own or floor != work.base or work.base == work.parent:
            moved = await _replayed(home, work, floor, onto.head) or await _gained(context, work, onto.head)
            if own and not moved:
                return await _conflicts(context, work, onto)
            work = moved or work
    empty = await home.clone.tree(work.commit) == await home.clone.tree(work.base)
    if empty and not (own and (shipment.adopted or context.latest(Intent))):
        return Done("nothing", Status(f"**Nothing to ship:** {code(onto.name)} has these changes already."))
    commits = len(await home.clone.log(work.base, work.parent))
    note = f"Shipping {counted(commits, 'commit')} of yours too, which {onto.name} lacks." * bool(commits)
    return Done("ready", *await take_up(context, work), note=note)


async def _last_published(
    context: Context, home: Home, work: OwnWork, onto: Branch, *, following: bool
) -> str:
    """The last of the user's commits that needs no shipping, though `onto` may not descend from it."""
    if work.parent == work.base:
        return work.base
    clone = home.clone
    if await clone.reapply(work.base, work.parent, onto.head) == await clone.tree(onto.head):
        return work.parent
    if following:
        tracked = await home.place.commit_at(f"refs/remotes/{home.place.remote_name}/{onto.name}")
        published = [tracked, (await context.code.branch(context.subject.branch)).head]
    else:
        published = [await _merged_head(context)]
    floor = work.base
    for commit in filter(None, published):
        with suppress(Refused):  # neither side has that commit any more
            shared = await clone.merge_base(commit, work.parent)
            floor = shared if await clone.is_ancestor(floor, shared) else floor
    return floor


async def _merged_head(context: Context) -> str:
    key = shipped_key(context.need(Captured).branch)
    shipped = await context.services.records.recall(context.subject.repo, key, Shipped)
    return shipped.head if shipped and (await context.forge.change(shipped.number)).state == "merged" else ""


async def _replayed(home: Home, work: OwnWork, floor: str, onto: str) -> OwnWork | None:
    """None if it conflicts."""
    clone, top = home.clone, onto
    entries = {entry.sha: entry for entry in await clone.log(floor, work.parent)}
    line = await home.place.line(
        "rev-list", "--first-parent", "--parents", "--reverse", f"{floor}..{work.parent}"
    )
    for commit, parent, *_ in map(str.split, line.splitlines()):
        if (tree := await clone.reapply(parent, commit, top)) is None:
            return None
        if tree != await clone.tree(top):
            entry = entries[commit]
            author = Identity(User(0, ""), entry.author_name, entry.author_email)
            top = await clone.commit(tree, [top], entry.message, author)
    tree = await clone.reapply(work.parent, work.commit, top)
    return (
        None if tree is None else replace(work, commit=await clone.stand_in(tree, top), parent=top, base=onto)
    )


async def _gained(context: Context, work: OwnWork, onto: str) -> OwnWork | None:
    """Work conflicts with its own earlier form, so this takes only what it has gained since."""
    if (earlier := context.latest(EarlierForm)) is None:
        return None
    clone = (await home_of(context)).clone
    files = await clone.diff(work.parent, work.commit)
    # A file that the user has put back as it was is no request to undo it on the branch.
    before = await clone.restrict(
        work.parent, earlier.files, [name for f in files for name in (f.path, f.old_path)]
    )
    tree = await clone.reapply(before, work.commit, onto)
    return OwnWork(await clone.stand_in(tree, onto), onto, onto) if tree else None


async def _conflicts(context: Context, work: OwnWork, onto: Branch) -> Done:
    context.run.record("replayed", await take_up(context, work), context.now())
    draft, conflicts, unmarked = await merge_into_draft(context, onto.head, f"Merge {onto.name}")
    if unmarked:
        raise NeedsPerson(by_hand(f"Your changes to {listed(unmarked)} conflict with {code(onto.name)}"))
    return Done("conflicts", draft, note=f"Newer commits on {onto.name} conflict in {listed(conflicts)}.")


@action("take-resolution")
async def take_resolution(context: Context, arguments: Arguments) -> Done:
    """Makes a resolved merge the work to ship, as one commit on the branch."""
    draft, clone, home = context.need(Draft), await context.code.clone(), await home_of(context)
    commit = await clone.stand_in(draft.tree, draft.merges)
    await home.clone.unbundle(await clone.bundle(commit, [draft.merges]))
    return Done(
        "done", *await take_up(context, OwnWork(commit, draft.merges, draft.merges, draft.in_context))
    )


def by_hand(problem: str) -> str:
    return f"{problem}. Nothing was pushed. Resolve them with `git pull --rebase --autostash`, and run again."

"""The checkout that a stopped run leaves behind, for its user to mend things in.

It is a worktree of their repository. A ref of its own says which of its files the run has already.
"""

import os
from pathlib import Path

from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.settings import Settings
from workers.context import Context
from workers.local.place import Place
from workers.ship.capture import capture, save, snapshot
from workers.ship.home import home_of
from workers.ship.values import Mended, Shipment

TAKEN = "refs/worktree/pipeline-worker"
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def kept_folder(settings: Settings, shipment: Shipment) -> Path:
    return settings.data_dir.resolve() / "kept" / shipment.id


async def _kept(context: Context) -> Place | None:
    return await _open(kept_folder(context.services.settings, context.need(Shipment)))


async def _open(folder: Path) -> Place | None:
    """None too if it was never finished."""
    if not (folder / ".git").exists():
        return None
    place = await Place.at(folder)
    return place if place.is_git and await place.commit_at(TAKEN) else None


async def _holds_nothing_new(kept: Place) -> bool:
    try:
        async with snapshot(kept) as now:
            return not now.nested and now.files == await kept.commit_at(f"{TAKEN}^{{tree}}")
    except BadInput:  # a merge is under way there
        return False


async def keep(context: Context, commit: str) -> None:
    """Lay `commit` out, unless the checkout holds edits that the run has not taken."""
    home, kept = await home_of(context), await _kept(context)
    await home.clone.fetch(commit)
    if kept is None:
        folder = kept_folder(context.services.settings, context.need(Shipment))
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not (folder / ".git").exists():
            await home.place.git(*NO_HOOKS, "worktree", "add", "-ff", "--detach", str(folder), commit)
        kept = await Place.at(folder)
    elif await _holds_nothing_new(kept):
        await kept.git(*NO_HOOKS, "checkout", "--force", "--detach", commit)
        await kept.git("clean", "--force", "-d", "--quiet")
    else:
        return
    await kept.git("update-ref", TAKEN, commit)


async def with_mending(context: Context, commit: str) -> tuple[str, Mended] | None:
    """The tree of `commit` with the edits made in the kept checkout. None if there are none."""
    if (kept := await _kept(context)) is None:
        return None
    home, before, now = await home_of(context), await kept.commit_at(TAKEN), await capture(kept)
    if now.files == await home.clone.tree(before):
        return None
    await save(kept, now)
    tree = await home.clone.reapply(before, now.commit, commit)
    if tree is None:
        raise NeedsPerson(
            f"Your edits in {kept.root} conflict with what was pushed meanwhile. Carry them to the branch by "
            "hand, remove that folder, and resume."
        )
    return tree, Mended(before, now.commit)


async def mark_taken(context: Context) -> None:
    """Call it once the mending is safe with the run."""
    if (mended := context.latest(Mended)) and (kept := await _kept(context)):
        await kept.git("update-ref", TAKEN, mended.after, mended.before, ok=(0, 1, 128))


async def discard(place: Place, folder: Path) -> str:
    """Returns a line for the user if it has to stay."""
    if (kept := await _open(folder)) is None:
        return ""
    if not await _holds_nothing_new(kept):
        return f"{kept.root} has edits that were not shipped, so it stays."
    await place.git("worktree", "remove", "--force", str(kept.root))
    return ""

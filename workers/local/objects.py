"""Gets commits from the user's repository into our cache, with no network. Theirs is only read."""

import asyncio
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from pipeline_worker.git import Clone, folders, transport
from pipeline_worker.git.repository import Repository, object_id
from workers.local.place import Place

MAX_TIPS = 32
_OBJECT_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38}|pack/pack-[0-9a-f]{40}\.(pack|idx)")


async def prefill(cache: Repository, place: Place) -> None:
    """Start an empty cache with what is on disk, as `git clone` of a path does: by hard links."""
    if place.git_dir is None or any(cache.folder.glob("refs/seen/*")) or not _is_whole(place.git_dir):
        return
    tips = await _remote_tips(place)
    if not tips or len(tips[0]) != 40:
        return
    async with folders.throwaway(cache.folder.parents[1] / "clones") as scratch:
        new = Repository(scratch / "cache")
        new.create()
        # Their git may be repacking just now. The forge has it all, so we can do without.
        with suppress(OSError):
            await asyncio.to_thread(_link_objects, place.git_dir / "objects", new.folder / "objects")
            if not await new.missing(tips):
                for tip in tips:
                    new.write(f"refs/seen/{tip}", f"{tip}\n")
                cache.folder.parent.mkdir(exist_ok=True)
                new.folder.rename(cache.folder)  # in one step, and only if there is no cache yet


async def bring(clone: Clone, place: Place, commit: str) -> None:
    """From now on every clone of this repository has the commit, as if the forge had."""
    cache = clone.objects.cache
    await clone.objects.having()
    if await cache.missing([object_id(commit)]):
        only_theirs = (commit, "--not", f"--remotes={place.remote_name}")
        listing = (await place.line("rev-list", "--boundary", *only_theirs)).split()
        known = [line[1:] for line in listing if line.startswith("-")]
        if not listing:
            return  # the forge has it
        missing = await cache.missing(known)
        shared = await _shared_tips(cache, place) if missing else []
        if missing and not shared:
            await transport.fetch_commits(cache, clone.objects.remote, missing)
        revisions = "".join(f"{line}\n" for line in (commit, *(f"^{each}" for each in shared or known)))
        pack = await place.git("pack-objects", "--revs", "--stdout", "--quiet", stdin=revisions.encode())
        await cache.run("index-pack", "--stdin", stdin=pack)
        for each in missing:
            transport.remember(cache, each)


async def _shared_tips(cache: Repository, place: Place) -> list[str]:
    """Commits that both hold, above which the user's repository can fill the cache with no fetch."""
    if place.git_dir is None or not _is_whole(place.git_dir):
        return []
    tips = {ref.name for ref in cache.folder.glob(f"refs/seen/{'[0-9a-f]' * 40}")}
    return sorted(tips.difference(await Repository(place.git_dir).missing(tips))) if tips else []


async def _remote_tips(place: Place) -> list[str]:
    newest = ("--sort=-committerdate", f"--count={MAX_TIPS}", "--format=%(objectname)")
    return sorted(
        set((await place.line("for-each-ref", *newest, f"refs/remotes/{place.remote_name}")).split())
    )


def _is_whole(git_dir: Path) -> bool:
    """A cache must hold all that its commits refer to, which a shallow, partial or borrowing clone lacks."""
    return not any(
        any(git_dir.glob(sign)) for sign in ("shallow", "objects/pack/*.promisor", "objects/info/alternates")
    )


def _link_objects(source: Path, target: Path) -> None:
    for path in source.glob("*/*"):
        name = path.relative_to(source)
        if _OBJECT_FILE.fullmatch(name.as_posix()):
            (target / name).parent.mkdir(exist_ok=True)
            try:
                os.link(path, target / name)
            except OSError:  # another disk
                shutil.copyfile(path, target / name)

"""Reads a working tree into commits. Its files, index and HEAD are never written to."""

import os
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from pipeline_worker.errors import BadInput
from pipeline_worker.git.diff import SUBMODULE, Entry, raw_entries
from pipeline_worker.git.repository import committing_as, path_text, records, terminated
from pipeline_worker.sandbox.worktree import MAX_CHANGED_FILES, UNTRACKED
from workers.local.place import Place
from workers.ship.values import Captured

RECOVERY = "refs/pipeline-worker/recovery"
MAX_NEW_MB = 200
UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# A split index would leave files of its own in the user's repository.
_QUIETLY = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", f"core.hooksPath={os.devnull}")
_NOBODY = committing_as("pipeline-worker", "pipeline-worker")


@dataclass(frozen=True)
class SpareIndex:
    place: Place
    path: Path

    async def git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {"GIT_INDEX_FILE": str(self.path), "GIT_OPTIONAL_LOCKS": "0"}
        return await self.place.git(*_QUIETLY, *args, stdin=stdin, env=env)

    async def tree(self) -> str:
        return (await self.git("write-tree")).decode().strip()

    async def put(self, entries: Sequence[Entry]) -> None:
        """Removals go first, so that a file can take a folder's place."""
        lines = sorted(f"{entry.mode} {entry.blob}\t".encode() + entry.path for entry in entries)
        await self.git("update-index", "-z", "--index-info", stdin=terminated(lines))


@dataclass(frozen=True)
class Snapshot:
    staged: str
    files: str
    index: SpareIndex
    """Holds `files`, and knows when each was last written."""
    nested: list[bytes]
    """Repositories that are no submodules."""


async def git_folder(place: Place) -> Path:
    return Path(os.fsdecode((await place.git("rev-parse", "--absolute-git-dir")).removesuffix(b"\n")))


async def current_branch(place: Place) -> str:
    ref = await place.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    return path_text(ref.strip().removeprefix(b"refs/heads/"))


async def changes(place: Place, old: str, new: str) -> dict[bytes, Entry]:
    listing = await place.git("diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", old, new)
    return {entry.path: entry for entry in raw_entries(listing)[0]}


@asynccontextmanager
async def spare_index(place: Place) -> AsyncIterator[SpareIndex]:
    with TemporaryDirectory(prefix="pipeline-worker-") as folder:
        yield SpareIndex(place, Path(folder) / "index")


@asynccontextmanager
async def snapshot(place: Place) -> AsyncIterator[Snapshot]:
    """Raises `BadInput` in the middle of a merge or the like."""
    folder = await git_folder(place)
    if doing := next((name for marker, name in UNFINISHED.items() if (folder / marker).exists()), None):
        raise BadInput(
            f"A {doing} is in progress in {place.root}. "
            f"Finish it with `git {doing} --continue`, or drop it with `git {doing} --abort`."
        )
    async with spare_index(place) as index:
        with suppress(FileNotFoundError):
            shutil.copy2(folder / "index", index.path)  # with its time, by which git knows what to reread
        if unmerged := records(await index.git("ls-files", "-z", "--unmerged")):
            name = path_text(unmerged[0].partition(b"\t")[2])
            raise BadInput(f"{name} has unresolved conflicts. Resolve them, and `git add` it.")
        staged = await index.tree()
        await index.git("add", "--update")
        untracked = records(await index.git(*UNTRACKED))
        if new := [name for name in untracked if not name.endswith(b"/")]:
            _check_size(place.root, new)
            await index.git(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=terminated(new)
            )
        yield Snapshot(staged, await index.tree(), index, [name for name in untracked if name.endswith(b"/")])


def _check_size(root: Path, names: Sequence[bytes]) -> None:
    if len(names) > MAX_CHANGED_FILES:
        amount = f"{len(names):,} files, over the limit of {MAX_CHANGED_FILES:,}"
    elif sum(_size(root / os.fsdecode(name)) for name in names) > MAX_NEW_MB << 20:
        amount = f"more than {MAX_NEW_MB} MB"
    else:
        return
    raise BadInput(
        f"The untracked files come to {amount}. Add them to .gitignore, or `git add` those you mean."
    )


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):  # editors and builds have files that last an instant
        return file.lstat().st_size
    return 0


async def capture(place: Place) -> Captured:
    head, branch = await place.commit_at("HEAD"), await current_branch(place)
    if not head:
        raise BadInput("This repository has no commit yet. Make the first one and push it, then run again.")
    async with snapshot(place) as now:
        warnings = [f"{path_text(name)} is a repository of its own, and is left out." for name in now.nested]
        warnings += await _about_submodules(now, head)
    staged = await _commit(place, now.staged, "Staged changes", head)
    commit = await _commit(place, now.files, f"Uncommitted work on {branch or head[:7]}", head, staged)
    return Captured(branch, head, now.staged, now.files, commit, warnings=tuple(warnings))


async def save(place: Place, captured: Captured) -> Captured:
    """`git stash apply --index REF` brings everything back, and the ref keeps unpushed commits alive."""
    ref = f"{RECOVERY}/{time.strftime('%Y%m%d-%H%M%S')}-{captured.commit[:7]}"
    await place.git("update-ref", ref, captured.commit)
    return replace(captured, ref=ref)


async def _commit(place: Place, tree: str, message: str, *parents: str) -> str:
    options = (f"-p{parent}" for parent in parents)
    return (await place.git("commit-tree", *options, "-m", message, tree, env=_NOBODY)).decode().strip()


async def _about_submodules(now: Snapshot, head: str) -> list[str]:
    place = now.index.place
    if not (place.root / ".gitmodules").exists():
        return []
    dirty = raw_entries(await now.index.git("diff-files", "-z", "--raw", "--ignore-submodules=none"))[0]
    warnings = [
        f"Uncommitted edits inside the submodule {path_text(entry.path)} are left out."
        for entry in dirty
        if entry.mode == SUBMODULE
    ]
    for entry in (await changes(place, head, now.files)).values():
        unpushed = ("-C", os.fsdecode(entry.path), "rev-list", "-1", entry.blob, "--not", "--remotes")
        if entry.mode == SUBMODULE and await place.git(*unpushed, ok=(0, 128)):
            name = path_text(entry.path)
            warnings.append(
                f"The submodule {name} is at {entry.blob[:7]}, which you have not pushed. CI needs it."
            )
    return warnings

"""Takes shipped work out of a working tree. Whatever has changed since it was captured stays."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.git.diff import ABSENT, SUBMODULE, Entry
from pipeline_worker.git.repository import path_text, records, terminated
from workers.local.place import Place
from workers.ship.capture import Snapshot, changes, git_folder, snapshot
from workers.ship.values import Captured

LOSSLESS = (b"unspecified", b"unset", b"lfs")
"""Values of the `filter` attribute under which git holds all of a file."""


class Cleaned(NamedTuple):
    done: bool
    left: list[str]
    """The files that stay as the user has them, or else those that are in the way."""


async def clean(place: Place, captured: Captured, commit: str, *, insist: bool = False) -> Cleaned:
    """Make files and index match `commit`, and leave HEAD to the caller. Safe to repeat, however far it got.

    A newer edit would pass for undoing what `commit` does to the same file. Then nothing is done, unless
    the caller `insist`s.
    """
    index = await git_folder(place) / "index"
    if _lock_of(index).exists():
        raise NeedsPerson(f"Another git command is at work. If none is, remove {_lock_of(index)}.")
    async with snapshot(place) as now:
        wanted = await changes(place, now.files, commit)
        restaged = await _staged_since(place, captured, now, commit)
        edited = {*(await changes(place, captured.files, now.files)).keys() & wanted.keys(), *restaged}
        edited |= await _unseen_edits(now, wanted)
        blocked = _blocked(place.root, wanted, edited)
        clashes = (edited | blocked) & (await changes(place, captured.files, commit)).keys()
        if clashes and not insist:
            return Cleaned(False, sorted(map(path_text, clashes)))
        stays = edited | blocked
        await _write_files(now, [entry for path, entry in wanted.items() if path not in stays])
        await now.index.put([entry for path, entry in wanted.items() if path in stays])
        await now.index.put(list(restaged.values()))
        _install(now.index.path, index)
    return Cleaned(True, sorted(map(path_text, stays)))


async def _staged_since(place: Place, captured: Captured, now: Snapshot, commit: str) -> dict[bytes, Entry]:
    """Entries of the index whose content is saved nowhere else."""
    if now.staged == captured.staged:
        return {}
    staged, *others = [
        await changes(place, old, now.staged) for old in (captured.staged, captured.files, commit)
    ]
    return {path: entry for path, entry in staged.items() if all(path in other for other in others)}


async def _unseen_edits(now: Snapshot, wanted: Mapping[bytes, Entry]) -> set[bytes]:
    """Files with content that no capture holds: git was told to overlook them, or a filter strips it."""
    place, paths = now.index.place, terminated(wanted)
    flags = records(await now.index.git("ls-files", "-z", "-v"))
    words = (await place.git("check-attr", "-z", "--stdin", "filter", stdin=paths)).split(b"\0")
    doubtful = {line[2:] for line in flags if not line.startswith(b"H")}
    doubtful.update(path for path, name in zip(words[::3], words[2::3], strict=False) if name not in LOSSLESS)
    found = set()
    for path in doubtful & wanted.keys():
        file = place.root / os.fsdecode(path)
        if wanted[path].old_mode.startswith("100") and file.is_file():
            saved = await place.git("cat-file", "--filters", f"{now.files}:{os.fsdecode(path)}")
            if saved != file.read_bytes():
                found.add(path)
    return found


def _blocked(root: Path, wanted: Mapping[bytes, Entry], edited: Collection[bytes]) -> set[bytes]:
    """New files whose place is taken. Git itself would write over an ignored one, or a whole submodule."""
    leaving = {
        root / os.fsdecode(p) for p, entry in wanted.items() if entry.mode == ABSENT and p not in edited
    }
    return {
        path
        for path, entry in wanted.items()
        if (entry.old_mode == ABSENT or (entry.old_mode == SUBMODULE and entry.mode != ABSENT))
        and not leaving.issuperset(_occupants(root, entry))
    }


def _occupants(root: Path, entry: Entry) -> Iterator[Path]:
    name = PurePosixPath(os.fsdecode(entry.path))
    for path in (root / part for part in (*reversed(name.parents[:-1]), name)):
        if _is_no_folder(path):
            yield path
            return
    if entry.mode != SUBMODULE:
        yield from filter(_is_no_folder, (root / name).rglob("*"))


def _is_no_folder(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


async def _write_files(now: Snapshot, entries: list[Entry]) -> None:
    """By a two-way merge, which refuses if a file has been saved again since the snapshot."""
    before = now.index.path.with_name("before")
    shutil.copy2(now.index.path, before)
    await now.index.put(entries)
    tree = await now.index.tree()
    before.replace(now.index.path)
    await now.index.git("read-tree", "-m", "-u", "--no-recurse-submodules", now.files, tree)


def _install(spare: Path, index: Path) -> None:
    """Under git's own lock, which is held for no longer than two renames."""
    ready = index.with_name("index.pipeline-worker")
    shutil.copy2(spare, ready)
    try:
        _lock_of(index).touch(exist_ok=False)
    except FileExistsError:
        ready.unlink()
        raise NeedsPerson("Another git command took the index while I cleaned. See `git status`.") from None
    ready.replace(_lock_of(index))
    _lock_of(index).replace(index)


def _lock_of(index: Path) -> Path:
    return index.with_name("index.lock")

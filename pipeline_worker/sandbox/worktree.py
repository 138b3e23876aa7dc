"""Moving files between the trusted clone and a checkout that untrusted code writes to.

Only plumbing runs here, with the clone's configuration and an index that commands cannot see. None of it
enters a nested repository, which is how `git add` and `git status` come to run a job's filters.
"""

import os
import shutil
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.git import folders
from pipeline_worker.git.diff import SUBMODULE, raw_entries
from pipeline_worker.git.repository import Repository, path_text, records, terminated
from pipeline_worker.sandbox.launch import JobFolders
from pipeline_worker.sandbox.project import SOURCE_SUFFIXES, any_of

MAX_CHANGED_FILES = 20_000
# Never part of a change, even in a repository that forgot to ignore them.
ALWAYS_IGNORED = (
    *("__pycache__/", "*.pyc", "*.egg-info/", ".pytest_cache/", ".ruff_cache/", ".mypy_cache/", ".coverage"),
    *(".hypothesis/", ".tox/", ".venv/", "node_modules/", ".eslintcache", ".gradle/"),
)
UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard", *(f"-x{each}" for each in ALWAYS_IGNORED))


@dataclass(frozen=True)
class Moment:
    """By default, one before the checkout was made."""

    file_time: int = 0
    ignored: frozenset[bytes] = frozenset()


class WorkTree:
    def __init__(self, git: Repository, job: JobFolders, max_change_mb: int) -> None:
        self._git = git
        self._job = job
        self._max_change_mb = max_change_mb
        self._leftovers: set[PurePosixPath] = set()
        self._env = {
            "GIT_WORK_TREE": str(job.checkout),
            "GIT_INDEX_FILE": str(job.index),
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "checkout.workers",
            "GIT_CONFIG_VALUE_0": str(min(os.cpu_count() or 1, 4)),
        }

    def tracked_count(self) -> int:
        with self._job.index.open("rb") as index:
            return int.from_bytes(index.read(12)[8:])

    async def reset(self, tree: str) -> None:
        """Make the tracked files match a commit or tree. Untracked ones stay."""
        await self._run("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)

    async def discard_new_files(self) -> None:
        for name in await self._new_files():
            path = _relative(name)
            (self._job.checkout / path).unlink()
            with suppress(OSError):
                for parent in path.parents[:-1]:
                    (self._job.checkout / parent).rmdir()

    async def record(self, only: Collection[str] | None = None) -> str:
        """Store the files as they are now, or only the named tracked ones, and give the tree."""
        listing = await self._run("diff-files", "-z", "--raw", "--ignore-submodules=all")
        gone: list[bytes] = []
        changed = await self._new_files() if only is None else []
        for entry in raw_entries(listing)[0]:
            if entry.old_mode != SUBMODULE and (only is None or path_text(entry.path) in only):
                kept = entry.letter != "D" and self._size(entry.path) is not None
                (changed if kept else gone).append(entry.path)
        self._check_size(changed)
        if gone:
            await self._run("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
        if changed:
            await self._run("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(changed))
        return (await self._run("write-tree")).decode().strip()

    async def ignored(self) -> set[bytes]:
        """Ignored files and folders."""
        names = records(await self._run(*UNTRACKED, "--ignored", "--directory"))
        # Git also lists a folder that merely holds nothing else, and a new file there would be lost with it.
        holders = {folder for name in names for folder in _relative(name).parents}
        return {name for name in names if _relative(name) not in holders}

    async def disown_new_files(self, ignored_before: set[bytes]) -> None:
        """Keep what is untracked now out of every later record, whatever becomes of .gitignore."""
        names = [*await self._new_files(), *(await self.ignored() - ignored_before)]
        self._leftovers.update(map(_relative, names))

    async def moment(self) -> Moment:
        ignored = frozenset(await self.ignored())
        # The file system's clock, which may lag ours.
        os.utime(self._job.root)
        return Moment(self._job.root.stat().st_ctime_ns, ignored)

    async def sort_out(self, since: Moment) -> list[str]:
        """Deal with the files written since then that a record would skip, and name those that it still will.

        Source beside tracked files counts as the agent's, even if a check made it first. New ignored files
        are removed, or checks would pass with their help and CI would not.
        """

        def written(path: PurePosixPath) -> bool:
            return (self._job.checkout / path).lstat().st_ctime_ns >= since.file_time

        rewritten = set(filter(written, filter(self._left_over, map(_relative, await self._untracked()))))
        if source := {path for path in rewritten if path.suffix in SOURCE_SUFFIXES}:
            tracked = {_relative(name).parent for name in records(await self._run("ls-files", "-z"))}
            self._leftovers -= {path for path in source if path.parent in tracked}
        cache = any_of(*(pattern.rstrip("/") for pattern in ALWAYS_IGNORED))
        ignored = map(_relative, await self.ignored() - since.ignored)
        new = [path for path in ignored if written(path) and not cache.match(path.name)]
        for path in new:
            await folders.remove(self._job.checkout / path)
        return sorted(path_text(os.fsencode(path)) for path in (*new, *filter(self._left_over, rewritten)))

    def leftovers(self) -> list[bytes]:
        """The disowned files and folders."""
        return sorted(
            os.fsencode(path) for path in self._leftovers if self._leftovers.isdisjoint(path.parents)
        )

    async def give_repository(self, head: str, alternate: Path) -> None:
        """Give commands a .git of their own, at the commit just checked out. We never read it back."""
        own = Repository(self._job.root / "git")
        own.create(bare=False, alternates=[alternate])
        own.write("HEAD", f"{head}\n")
        own.write("info/exclude", "\n".join(ALWAYS_IGNORED))
        # With its time, by which git knows which files it must look at again.
        shutil.copy2(self._job.index, own.folder / "index")
        with suppress(FileNotFoundError):
            shutil.copy(self._git.folder / "shallow", own.folder)
        await folders.remove(self._job.checkout / ".git")
        own.folder.rename(self._job.checkout / ".git")

    async def _run(self, *args: str, stdin: bytes = b"") -> bytes:
        return await self._git.run(*args, stdin=stdin, env=self._env)

    async def _untracked(self) -> list[bytes]:
        # A nested repository is listed as a folder, and left out.
        return [name for name in records(await self._run(*UNTRACKED)) if not name.endswith(b"/")]

    async def _new_files(self) -> list[bytes]:
        return [name for name in await self._untracked() if not self._left_over(_relative(name))]

    def _left_over(self, path: PurePosixPath) -> bool:
        return path in self._leftovers or not self._leftovers.isdisjoint(path.parents)

    def _size(self, name: bytes) -> int | None:
        """None for what git cannot store, such as a pipe."""
        status = (self._job.checkout / _relative(name)).lstat()
        return status.st_size if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None

    def _check_size(self, changed: Sequence[bytes]) -> None:
        if len(changed) > MAX_CHANGED_FILES:
            problem = f"{len(changed):,} files, over the limit of {MAX_CHANGED_FILES:,}"
        elif sum(self._size(name) or 0 for name in changed) > self._max_change_mb << 20:
            problem = f"more than {self._max_change_mb} MB of files (the operator's sandbox.change_mb)"
        else:
            return
        raise NeedsPerson(f"The job changed {problem}. If they are build output, add them to .gitignore.")


def _relative(name: bytes) -> PurePosixPath:
    return PurePosixPath(os.fsdecode(name))

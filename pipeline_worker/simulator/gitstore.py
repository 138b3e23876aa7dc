"""A bare repository on disk."""

import asyncio
import itertools
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.diffs import FileDiff, parse_diff

NO_COMMIT = "0" * 40
CONFIG = """\
[core]
repositoryformatversion = 0
bare = {bare}
[gc]
auto = 0
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
"""
LOG_FORMAT = "--format=%H%n%T%n%P%n%an%n%ae%n%cn%n%ce%n%ct%n%B"
BAD_REF = r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$"


@dataclass(frozen=True)
class Entry:
    """A file that is not plain: `100755` is executable, `120000` a link, `160000` a submodule's commit id."""

    content: str | bytes
    mode: str = "100755"


Files = Mapping[str, str | bytes | Entry | None]


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    author: str
    email: str
    committer: str
    committer_email: str
    time: datetime
    message: str

    @property
    def title(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True)
class Listed:
    path: str
    mode: str
    kind: str
    oid: str
    size: str


class GitFailed(Exception):
    """Git exited with an error, which is the message."""


def lay_out(folder: Path, head: str, *, bare: bool, borrow_from: Path | None = None) -> None:
    """What `git init` makes, without the cost of a process."""
    (folder / "objects/info").mkdir(parents=True)
    (folder / "refs/heads").mkdir(parents=True)
    (folder / "HEAD").write_text(f"{head}\n")
    (folder / "config").write_text(CONFIG.format(bare=str(bare).lower()))
    if borrow_from:
        (folder / "objects/info/alternates").write_text(f"{borrow_from / 'objects'}\n")


async def run_git(folder: Path, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
    }
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "git", *arguments, cwd=folder, env=environment | variables, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        output, errors = await process.communicate(stdin)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
        raise
    if process.returncode:
        raise GitFailed(errors.decode(errors="replace"))
    return output


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)


def _file_command(path: str, content: str | bytes | Entry | None) -> bytes:
    quoted = '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    if content is None:
        return os.fsencode(f"D {quoted}\n")
    entry = content if isinstance(content, Entry) else Entry(content, "100644")
    if entry.mode == "160000":
        return os.fsencode(f"M 160000 {os.fsdecode(entry.content)} {quoted}\n")
    return os.fsencode(f"M {entry.mode} inline {quoted}\n") + _data(entry.content)


def _parse_commit(record: str) -> Commit:
    sha, tree, parents, author, email, committer, committer_email, seconds, message = record.split("\n", 8)
    when = datetime.fromtimestamp(int(seconds), UTC)
    return Commit(sha, tree, tuple(parents.split()), author, email, committer, committer_email, when, message)


class GitStore:
    """Refs change only through `set_ref`, which never yields, so a check followed by a move is atomic."""

    def __init__(self, folder: Path, default_branch: str, parent: "GitStore | None" = None) -> None:
        self.folder = folder.resolve()
        self.refs: dict[str, str] = {}
        self.commits: dict[str, Commit] = parent.commits if parent else {}
        """Every commit that `log` has listed, so that payloads can be built without waiting."""
        self._made = itertools.count()
        self._diffs: dict[tuple[str, str], list[FileDiff]] = {}
        head = f"ref: refs/heads/{default_branch}"
        lay_out(self.folder, head, bare=True, borrow_from=parent.folder if parent else None)

    async def run(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        return await run_git(self.folder, *arguments, stdin=stdin, GIT_DIR=".", **variables)

    def can_hold(self, ref: str) -> bool:
        clashes = any(other.startswith(f"{ref}/") or ref.startswith(f"{other}/") for other in self.refs)
        return ref.startswith("refs/") and not re.search(BAD_REF, ref) and not clashes

    def set_default(self, branch: str) -> None:
        (self.folder / "HEAD").write_text(f"ref: refs/heads/{branch}\n")

    def set_ref(self, ref: str, sha: str) -> None:
        path = self.folder / ref
        if sha == NO_COMMIT:
            del self.refs[ref]
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)
            return
        self.refs[ref] = sha
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "next-ref"
        draft.write_text(f"{sha}\n")
        draft.replace(path)

    async def commit(
        self, author: Account, message: str, parents: Sequence[str], files: Files, tree: str = ""
    ) -> str:
        """Write a commit that no ref points to yet: `files` over `tree`, or over the first parent."""
        who, now = f"{author.login} <{author.email}>", int(time.time())
        # The author's time steps back, so that like commits made in one second still differ.
        people = f"author {who} {now - next(self._made)} +0000\ncommitter {who} {now} +0000\n"
        script = [f"commit refs/draft\nmark :1\n{people}".encode(), _data(message)]
        script += [f"{'merge' if index else 'from'} {sha}\n".encode() for index, sha in enumerate(parents)]
        if tree:
            script.append(f'M 040000 {tree} ""\n'.encode())
        script += [_file_command(path, content) for path, content in files.items()]
        script.append(b"\nget-mark :1\nreset refs/draft\n\n")
        return (await self.run("fast-import", "--quiet", stdin=b"".join(script))).decode().strip()

    async def log(self, head: str, *without: str, limit: int = -1) -> list[Commit]:
        """Oldest first."""
        excluded = [f"^{sha}" for sha in without if sha != NO_COMMIT]
        output = await self.run("log", "-z", "--reverse", f"-n{limit}", LOG_FORMAT, head, *excluded, "--")
        commits = [_parse_commit(record) for record in output.decode(errors="replace").split("\0")[:-1]]
        self.commits.update((commit.sha, commit) for commit in commits)
        return commits

    async def resolve(self, name: str) -> Commit | None:
        """The commit that a branch name, ref or commit id stands for."""
        for ref in (f"refs/heads/{name}", f"refs/{name}", name):
            name = self.refs.get(ref, name)
        if name in self.commits:
            return self.commits[name]
        if re.fullmatch("[0-9a-f]{7,40}", name):
            with suppress(GitFailed, IndexError):
                return (await self.log(name, limit=1))[0]
        return None

    async def entry(self, sha: str, path: str) -> tuple[str, str] | None:
        """A path's mode and object id."""
        with suppress(GitFailed, ValueError):
            mode, _, oid = (await self.run("ls-tree", "-z", sha, "--", path)).partition(b"\t")[0].split()
            return mode.decode(), oid.decode()
        return None

    async def listing(self, sha: str, folder: str) -> list[Listed]:
        """What is directly in a folder."""
        output = await self.run("ls-tree", "-z", "--long", sha, "--", f"{folder or '.'}/")
        records = [record.partition("\t") for record in output.decode(errors="replace").split("\0")[:-1]]
        return [Listed(path, *facts.split()) for facts, _, path in records]

    async def read(self, sha: str, path: str) -> bytes | None:
        with suppress(GitFailed):
            return await self.run("cat-file", "blob", f"{sha}:{path}")
        return None

    async def merge_base(self, one: str, other: str) -> str:
        with suppress(GitFailed):
            return (await self.run("merge-base", one, other)).decode().strip()
        return ""

    async def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None on a conflict."""
        with suppress(GitFailed):
            return (await self.run("merge-tree", "--write-tree", ours, theirs)).decode().strip()
        return None

    async def diff(self, old: str, new: str) -> list[FileDiff]:
        if (old, new) not in self._diffs:
            output = await self.run("diff-tree", "-r", "-z", "-M", "--raw", "--patch", old, new)
            self._diffs[old, new] = parse_diff(output)
        return self._diffs[old, new]

    async def copy_from(self, other: "GitStore", sha: str) -> None:
        await self.run("fetch", "--quiet", "--no-write-fetch-head", "--no-auto-gc", str(other.folder), sha)

    async def check_out(self, sha: str, folder: Path) -> None:
        lay_out(folder / ".git", sha, bare=False, borrow_from=self.folder)
        await run_git(folder, "read-tree", "-u", "--reset", sha)

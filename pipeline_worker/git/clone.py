"""A job's trusted repository. It has no work tree, and nothing from the repository ever runs in it."""

import asyncio
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.fence import pass_fence
from pipeline_worker.git import transport
from pipeline_worker.git.diff import (
    ABSENT,
    EXECUTABLE,
    FILE,
    Entry,
    FileDiff,
    file_diffs,
    raw_entries,
)
from pipeline_worker.git.objects import Objects
from pipeline_worker.git.repository import Repository, committing_as, path_text, records, terminated
from pipeline_worker.model import FileEdit, Identity, Value

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")
_RENAMES = ("--find-renames", "-l5000")
_TEXT_UP_TO_16_MB = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.bigFileThreshold",
    "GIT_CONFIG_VALUE_0": "16m",
}


class Merged(Value, frozen=True):
    tree: str
    """Holds conflict markers in the files named by `conflicts`."""
    conflicts: tuple[str, ...] = ()


class LogEntry(Value, frozen=True):
    sha: str
    author_name: str
    author_email: str
    message: str


class Clone:
    """Commits and trees are named by their full ids. Every method fetches the commits that it lacks."""

    def __init__(self, repo_key: str, objects: Objects) -> None:
        self.repo_key = repo_key
        self.objects = objects
        self._trees: dict[str, str] = {}

    async def fetch(self, *commits: str) -> None:
        """Get several commits in one exchange. Those already here cost no network."""
        await self.objects.having(*commits)

    async def fetch_branch(self, name: str) -> str:
        """The branch's head as the forge has it now. Raises `NotFound` if there is no such branch."""
        return await self.objects.branch(name)

    async def merge_base(self, a: str, b: str) -> str:
        git = await self.objects.relating(a, b)
        if base := (await git.run("merge-base", a, b, ok=(0, 1))).decode().strip():
            return self.objects.made(base)
        raise NeedsPerson(f"Commits {a[:12]} and {b[:12]} share no history. Rebase one onto the other.")

    async def is_ancestor(self, a: str, b: str) -> bool:
        """Whether `b` is `a` or descends from it."""
        git = await self.objects.relating(a, b)
        return not await git.run("rev-list", "--max-count=1", a, f"^{b}")

    async def log(self, base: str, head: str) -> list[LogEntry]:
        """The commits that `head` has and `base` lacks, oldest first."""
        git = await self.objects.relating(base, head)
        # The repository may be a user's own, whose settings would change the output.
        shape = ("--format=%H%n%an%n%ae%n%B", "--no-show-signature", "--encoding=UTF-8")
        output = await git.run("log", "-z", "--topo-order", "--reverse", *shape, f"{base}..{head}")
        commits = (each.decode(errors="replace").split("\n", 3) for each in records(output))
        return [LogEntry(sha, name, email, message.rstrip()) for sha, name, email, message in commits]

    async def tree(self, commit: str) -> str:
        if commit not in self._trees:
            git = await self.objects.having(commit)
            self._trees[commit] = self.made_tree(await git.line("rev-parse", f"{commit}^{{tree}}"))
        return self._trees[commit]

    def made_tree(self, tree: str) -> str:
        """Note a tree that git has just given, so that no process need ask about it."""
        self._trees[tree] = tree
        return self.objects.made(tree)

    async def files(self, commit: str) -> list[str]:
        git = await self.objects.having(commit)
        return [path_text(path) for path in records(await git.run("ls-tree", "-rz", "--name-only", commit))]

    async def read(self, commit: str, path: str) -> bytes | None:
        """A file's content, or None if there is no such file. A symlink gives its target's name."""
        return (await self.read_many(commit, [path])).get(path)

    async def read_many(self, commit: str, paths: Collection[str]) -> dict[str, bytes]:
        """The content of those paths that are files, for the cost of one `read`."""
        git = await self.objects.having(commit)
        legal = [path for path in paths if "\0" not in path and not {"", ".", ".."} & set(path.split("/"))]
        contents = await _blobs(git, [f"{commit}:{path}" for path in legal])
        return {path: content for path, content in zip(legal, contents, strict=True) if content is not None}

    async def diff(self, base: str, head: str, *, attributes: str | None = None) -> list[FileDiff]:
        """`attributes` names the trusted commit whose .gitattributes say what is generated or vendored."""
        git = await self.objects.having(base, head, attributes or base)
        shape = ("-z", "--raw", "--numstat", "--patch")
        output = await git.run(*_DIFF, *_RENAMES, *shape, base, head, env=_TEXT_UP_TO_16_MB)
        paths = [entry.path for entry in raw_entries(output)[0]]
        marks = await _linguist_marks(git, attributes, paths) if attributes and paths else {}
        return await asyncio.to_thread(lambda: list(file_diffs(output, marks)))

    async def patch(self, base: str, head: str, *, context: int = 3) -> bytes:
        """What `git apply` takes."""
        git = await self.objects.having(base, head)
        return await git.run(*_DIFF, *_RENAMES, "--patch", "--binary", f"-U{context}", base, head)

    async def edits(self, base: str, head: str) -> list[FileEdit]:
        """The change as whole files, for a forge's commit API."""
        git = await self.objects.having(base, head)
        entries = await _changes(git, base, head)
        for entry in entries:
            name = path_text(entry.path)
            if entry.mode not in (ABSENT, FILE, EXECUTABLE) or name.encode() != entry.path:
                raise NeedsPerson(
                    f"The forge's API cannot commit {name}: it is a symlink or a submodule, or its name is "
                    "not UTF-8. Commit it by hand."
                )
        contents = await _blobs(git, [entry.blob for entry in entries])
        return [
            FileEdit(path_text(entry.path), content, entry.letter == "A", entry.mode == EXECUTABLE)
            for entry, content in zip(entries, contents, strict=True)
        ]

    async def commit(self, tree: str, parents: Sequence[str], message: str, identity: Identity) -> str:
        return await self._commit(tree, parents, message, identity.name, identity.email)

    async def stand_in(self, tree: str, *parents: str) -> str:
        """A commit that is never pushed, for where git will not take a tree."""
        return await self._commit(tree, parents, "Work in progress", "pipeline-worker", "")

    async def merge(self, ours: str, theirs: str) -> Merged:
        await self.merge_base(ours, theirs)
        return await self._merge(ours, theirs)

    async def reapply(self, base: str, draft: str, onto: str) -> str | None:
        """The tree of `onto` with the changes from `base` to `draft`, or None if they conflict."""
        await self.fetch(base, draft, onto)
        root = await self.stand_in(base)
        merged = await self._merge(
            *await asyncio.gather(self.stand_in(onto, root), self.stand_in(draft, root))
        )
        return None if merged.conflicts else merged.tree

    async def restrict(self, base: str, tree: str, paths: Collection[str]) -> str:
        """The tree of `base` with only the changes that `tree` makes to these files."""
        git = await self.objects.having(base, tree)
        wanted = set(paths)
        kept = [entry for entry in await _changes(git, base, tree) if path_text(entry.path) in wanted]
        lines = terminated(f"{entry.mode} {entry.blob}\t".encode() + entry.path for entry in kept)
        return await self._amended(git, base, lines)

    async def with_file(self, base: str, path: str, content: bytes) -> str:
        """The tree of `base` with this one file written."""
        git = await self.objects.having(base)
        blob = await git.line("hash-object", "-w", "--stdin", stdin=content)
        return await self._amended(git, base, terminated([f"100644 {blob}\t{path}".encode()]))

    async def _amended(self, git: Repository, base: str, entries: bytes) -> str:
        with _spare_index(git) as env:
            await git.run("read-tree", base, env=env)
            await git.run("update-index", "-z", "--index-info", stdin=entries, env=env)
            return self.made_tree(await git.line("write-tree", env=env))

    async def bundle(self, commit: str, known: Sequence[str]) -> bytes:
        """`commit` and its history, less what the forge already has in `known`. Empty if that is nothing."""
        git = await self.objects.having(commit, *known)
        for each in known:
            await self.objects.relating(each, commit)
        excluded = [f"^{each}" for each in known]
        git.write(f"refs/bundled/{commit}", f"{commit}\n")
        try:
            return await git.run("bundle", "create", "--quiet", "-", f"refs/bundled/{commit}", *excluded)
        except NeedsPerson:
            if await git.run("rev-list", "--max-count=1", commit, *excluded):
                raise
            return b""  # git refuses to make an empty bundle

    async def unbundle(self, data: bytes) -> None:
        """Restore a bundle's commits, fetching those that they build on."""
        if not data:
            return
        header, _, pack = data.partition(b"\n\n")
        needed = re.findall(r"(?m)^-([0-9a-f]{40})", header.decode(errors="replace"))
        git = await self.objects.having(*needed)
        await git.run("index-pack", "--stdin", "--fix-thin", stdin=pack)

    async def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Move a branch forward from `expected`, or with None create it. Safe to repeat.

        Raises `Superseded` if the branch is anywhere else, and `Refused` if the forge says no.
        """
        git = await self.objects.having(commit, expected or commit)
        if expected and not await self.is_ancestor(expected, commit):
            raise BadInput(f"Pushing {commit[:12]} would drop commits from {branch}. Build on its head.")
        await pass_fence()
        await transport.push(git, self.objects.remote, commit, branch, expected)

    async def _commit(self, tree: str, parents: Sequence[str], message: str, name: str, email: str) -> str:
        git = await self.objects.having(tree, *parents)
        env = committing_as(name, email)
        options = [f"-p{parent}" for parent in parents]
        text = (message.replace("\0", "").rstrip() + "\n").encode(errors="replace")
        commit = await git.line("commit-tree", *options, f"{tree}^{{tree}}", stdin=text, env=env)
        if tree in self._trees:
            self._trees[commit] = self._trees[tree]
        return self.objects.made(commit)

    async def _merge(self, ours: str, theirs: str) -> Merged:
        git = await self.objects.having()
        output = await git.run("merge-tree", "--write-tree", "-z", "--name-only", ours, theirs, ok=(0, 1))
        listing, conflicted, messages = output.partition(b"\0\0")
        tree, *paths = listing.rstrip(b"\0").split(b"\0")
        if conflicted and not paths:
            # Some conflicts, such as a folder renamed two ways, leave no file unmerged.
            paths = re.findall(rb"([^\0]+)\0CONFLICT[^\0]*\0CONFLICT", messages) or [b"."]
        return Merged(self.made_tree(tree.decode()), tuple(path_text(path) for path in paths))


@contextmanager
def _spare_index(git: Repository) -> Iterator[dict[str, str]]:
    index = git.spare_path()
    try:
        yield {"GIT_INDEX_FILE": str(index)}
    finally:
        index.unlink(missing_ok=True)


async def _changes(git: Repository, base: str, head: str) -> list[Entry]:
    return raw_entries(await git.run(*_DIFF, "-z", "--raw", base, head))[0]


async def _blobs(git: Repository, names: Sequence[str]) -> list[bytes | None]:
    requests = [name.encode() for name in names]
    output = io.BytesIO(await git.run("cat-file", "--batch", "-z", stdin=terminated(requests)))
    contents: list[bytes | None] = []
    for request in requests:
        header = output.readline()
        if found := re.fullmatch(rb"[0-9a-f]{40} (\w+) (\d+)\n", header):
            content = output.read(int(found[2]) + 1)[:-1]
            contents.append(content if found[1] == b"blob" else None)
        else:
            contents.append(None)
            if header.startswith(request[:41]):
                # The answer repeats the request, line breaks and all.
                for _ in range(request.count(b"\n")):
                    output.readline()
    return contents


async def _linguist_marks(git: Repository, commit: str, paths: Sequence[bytes]) -> dict[bytes, set[bytes]]:
    names = ("linguist-generated", "linguist-vendored")
    with _spare_index(git) as env:
        await git.run("read-tree", commit, env=env)
        output = await git.run(
            "check-attr", "--cached", "--stdin", "-z", *names, stdin=terminated(paths), env=env
        )
    marks = defaultdict(set)
    fields = iter(records(output))
    for path, name, value in zip(fields, fields, fields, strict=True):
        if value in (b"set", b"true"):
            marks[path].add(name)
    return marks

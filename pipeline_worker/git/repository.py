"""Running git in a repository of our own, untouched by the machine's configuration."""

import os
import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.disk import need_room
from pipeline_worker.errors import BadInput, NeedsPerson, RetryLater
from pipeline_worker.git.child import Child

MAX_OUTPUT = 256 << 20
_OBJECT_ID = re.compile(r"[0-9a-f]{40}")
_ILLEGAL_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|\Z)|^/|[/.]\Z|^\Z")
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_CONFIG = """[core]
repositoryformatversion = 0
bare = {bare}
quotePath = false
logAllRefUpdates = false
[gc]
auto = 0
[maintenance]
auto = false
"""
# This file outranks every .gitattributes, so that bytes go in and out of a checkout unchanged.
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding\n"


def object_id(text: str) -> str:
    if not _OBJECT_ID.fullmatch(text):
        raise BadInput(f"{text[:80]!r} is not a commit id. Give all 40 hexadecimal digits.")
    return text


def branch_ref(name: str) -> str:
    if _ILLEGAL_IN_BRANCH.search(name):
        raise BadInput(f"Git does not allow {name[:200]!r} as a branch name. Choose another.")
    return f"refs/heads/{name}"


def path_text(path: bytes) -> str:
    """A path that can be stored and shown. Bytes that are not UTF-8 are spelt as escapes."""
    return path.decode(errors="backslashreplace")


def records(output: bytes) -> list[bytes]:
    """Split the output of a command run with `-z`."""
    return output.split(b"\0")[:-1]


def terminated(items: Iterable[bytes]) -> bytes:
    """Input for a command run with `-z`."""
    return b"".join(item + b"\0" for item in items)


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes
    stderr: str


@dataclass(frozen=True)
class Repository:
    """A git folder that no untrusted code can write to."""

    folder: Path

    def create(self, *, bare: bool = True, alternates: Iterable[str | Path] = ()) -> None:
        """What `git init` does, without a process. Safe to repeat, and to race."""
        if (self.folder / "HEAD").exists():
            return
        for name in ("objects/info", "objects/pack", "refs/heads", "info", "hooks"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        self.write("config", _CONFIG.format(bare=str(bare).lower()))
        self.write("info/attributes", _ATTRIBUTES)
        self.write("objects/info/alternates", "".join(f"{path}\n" for path in alternates))
        self.write("HEAD", "ref: refs/heads/unborn\n")

    def write(self, name: str, text: str) -> None:
        """Replace one of git's own files in a single step."""
        draft, target = self.spare_path(), self.folder / name
        draft.write_text(text)
        target.parent.mkdir(exist_ok=True)
        draft.replace(target)

    def spare_path(self) -> Path:
        return self.folder / f"tmp_{uuid.uuid4().hex}"

    async def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float = 300
    ) -> Outcome:
        """Run git, and leave its exit status for the caller to judge."""
        path = os.environ.get("PATH", os.defpath)
        environment = {"PATH": path, "GIT_DIR": str(self.folder), **_ENVIRONMENT, **(env or {})}
        cwd = Path(environment.get("GIT_WORK_TREE", self.folder))
        try:
            child = Child(["git", *args], env=environment, cwd=cwd, stdin=stdin, max_output=MAX_OUTPUT)
        except FileNotFoundError as error:
            raise NeedsPerson(f"Cannot start git: {error}. Install git 2.38 or newer.") from error
        async with child:
            if not await child.ended(timeout):
                raise RetryLater(f"git {args[0]} did not finish within {timeout:.0f} seconds.")
        if child.overflowed:
            raise NeedsPerson(f"git {args[0]} gave over {MAX_OUTPUT >> 20} MB. Split the change up.")
        if child.exited.result():
            need_room(self.folder)
        return Outcome(child.exited.result(), bytes(child.stdout), child.stderr.decode(errors="replace"))

    async def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
    ) -> bytes:
        outcome = await self.attempt(*args, stdin=stdin, env=env)
        if outcome.status in ok:
            return outcome.stdout
        reason = outcome.stderr.strip()[:1000]
        if outcome.status == 129:
            raise NeedsPerson(f"This git is too old for our use of `git {args[0]}`. Install 2.38 or newer.")
        if outcome.status < 0 or "No space left" in reason:
            raise RetryLater(f"git {args[0]} ran out of disk or was killed on the worker. {reason}")
        raise NeedsPerson(f"git {args[0]} failed: {reason}")

    async def line(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return (await self.run(*args, stdin=stdin, env=env)).decode().strip()

    async def missing(self, ids: Collection[str]) -> list[str]:
        listing = await self.line("cat-file", "--batch-check", stdin="\n".join(ids).encode())
        return [line.split()[0] for line in listing.splitlines() if line.endswith(" missing")]


def committing_as(name: str, email: str) -> dict[str, str]:
    """The environment that makes somebody both author and committer."""
    parts = {"NAME": name, "EMAIL": email}
    return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}

"""Where the user is, and their own git there."""

import asyncio
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.git.child import Child
from pipeline_worker.git.repository import Outcome
from pipeline_worker.sandbox.launch import WHERE_GIT_WORKS

GIT_SECONDS = 600
MAX_OUTPUT = 2 << 30


async def run_program(
    argv: Sequence[str], folder: Path, env: Mapping[str, str], *, stdin: bytes = b"", seconds: float
) -> Outcome:
    async with Child(argv, env=env, cwd=folder, stdin=stdin, max_output=MAX_OUTPUT) as child:
        ended = await child.ended(seconds)
    if not ended or child.overflowed:
        raise NeedsPerson(
            f"`{' '.join(argv[:2])}` took over {seconds:g} s, or gave over 2 GB. Try it by hand."
        )
    return Outcome(child.exited.result(), bytes(child.stdout), child.stderr.decode(errors="replace"))


@dataclass(frozen=True)
class Place:
    folder: Path
    root: Path
    """The top of the work tree; outside a repository, the folder."""
    git_dir: Path | None = None
    """The one that all of the repository's work trees share."""
    branch: str = ""
    """Empty when HEAD is detached."""
    remote_name: str = ""
    not_git: str = ""
    """Git's reason for not taking this as a work tree."""

    @classmethod
    async def at(cls, folder: Path) -> Self:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder.")
        if not shutil.which("git"):
            raise NeedsPerson("git is not on PATH. Install git 2.38 or newer.")
        folder = folder.resolve()
        bare = cls(folder, folder)
        where, branch, remotes = await asyncio.gather(
            bare.attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"),
            bare.attempt("symbolic-ref", "--quiet", "HEAD"),
            bare.attempt("remote"),
        )
        if where.status:
            return cls(folder, folder, not_git=where.stderr.strip().removeprefix("fatal: "))
        root, git_dir = map(Path, os.fsdecode(where.stdout).splitlines())
        name = branch.stdout.decode(errors="replace").strip().removeprefix("refs/heads/")
        names = remotes.stdout.decode(errors="replace").split()
        remote = "origin" if "origin" in names else next(iter(names), "")
        if remote != "origin" and len(names) > 1:
            tracked = await bare.config(f"branch.{name}.remote")
            remote = tracked if tracked in names else remote
        return cls(folder, root, git_dir, name, remote)

    @property
    def is_git(self) -> bool:
        return self.git_dir is not None

    async def attempt(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Outcome:
        """With the user's configuration. It has no terminal, so it never stops to ask for a password."""
        inherited = {name: value for name, value in os.environ.items() if name not in WHERE_GIT_WORKS}
        environment = {**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})}
        return await run_program(["git", *args], self.root, environment, stdin=stdin, seconds=GIT_SECONDS)

    async def git(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, ok: Collection[int] = (0,)
    ) -> bytes:
        outcome = await self.attempt(*args, stdin=stdin, env=env)
        if outcome.status not in ok:
            verb = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
            raise NeedsPerson(f"git {verb} failed in {self.root}: {outcome.stderr.strip()[:1000]}")
        return outcome.stdout

    async def line(self, *args: str, ok: Collection[int] = (0,)) -> str:
        return (await self.git(*args, ok=ok)).decode(errors="replace").strip()

    async def commit_at(self, ref: str) -> str:
        """Empty if there is no such ref."""
        return await self.line("rev-parse", "--quiet", "--verify", ref, ok=(0, 1))

    async def config(self, key: str) -> str:
        return await self.line("config", "--get", key, ok=(0, 1))

    async def author(self) -> tuple[str, str]:
        """The name and email that the user has given git. Either may be empty."""
        name, email = await asyncio.gather(self.config("user.name"), self.config("user.email"))
        return (
            os.environ.get("GIT_AUTHOR_NAME") or name,
            os.environ.get("GIT_AUTHOR_EMAIL") or email or os.environ.get("EMAIL", ""),
        )

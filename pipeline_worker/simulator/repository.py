"""A repository: its branches, members, changes and issues."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline_worker.model import Repo
from pipeline_worker.simulator.accounts import ROLES, Account, Role
from pipeline_worker.simulator.changes import Change, measure
from pipeline_worker.simulator.ci import Ci, CiState, Pipeline, overall_state
from pipeline_worker.simulator.conversation import Issue, Topic
from pipeline_worker.simulator.gitstore import NO_COMMIT, Commit, Files, GitStore
from pipeline_worker.simulator.happenings import Pushed
from pipeline_worker.simulator.markup import closed_by
from pipeline_worker.simulator.merging import Order, Protection

if TYPE_CHECKING:
    from pipeline_worker.simulator.site import SimulatedForge


@dataclass(frozen=True)
class Push:
    id: int
    user: Account
    branch: str
    before: str
    after: str
    forced: bool
    time: datetime


class Repository:
    """A story's own actions are never refused; rights and rules bind those who come by HTTP."""

    def __init__(
        self,
        forge: SimulatedForge,
        path: str,
        default_branch: str,
        git_dir: Path | None = None,
        parent: Repository | None = None,
    ) -> None:
        self.forge = forge
        self.id = forge.next_id()
        self.path = path
        self.former_paths: list[str] = []
        self.default_branch = default_branch
        self.parent = parent
        folder = git_dir or forge.folder / f"{self.id}.git"
        self.git: GitStore = GitStore(folder, default_branch, parent.git if parent else None)
        self.created_at = forge.now()
        self.private = True
        self.deleted = False
        self.installed = False
        """Whether the App is installed on it, or our GitLab hook is set."""
        self.signed_commits_only = False
        """A ruleset or push rule that covers every branch."""
        self.allow_auto_merge = True
        self.allow_drafts = True
        """GitHub's free plan has had none in private repositories."""
        self.merge_methods = {"merge", "squash", "rebase"}
        self.members: dict[Account, Role] = {}
        self.protections: dict[str, Protection] = {}
        self.ci = Ci(self, {})
        self.changes: list[Change] = []
        self.issues: list[Issue] = []
        self.pushes: list[Push] = []
        self.refused_pushes: list[tuple[str, str]] = []
        """Each ref with the reason."""
        self.queue: dict[Change, Order] = {}
        self.measuring = asyncio.Lock()
        self.proposing = asyncio.Lock()
        self.merging = asyncio.Lock()

    def __repr__(self) -> str:
        return f"<Repository {self.path}>"

    @property
    def namespace(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def url(self) -> str:
        return f"{self.forge.url}/{self.path}"

    @property
    def model(self) -> Repo:
        return Repo(self.forge.name, self.id, self.path, self.forge.installation_id(self))

    @property
    def pipelines(self) -> list[Pipeline]:
        return [pipeline for pipeline in self.forge.pipelines if pipeline.repo is self]

    @property
    def topics(self) -> list[Topic]:
        return [*self.changes, *self.issues]

    def rename(self, path: str) -> None:
        self.former_paths.append(self.path)
        self.path = path

    # Rights

    def grant(self, user: Account, role: Role, *, inherited: bool = False) -> None:
        """An inherited role is held in the top group or the organisation."""
        group = self.path.partition("/")[0]
        (self.forge.groups.setdefault(group, {}) if inherited else self.members)[user] = role

    def role(self, user: Account) -> Role:
        groups = [
            members for group, members in self.forge.groups.items() if self.path.startswith(f"{group}/")
        ]
        roles: list[Role] = [members.get(user, "none") for members in (self.members, *groups)]
        return max(roles, key=ROLES.index)

    def protect(self, branch: str, **rules: Any) -> None:
        """Refuse pushes to a branch or pattern. `rules` are the fields of `Protection`."""
        self.protections[branch] = Protection(**rules)

    def protection(self, branch: str) -> Protection | None:
        return next((rules for name, rules in self.protections.items() if fnmatchcase(branch, name)), None)

    # Branches

    @property
    def branches(self) -> dict[str, str]:
        heads = "refs/heads/"
        return {ref.removeprefix(heads): sha for ref, sha in self.git.refs.items() if ref.startswith(heads)}

    def head(self, branch: str = "") -> str:
        return self.git.refs[f"refs/heads/{branch or self.default_branch}"]

    def ci_state(self, branch: str = "") -> CiState:
        current = [p for p in self.pipelines if p.head == self.head(branch) and not p.parent and not p.change]
        return overall_state(list({pipeline.name: pipeline for pipeline in current}.values()))

    async def read(self, path: str, branch: str = "") -> str | None:
        content = await self.git.read(self.head(branch), path)
        return None if content is None else content.decode(errors="surrogateescape")

    async def commits(self, branch: str = "") -> list[Commit]:
        return await self.git.log(self.head(branch))

    async def push(
        self, user: Account, branch: str, files: Files, *, message: str = "", start: str = ""
    ) -> str:
        """Commit to a branch; None deletes a file. A new branch begins at `start` or the default branch."""
        parent = self.branches.get(branch) or (self.head(start) if self.branches else "")
        message = message or f"Update {next(iter(files), 'nothing')}\n"
        sha = await self.git.commit(user, message, [parent] if parent else [], files)
        if self.branches.get(branch, parent) != parent:
            return await self.push(user, branch, files, message=message)
        return await self.push_commit(user, branch, sha)

    async def push_commit(self, user: Account, branch: str, sha: str) -> str:
        """Point a branch at any commit. It counts as signed."""
        self.forge.signed.add(sha)
        await self.move_branch(user, branch, sha)
        return sha

    async def delete_branch(self, user: Account, branch: str) -> None:
        await self.move_branch(user, branch, NO_COMMIT)

    async def run_ci(self, branch: str = "") -> list[Pipeline]:
        """Test a branch's head now. A repository's first commit is not tested otherwise."""
        head, ref = self.head(branch), f"refs/heads/{branch or self.default_branch}"
        return self.ci.start(self.forge.owner, "branch", ref, head, head)

    async def move_branch(self, user: Account, branch: str, sha: str) -> None:
        """The ref moves before the first wait; then follows all that a push sets off."""
        before = self.branches.get(branch, NO_COMMIT)
        if before == sha:
            return
        if not self.branches:
            self.default_branch = branch
            self.git.set_default(branch)
        known = self.branches.get(self.default_branch, NO_COMMIT) if before == NO_COMMIT else before
        self.git.set_ref(f"refs/heads/{branch}", sha)
        with self.forge.working():
            commits = [] if sha == NO_COMMIT else await self.git.log(sha, known)
            await self.git.resolve(before if sha == NO_COMMIT else sha)
            forced = NO_COMMIT not in (before, sha) and not any(before in c.parents for c in commits)
            for commit in commits:
                self.forge.pusher.setdefault(commit.sha, user)
                references = self.note_closing(self.forge.pusher[commit.sha], commit.message, markdown=False)
                await self.close_issues(user, references if branch == self.default_branch else [])
            self.pushes.append(
                Push(self.forge.next_id(), user, branch, before, sha, forced, self.forge.now())
            )
            self.forge.announce(Pushed(self, user, branch, before, sha, commits, forced))
            await self._update_changes(user, branch)
            tested = self.ci.pipelines == "branch" or branch == self.default_branch or self.protection(branch)
            if tested and sha != NO_COMMIT:
                self.ci.start(user, "branch", f"refs/heads/{branch}", sha, sha)

    async def _update_changes(self, user: Account, branch: str) -> None:
        for change in self.forge.open_changes:
            is_source = change.source is self and change.branch == branch
            if not is_source and not (change.repo is self and change.target == branch):
                continue
            if branch not in self.branches:
                await change.close(user)
            elif is_source:
                await change.follow_source(user)
            else:
                await change.follow_target()

    def note_closing(self, writer: Account, text: str, *, markdown: bool = True) -> list[str]:
        """Record and give the references that follow a closing keyword."""
        references, noted = closed_by(text, self.forge.name, markdown=markdown), self.forge.closing_references
        noted += [(writer, reference) for reference in references if (writer, reference) not in noted]
        return references

    async def close_issues(self, user: Account, references: list[str]) -> None:
        for issue in self.issues:
            if {f"#{issue.number}", f"{self.path}#{issue.number}"} & set(references):
                await issue.close(user)

    # Changes and issues

    def _next_number(self, siblings: list[Any]) -> int:
        return len(self.topics if self.forge.name == "github" else siblings) + 1

    async def open_issue(
        self,
        user: Account,
        title: str,
        description: str = "",
        *,
        labels: Sequence[str] = (),
        confidential: bool = False,
    ) -> Issue:
        issue = Issue(self, self._next_number(self.issues), user, title, description, confidential)
        self.issues.append(issue)
        issue.labels = list(labels)
        issue.tell(user, "opened")
        for name in labels:  # GitLab sends no webhook for each
            (issue.tell if self.forge.name == "github" else issue.log)(user, "labeled", name)
        return issue

    def fork(self, user: Account) -> Repository:
        """The user's public fork, made on first use. The bot has no rights there."""
        path = f"{user.login}/{self.name}"
        if not (fork := self.forge.find_repository(path)):
            fork = Repository(self.forge, path, self.default_branch, parent=self)
            fork.private, fork.ci.jobs, fork.ci.pipelines = False, self.ci.jobs, self.ci.pipelines
            fork.grant(user, "admin")
            for branch, sha in self.branches.items():
                fork.git.set_ref(f"refs/heads/{branch}", sha)
            self.forge.repositories.append(fork)
        return fork

    async def open_change(
        self,
        user: Account,
        branch: str,
        files: Files | None = None,
        *,
        title: str = "",
        description: str = "",
        target: str = "",
        draft: bool = False,
        fork: bool = False,
    ) -> Change:
        """Push `files` to the branch, if any are given, and propose it."""
        source, target = self.fork(user) if fork else self, target or self.default_branch
        title = title or f"Change {branch}"
        if files is not None:
            start = target if target in source.branches else ""
            await source.push(user, branch, files, message=f"{title}\n", start=start)
        return await self.propose(user, source, branch, target, title, description, draft)

    async def propose(
        self, user: Account, source: Repository, branch: str, target: str, title: str, text: str, draft: bool
    ) -> Change:
        with self.forge.working():
            revision = await measure(self, source, branch, target)
            number = self._next_number(self.changes)
            change = Change(self, number, user, title, text, source, branch, target, revision, draft)
            self.changes.append(change)
            self.note_closing(user, text)
            change.tell(user, "opened")
            await self.ci.start_for_change(change, user)
        return change

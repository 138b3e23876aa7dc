"""A pull request or merge request."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.ci import CiState, Pipeline, overall_state
from pipeline_worker.simulator.conversation import Position, Review, Thread, Topic, Verdict
from pipeline_worker.simulator.diffs import FileDiff
from pipeline_worker.simulator.gitstore import Commit, Files
from pipeline_worker.simulator.happenings import Reviewed

if TYPE_CHECKING:
    from pipeline_worker.simulator.repository import Repository


@dataclass(frozen=True)
class Revision:
    """A head, measured against the target branch."""

    head: str
    start: str
    """The target's head."""
    base: str
    commits: list[Commit]
    files: list[FileDiff]
    merged_tree: str | None
    """None on a conflict."""


async def measure(repo: Repository, source: Repository, branch: str, target: str) -> Revision:
    head, start = source.head(branch), repo.head(target)
    if source is not repo:
        await repo.git.copy_from(source.git, head)
    return await _measure(repo, head, start)


async def _measure(repo: Repository, head: str, start: str) -> Revision:
    git = repo.git
    commits = await git.log(head, start)
    if any(start in commit.parents for commit in commits):
        return Revision(head, start, start, commits, await git.diff(start, head), git.commits[head].tree)
    base = await git.merge_base(start, head) or start
    return Revision(
        head, start, base, commits, await git.diff(base, head), await git.merged_tree(start, head)
    )


@dataclass(eq=False, repr=False)
class Change(Topic):
    source: Repository
    branch: str
    target: str
    revision: Revision
    draft: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.versions = [self.revision]
        self.reviews: list[Review] = []
        self.reviewers: list[str] = []
        self.auto_merge: merging.Order | None = None
        self.merged: merging.Order | None = None
        """Who merged it and how, with the commit that resulted."""
        self.unchecked_reads = self.forge.options.unchecked_reads
        """How many more API reads say that the forge is still looking for conflicts."""
        self.repo.git.set_ref(self.ref("head"), self.head)

    def ref(self, leaf: str) -> str:
        return f"refs/{'pull' if self.forge.name == 'github' else 'merge-requests'}/{self.number}/{leaf}"

    # Reading back

    @property
    def head(self) -> str:
        return self.revision.head

    @property
    def fork(self) -> bool:
        return self.source is not self.repo

    @property
    def conflicts(self) -> bool:
        return self.revision.merged_tree is None

    @property
    def queued(self) -> bool:
        return self in self.repo.queue

    @property
    def threads(self) -> list[Thread]:
        """Line threads."""
        return [thread for thread in self.discussions if thread.path]

    @property
    def opinions(self) -> list[Review]:
        """Each reviewer's newest review that is more than a comment."""
        return list({r.user: r for r in self.reviews if r.state not in ("commented", "pending")}.values())

    @property
    def approvals(self) -> list[Review]:
        """Approvals that stand, each with `.user` and `.sha`."""
        return [review for review in self.opinions if review.state == "approved"]

    @property
    def all_pipelines(self) -> list[Pipeline]:
        """Of every head that it has had, oldest first, without child pipelines."""
        heads = {version.head for version in self.versions}
        ours = [p for p in self.forge.pipelines if p.repo in (self.repo, self.source) and not p.parent]
        return [p for p in ours if p.change is self or (not p.change and p.head in heads)]

    @property
    def pipelines(self) -> list[Pipeline]:
        """The newest of each workflow for the current head."""
        current = [p for p in self.all_pipelines if p.head == self.head and p.kind != "queue"]
        return list({pipeline.name: pipeline for pipeline in current}.values())

    @property
    def ci_state(self) -> CiState:
        return overall_state(self.pipelines)

    async def commits(self) -> list[Commit]:
        """Oldest first."""
        return self.revision.commits

    async def bot_commits(self) -> list[Commit]:
        """Those that the bot brought to the forge, whatever name they bear."""
        return [c for c in self.revision.commits if self.forge.pusher.get(c.sha) == self.forge.bot]

    async def read(self, path: str) -> str | None:
        content = await self.repo.git.read(self.head, path)
        return None if content is None else content.decode(errors="surrogateescape")

    def take_read(self) -> bool:
        """Count one API read, and say whether the forge knows yet about conflicts."""
        self.unchecked_reads -= 1
        return self.unchecked_reads < 0

    # What people do

    async def push(self, user: Account, files: Files, force: bool = False, *, message: str = "") -> str:
        """With `force`, the new commit replaces the head commit, as after an amend."""
        if not force:
            return await self.source.push(user, self.branch, files, message=message)
        old = self.repo.git.commits[self.head]
        message = message or f"{old.title} (amended)\n"
        sha = await self.source.git.commit(user, message, old.parents, files, old.tree)
        return await self.source.push_commit(user, self.branch, sha)

    async def rebase(self, user: Account) -> str:
        """Force-push the same content as one commit on the target's head."""
        if not (tree := self.revision.merged_tree):
            raise ValueError(f"{self} conflicts with its target, so it cannot be rebased")
        sha = await self.repo.git.commit(user, f"{self.title}\n", [self.revision.start], {}, tree)
        return await self.source.push_commit(user, self.branch, sha)

    async def add_thread(self, user: Account, path: str, line: int, text: str) -> Thread:
        at = self.versions[-1]
        file = next((file for file in at.files if file.path == path), None)
        shown = file.find(line) if file else None
        old_path, old_line = file.old_path if file else path, shown.old if shown else None
        thread = self.new_thread(Position(at.head, at.base, at.start, path, old_path, line, old_line))
        await thread.reply(user, text)
        return thread

    async def review(
        self, user: Account, body: str = "", state: Verdict = "commented", *, sha: str = ""
    ) -> Review:
        review = Review(self, self.forge.next_id(), user, state, sha or self.head, self.forge.now())
        self.reviews.append(review)
        if body:
            review.add_summary(body)
        if state != "pending":
            self.updated_at = self.forge.now()
            self.forge.announce(Reviewed(review, user))
            self.forge.spawn(merging.advance(self))
        return review

    async def approve(self, user: Account) -> Review:
        return await self.review(user, state="approved")

    async def dismiss(self, user: Account, review: Review) -> None:
        review.state = "dismissed"
        self.forge.announce(Reviewed(review, user))

    async def request_review(self, user: Account, reviewer: Account | str) -> None:
        """`reviewer` may be a GitHub team, as `org/team`. Asking twice is a re-request."""
        name = reviewer if isinstance(reviewer, str) else reviewer.login
        again = name in self.reviewers
        if not again:
            self.reviewers.append(name)
        self.tell(user, "review_requested", name, name if again else "")

    async def set_draft(self, user: Account, draft: bool) -> None:
        if draft != self.draft:
            self.draft = draft
            self.tell(user, "converted_to_draft" if draft else "ready_for_review")

    async def retarget(self, user: Account, branch: str) -> None:
        before, self.target = self.target, branch
        await self.follow_target()
        self.versions.append(self.revision)
        self.tell(user, "edited", "target", before)

    async def close(self, user: Account) -> None:
        merging.withdraw(self, user)
        await super().close(user)

    async def reopen(self, user: Account) -> None:
        await super().reopen(user)
        await self.follow_source(user)

    async def merge(self, user: Account, method: merging.Method = "merge") -> None:
        """At once, whatever the branch's rules say."""
        await merging.merge(self, user, method)

    async def enqueue(self, user: Account) -> None:
        """Put it in the merge queue or train."""
        await merging.enqueue(self, user)

    async def cancel_ci(self, user: Account) -> None:
        for pipeline in self.pipelines:
            await pipeline.cancel(user)

    # Keeping up with the branches

    async def follow_target(self) -> None:
        async with self.repo.measuring:
            self.revision = await _measure(self.repo, self.head, self.repo.head(self.target))

    async def follow_source(self, pusher: Account) -> None:
        async with self.repo.measuring:
            before = self.head
            if self.source.branches.get(self.branch, before) == before:
                return
            revision = await measure(self.repo, self.source, self.branch, self.target)
            await self.move_threads(self.threads, before, revision.head)
            self.revision = revision
            self.versions.append(revision)
            self.unchecked_reads = self.forge.options.unchecked_reads
            self.repo.git.set_ref(self.ref("head"), self.head)
            self.tell(pusher, "synchronize", before=before)
            merging.after_push(self, pusher)
            if (rules := self.repo.protection(self.target)) and rules.dismiss_stale:
                for approval in self.approvals:
                    await self.dismiss(pusher, approval)
            await self.repo.ci.start_for_change(self, pusher)

    async def move_threads(self, threads: list[Thread], old: str, new: str) -> None:
        live = [thread for thread in threads if not thread.outdated and old != new]
        files = {file.old_path: file for file in await self.repo.git.diff(old, new)} if live else {}
        for thread in live:
            if thread.line and (file := files.get(thread.path)):
                line = file.follow(thread.line)
                thread.outdated, thread.line = line is None, line or thread.line

"""The one seam between us and a forge.

Methods raise the errors of `pipeline_worker.errors` and never turn a failed read into an empty result. Reads
are retried briefly; writes never are. `pipeline_worker.forge.writes` makes writes safe to repeat.
"""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from pipeline_worker.model import (
    Anchor,
    Branch,
    Change,
    Ci,
    Comment,
    CommentRef,
    FileEdit,
    FolderEntry,
    Identity,
    Issue,
    Job,
    LineComment,
    Remote,
    Repo,
    Thread,
    User,
    Value,
)

MergeMethod = Literal["merge", "squash", "rebase"]


class Dialect(Value):
    """How a forge spells things."""

    name: str
    """`GitHub` or `GitLab`."""
    noun: str
    """`pull request` or `merge request`."""
    sigil: str
    """What goes before a change's number: `#` or `!`."""
    max_body: int
    suggestion: str
    """A suggestion fence's info string, with `{above}` for the lines replaced above the anchor."""
    unwritable: tuple[str, ...] = ()
    """Path patterns that our token may not push."""
    hides_queues: bool = False
    """Its CI events may not say that they are about a queue. `queue_ci` has none for any other commit."""

    def reference(self, number: int) -> str:
        """A change as people write it: `#7` or `!7`."""
        return f"{self.sigil}{number}"

    def suggestion_info(self, anchor: Anchor) -> str:
        return self.suggestion.format(above=anchor.line - anchor.start_line)


class Forge(Protocol):
    """One repository on one forge."""

    @property
    def repo(self) -> Repo: ...

    @property
    def dialect(self) -> Dialect: ...

    # Who is who

    async def identity(self) -> Identity:
        """Our own account. Cached."""

    async def is_enrolled(self) -> bool:
        """Whether the App's owner owns the repository, or our account was given write access. Cached."""

    async def can_write(self, user: User) -> bool:
        """Whether the user has write access now, by any route."""

    async def is_bot(self, user: User) -> bool:
        """`User.bot` holds only what a payload shows; this asks where it must. Cached."""

    async def may_merge(self, user: User, target: str) -> bool:
        """Whether the branch's rules let this writer merge into it."""

    # The repository

    async def remote(self) -> Remote:
        """Git's address and a credential that is fresh at the time of the call."""

    def url_of(self, number: int, *, issue: bool = False) -> str:
        """The page of a change or issue."""

    async def default_branch(self) -> str:
        """In an empty repository, the name that it is to have."""

    async def branch(self, name: str) -> Branch | None: ...

    async def read_file(self, path: str) -> bytes | None:
        """A file on the default branch; None only when the forge says that there is no such file."""

    async def folder(self, path: str) -> list[FolderEntry]:
        """The files directly in a folder of the default branch, by name. Empty if there is no such folder."""

    async def requires_signed_commits(self, change_target: str) -> bool:
        """Whether unsigned commits would be refused, on push or on merging into that branch."""

    async def commit_signed(self, branch: str, parent: str, message: str, edits: Sequence[FileEdit]) -> str:
        """Have the forge make and sign a commit. Raises `Superseded` if the branch is not at `parent`."""

    # Issues

    async def issue(self, number: int) -> Issue | None:
        """None if it does not exist, is confidential, or is a change."""

    async def own_issues(self) -> list[Issue]:
        """Those that our account opened lately, open or closed, newest first."""

    async def open_issue(self, title: str, description: str, labels: Collection[str] = ()) -> Issue: ...

    async def close_issue(self, number: int, *, completed: bool = True) -> None:
        """Safe to repeat. Only GitHub shows whether it was completed."""

    async def relabel(
        self, number: int, add: Collection[str] = (), remove: Collection[str] = (), *, issue: bool = False
    ) -> None:
        """On a change or issue. Safe to repeat. The forge creates a label that is new."""

    # Changes

    async def change(self, number: int) -> Change: ...

    async def changes_from(self, branch: str, source: int | None = None, owner: str = "") -> list[Change]:
        """Open changes whose source is this branch, in this repository or in the given fork."""

    async def changes_at(self, sha: str) -> list[Change]:
        """Open changes whose head is this commit."""

    async def open_change(
        self, branch: str, target: str, title: str, description: str, *, draft: bool = False
    ) -> Change:
        """Where the repository's plan has no drafts, it opens an ordinary change."""

    async def edit_change(
        self, change: Change, *, title: str | None = None, description: str | None = None
    ) -> Change:
        """A draft stays a draft."""

    async def set_draft(self, change: Change, draft: bool) -> None:
        """Safe to repeat."""

    async def pushers(self, change: Change) -> set[int]:
        """Ids of everyone who pushed to the change or is named as author or committer in it."""

    async def is_queued(self, change: Change) -> bool:
        """Whether it is in a merge queue or train."""

    async def merge(self, change: Change, method: MergeMethod) -> Literal["merged", "scheduled", "queued"]:
        """Merge exactly `change.head`: by the queue if there is one, else by auto-merge or at once."""

    async def cancel_merge(self, change: Change) -> None:
        """Switch auto-merge off, if it is on."""

    # CI

    async def ci(self, change: Change) -> Ci:
        """CI of `change.head`. Results for any other commit are left out."""

    async def branch_ci(self, branch: Branch) -> Ci: ...

    async def queue_ci(self, commit: str) -> Ci:
        """CI of the commit that a merge queue or train made."""

    async def log(self, job: Job) -> bytes | None:
        """The raw log, or all the text that an outside check offers. None if it is gone or there is none."""

    async def reports(self, job: Job) -> list[str]:
        """The job's failure annotations or failed test cases, one text each."""

    async def rerun(self, jobs: Sequence[Job]) -> None: ...

    # Conversation

    async def comment(self, ref: CommentRef) -> Comment | None:
        """None if it was deleted."""

    async def comments(self, number: int, *, issue: bool = False) -> list[Comment]:
        """Top-level comments on a change or issue, oldest first, without the forge's own system notes."""

    async def threads(self, number: int) -> list[Thread]:
        """Everything said on a change, oldest first: line threads, top-level comments and review bodies."""

    async def post(self, number: int, body: str, *, issue: bool = False) -> Comment:
        """A top-level comment that cannot block a merge."""

    async def reply(self, thread: Thread, body: str) -> Comment: ...

    async def edit(self, ref: CommentRef, body: str) -> Comment: ...

    async def delete(self, ref: CommentRef) -> None: ...

    async def react(self, ref: CommentRef) -> None:
        """Add 👀. Safe to repeat; does nothing where the forge has no reactions."""

    async def resolve(self, thread: Thread) -> None: ...

    # Reviews

    async def post_review(self, change: Change, summary: str, comments: Sequence[LineComment]) -> None:
        """Publish one batch on `change.head`. It may land in part, and the summary lands last."""

    async def approve(self, change: Change) -> None:
        """Approve `change.head`. Raises `Superseded` if the forge sees another head, else `Refused`."""

    async def has_approved(self, number: int) -> bool: ...

    async def withdraw_approval(self, number: int, reason: str) -> None:
        """Safe to repeat."""

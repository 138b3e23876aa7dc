"""GitHub's REST answers, and their meaning in our words."""

from datetime import datetime
from typing import Any

from msgspec import field

from pipeline_worker.forge.api import Payload
from pipeline_worker.model import Change, Comment, CommentRef, Issue, User

GHOST = User(0, "ghost")
"""Stands for a deleted account."""


class Account(Payload):
    # A commit by an unknown email has an empty object here, and an enterprise has no login.
    id: int = 0
    login: str = ""
    type: str = ""
    name: str | None = None


def user_of(account: Account | None) -> User:
    return User(account.id, account.login, bot=account.type == "Bot") if account else GHOST


class App(Payload):
    name: str
    owner: Account | None = None
    slug: str = ""


class Repository(Payload):
    id: int
    full_name: str
    owner: Account
    default_branch: str
    permissions: dict[str, bool] = field(default_factory=dict)


class Granted(Payload):
    """A repository that a token is for. GitHub gives its facts too, which saves asking for them."""

    id: int
    full_name: str
    owner: Account | None = None
    default_branch: str = ""


class Grant(Payload):
    token: str
    expires_at: datetime
    permissions: dict[str, str] = field(default_factory=dict)
    repositories: tuple[Granted, ...] = ()

    def __repr__(self) -> str:
        return f"Grant(until {self.expires_at})"


class Numbered(Payload):
    id: int


class Tip(Payload):
    ref: str
    sha: str
    repo: Numbered | None = None


class Label(Payload):
    name: str = ""


class IssuePayload(Payload):
    number: int
    title: str
    html_url: str
    repository_url: str
    state: str
    body: str | None = None
    user: Account | None = None
    labels: tuple[Label, ...] = ()
    pull_request: Any = None

    def issue(self) -> Issue:
        return Issue(
            number=self.number,
            title=self.title,
            description=self.body or "",
            url=self.html_url,
            author=user_of(self.user),
            state="open" if self.state == "open" else "closed",
            labels=tuple(label.name for label in self.labels),
        )


class PullRequest(Payload, kw_only=True):
    node_id: str = ""
    number: int
    title: str
    body: str | None = None
    html_url: str
    user: Account | None = None
    state: str
    merged_at: str | None = None
    draft: bool = False
    head: Tip
    base: Tip
    labels: tuple[Label, ...] = ()
    mergeable: bool | None = None

    def change(self, repo_id: int) -> Change:
        source = self.head.repo.id if self.head.repo else None
        return Change(
            number=self.number,
            title=self.title,
            description=self.body or "",
            url=self.html_url,
            author=user_of(self.user),
            state="open" if self.state == "open" else "merged" if self.merged_at else "closed",
            draft=self.draft,
            head=self.head.sha,
            branch=self.head.ref,
            source=source,
            fork=source != repo_id,
            target=self.base.ref,
            labels=tuple(label.name for label in self.labels),
            conflicts=None if self.mergeable is None else not self.mergeable,
        )


class Posted(Payload):
    """A top-level or line comment."""

    id: int
    html_url: str
    created_at: datetime
    updated_at: datetime
    body: str = ""
    user: Account | None = None
    issue_url: str = ""

    def comment(self, ref: CommentRef) -> Comment:
        edited = self.updated_at != self.created_at
        return Comment(
            ref, user_of(self.user), self.body, self.html_url, self.created_at, self.updated_at, edited
        )


class Review(Payload):
    id: int
    node_id: str
    state: str
    user: Account | None = None

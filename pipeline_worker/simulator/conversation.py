"""Issues, and everything that is said on an issue or a change."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.happenings import Commented, ThreadChanged, TopicChanged

if TYPE_CHECKING:
    from pipeline_worker.simulator.changes import Change
    from pipeline_worker.simulator.repository import Repository

Verdict = Literal["pending", "commented", "approved", "changes_requested", "dismissed"]


@dataclass(eq=False)
class Comment:
    thread: Thread = field(repr=False)
    id: int
    author: Account
    body: str
    created_at: datetime = field(repr=False)
    updated_at: datetime = field(repr=False)
    edited_at: datetime | None = field(default=None, repr=False)
    internal: bool = False
    system: bool = False
    review: Review | None = field(default=None, repr=False)
    """On GitHub, the review that this is the body of, or that this line comment came with."""
    reactions: list[tuple[Account, str]] = field(default_factory=list, repr=False)
    history: list[str] = field(default_factory=list, repr=False)
    """Earlier bodies, oldest first."""

    @property
    def topic(self) -> Topic:
        return self.thread.topic

    @property
    def is_review_body(self) -> bool:
        return self.review is not None and not self.thread.path

    async def edit(self, text: str) -> None:
        forge = self.topic.forge
        self.history.append(self.body)
        self.body = text
        self.updated_at = self.edited_at = forge.now()
        forge.notice_mentions(self.author, text)
        forge.announce(Commented(self, "edited", self.history[-1]))

    async def delete(self) -> None:
        self.topic.forge.announce(Commented(self, "deleted"))
        self.thread.comments.remove(self)
        if not self.thread.comments:
            self.topic.discussions.remove(self.thread)


@dataclass(eq=False)
class Position:
    """Where a line thread was started."""

    head: str
    base: str
    start: str
    path: str
    old_path: str
    line: int | None
    old_line: int | None = None
    start_line: int | None = None


@dataclass(eq=False)
class Thread:
    """A line thread or discussion. A top-level comment is a thread of one."""

    topic: Topic = field(repr=False)
    number: int
    position: Position | None = field(default=None, repr=False)
    path: str = ""
    line: int | None = None
    """Follows the line through later pushes, until `outdated`."""
    outdated: bool = False
    resolvable: bool = False
    resolved_by: Account | None = None
    comments: list[Comment] = field(default_factory=list)

    @property
    def id(self) -> str:
        """As the forge's API gives it."""
        if self.topic.forge.name == "github":
            return f"PRRT_{self.number}"
        return hashlib.sha1(str(self.number).encode()).hexdigest()

    @property
    def resolved(self) -> bool:
        return self.resolved_by is not None

    @property
    def bot_replies(self) -> list[Comment]:
        return [c for c in self.comments[1:] if c.author == self.topic.forge.bot and not c.system]

    def add(
        self, user: Account, text: str, *, internal: bool = False, review: Review | None = None
    ) -> Comment:
        forge = self.topic.forge
        now = forge.now()
        # GitLab lets a note touch its issue or merge request at most once a minute.
        if forge.name == "github" or now - self.topic.updated_at > timedelta(minutes=1):
            self.topic.updated_at = now
        comment = Comment(self, forge.next_id(), user, text, now, now, internal=internal, review=review)
        if not self.comments:
            self.topic.discussions.append(self)
        self.comments.append(comment)
        forge.notice_mentions(user, text)
        forge.announce(Commented(comment, "created"))
        return comment

    async def reply(self, user: Account, text: str) -> Comment:
        return await self.topic.forge.reply(self, user, text)

    async def resolve(self, user: Account, resolved: bool = True) -> None:
        if resolved != self.resolved:
            self.resolved_by = user if resolved else None
            for comment in self.comments if self.topic.forge.name == "gitlab" else ():
                comment.updated_at = self.topic.forge.now()
            self.topic.forge.announce(ThreadChanged(self, user))


@dataclass(eq=False)
class Review:
    change: Change = field(repr=False)
    id: int
    user: Account
    state: Verdict
    sha: str
    submitted_at: datetime = field(repr=False)
    summary: Comment | None = None

    @property
    def body(self) -> str:
        return self.summary.body if self.summary else ""

    def add_summary(self, text: str) -> None:
        self.summary = self.change.new_thread().add(self.user, text, review=self)
        if self.change.forge.name == "github":
            self.summary.id = self.id


@dataclass(frozen=True)
class Deed:
    """What was done to an issue or change, in the words of `TopicChanged`."""

    id: int
    time: datetime
    user: Account
    action: str
    subject: str


@dataclass(eq=False, repr=False)
class Topic:
    """What an issue and a change have in common."""

    repo: Repository
    number: int
    author: Account
    title: str
    description: str

    def __post_init__(self) -> None:
        self.forge = self.repo.forge
        self.id = self.forge.next_id()
        self.state: Literal["open", "closed", "merged"] = "open"
        self.labels: list[str] = []
        self.discussions: list[Thread] = []
        self.created_at = self.updated_at = self.forge.now()
        self.closed_at: datetime | None = None
        self.timeline: list[Deed] = []
        self.forge.notice_mentions(self.author, self.description)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.number} of {self.repo.path}: {self.title!r}, {self.state}>"

    @property
    def url(self) -> str:
        return self.forge.topic_url(self)

    @property
    def notes(self) -> list[Comment]:
        """Everything said anywhere on it, oldest first, with the forge's own system notes."""
        return sorted((c for thread in self.discussions for c in thread.comments), key=lambda c: c.id)

    @property
    def comments(self) -> list[Comment]:
        """All that is not on a line. Review bodies and GitLab's replies count, so both forges read alike."""
        return [comment for comment in self.notes if not comment.thread.path and not comment.system]

    @property
    def bot_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.author == self.forge.bot]

    def new_thread(self, position: Position | None = None, *, resolvable: bool = False) -> Thread:
        """It appears with its first comment."""
        if position is None:
            return Thread(self, self.forge.next_id(), resolvable=resolvable)
        return Thread(self, self.forge.next_id(), position, position.path, position.line, resolvable=True)

    def add_system_note(self, user: Account, text: str) -> None:
        thread, now = self.new_thread(), self.forge.now()
        thread.comments.append(Comment(thread, self.forge.next_id(), user, text, now, now, system=True))
        self.discussions.append(thread)

    def log(self, user: Account, action: str, subject: str = "") -> None:
        self.updated_at = self.forge.now()
        self.timeline.append(Deed(self.forge.next_id(), self.updated_at, user, action, subject))

    def tell(self, user: Account, action: str, subject: str = "", before: str = "") -> None:
        self.log(user, action, subject)
        self.forge.announce(TopicChanged(self, user, action, subject, before))

    async def comment(self, user: Account, text: str, *, internal: bool = False) -> Comment:
        return self.new_thread().add(user, text, internal=internal)

    async def label(self, user: Account, name: str) -> None:
        if name not in self.labels:
            self.labels.append(name)
            self.tell(user, "labeled", name)

    async def unlabel(self, user: Account, name: str) -> None:
        if name in self.labels:
            self.labels.remove(name)
            self.tell(user, "unlabeled", name)

    async def edit(self, user: Account, *, title: str | None = None, description: str | None = None) -> None:
        if title is not None and title != self.title:
            before, self.title = self.title, title
            self.tell(user, "edited", "title", before)
        if description is not None and description != self.description:
            before, self.description = self.description, description
            self.forge.notice_mentions(user, description)
            self.repo.note_closing(user, description)
            self.tell(user, "edited", "description", before)

    async def close(self, user: Account) -> None:
        if self.state == "open":
            self.state, self.closed_at = "closed", self.forge.now()
            self.tell(user, "closed")

    async def reopen(self, user: Account) -> None:
        if self.state == "closed":
            self.state, self.closed_at = "open", None
            self.tell(user, "reopened")


@dataclass(eq=False, repr=False)
class Issue(Topic):
    confidential: bool = False

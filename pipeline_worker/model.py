"""What a forge holds, in our own words. A change is a pull request or a merge request."""

from datetime import datetime
from typing import Literal, dataclass_transform

from msgspec import Struct

ForgeName = Literal["github", "gitlab"]
FORGE_TITLES = {"github": "GitHub", "gitlab": "GitLab"}


@dataclass_transform(frozen_default=True)
class Value(Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored as JSON."""


class Repo(Value):
    forge: ForgeName
    id: int
    path: str
    """`owner/name` or `group/subgroup/name`. It changes on a rename; `id` does not."""
    installation: int | None = None

    @property
    def key(self) -> str:
        return f"{self.forge}:{self.id}"


class User(Value):
    id: int
    login: str
    bot: bool = False


class Identity(Value):
    """The account that we act as, and how it signs commits."""

    user: User
    name: str
    email: str


class Remote(Value):
    """Where git fetches and pushes. The URL holds no credential."""

    url: str
    username: str
    password: str

    def __repr__(self) -> str:
        return f"Remote({self.url!r})"


class Branch(Value):
    name: str
    head: str
    protected: bool


class Change(Value):
    number: int
    title: str
    description: str
    url: str
    author: User
    state: Literal["open", "closed", "merged"]
    draft: bool
    head: str
    branch: str
    source: int | None
    """Id of the repository that holds `branch`; None once a fork is deleted."""
    fork: bool
    target: str
    labels: tuple[str, ...] = ()
    conflicts: bool | None = None
    """None while the forge is still working it out."""


class Issue(Value):
    number: int
    title: str
    description: str
    url: str
    author: User
    state: Literal["open", "closed"] = "open"
    labels: tuple[str, ...] = ()


class FolderEntry(Value):
    path: str
    """From the repository's root."""
    blob: str
    """Git's id for the content."""


class Job(Value):
    """One failed CI job, check or commit status."""

    id: str
    """Opaque outside the adapter. A rerun has a new one."""
    name: str
    url: str
    step: str = ""
    """Name of the step that failed, where the forge says."""
    reason: str = ""
    """The forge's own word for the failure, such as `script_failure` or `timed_out`."""
    rerunnable: bool = True


class Ci(Value):
    """All CI for one commit.

    `failed` holds from the first real failure, even while other jobs run. Optional and allowed failures, and
    jobs cancelled because a sibling failed, are never in `failures`. `blocked` awaits a person's go-ahead.
    """

    state: Literal["none", "running", "blocked", "passed", "failed", "cancelled"]
    failures: tuple[Job, ...] = ()
    finished: bool = True
    url: str = ""
    outside_only: bool = False
    """Only other services have reported: the forge's own CI has not started, or there is none."""


class CommentRef(Value):
    """Enough to read one comment again."""

    number: int
    id: int
    place: Literal["change", "line", "review", "issue"] = "change"
    """On a change's conversation, in a line thread, as a review's body, or on an issue."""
    thread: str = ""
    """The thread that it belongs to, where the event says."""


class Comment(Value):
    ref: CommentRef
    author: User
    body: str
    url: str
    created_at: datetime
    updated_at: datetime
    edited: bool = False
    """Whether the text differs from what was first posted; resolving or reacting is no edit."""
    internal: bool = False
    """Hidden from the public, so it must not be answered or quoted in public."""


class Thread(Value):
    """A line thread or discussion. A comment with no replies is a thread of one."""

    id: str
    comments: tuple[Comment, ...]
    path: str = ""
    line: int | None = None
    threaded: bool = True
    """False where the forge has no replies, so that an answer is a new top-level comment."""
    resolvable: bool = False
    resolved: bool = False
    outdated: bool = False
    resolved_by: int | None = None
    """The id of whoever resolved it."""

    def holds(self, ref: CommentRef) -> bool:
        return any((comment.ref.id, comment.ref.place) == (ref.id, ref.place) for comment in self.comments)


class Anchor(Value):
    """Lines of the new version of a file, all in one hunk of the change's diff."""

    path: str
    old_path: str
    line: int
    """The last line."""
    start_line: int
    old_line: int | None = None
    """The old number of `line` when that is a context line; None when it was added."""


class LineComment(Value):
    anchor: Anchor
    body: str


class FileEdit(Value):
    path: str
    content: bytes | None
    """None deletes the file."""
    new: bool = False
    executable: bool = False


def has_label(labels: tuple[str, ...], name: str) -> bool:
    return name.casefold() in map(str.casefold, labels)

"""The inputs and outputs that routing, lanes and the steps of every workflow have in common."""

from datetime import datetime

from pipeline_worker.model import Change, CommentRef, User, Value


class Request(Value):
    """What a person with write access asked for, by a comment, a label or a reviewer request."""

    id: str
    verb: str
    user: User
    text: str = ""
    flags: tuple[str, ...] = ()
    comment: CommentRef | None = None
    written_at: datetime | None = None
    """By the forge's clock."""
    received_at: float = 0
    """By the receiver's."""
    binds: str = ""
    """For a decision made on a page or a terminal: the digest of the offer that was on show there."""


class Seen(Value):
    """What routing has just read, which saves a run that starts at once from reading it again."""

    change: Change
    config: bytes | None
    at: float


class Head(Value):
    """The commit that the run works on."""

    sha: str


class Draft(Value):
    """A commit of ours that is not pushed yet. There may be more of ours between `base` and it."""

    base: str
    commit: str = ""
    """Empty when the work came to nothing."""
    tree: str = ""
    bundle: str = ""
    patch: str = ""
    """The key of the patch's blob, which is its SHA-256 and so its identity."""
    files: tuple[str, ...] = ()
    summary: str = ""
    message: str = ""
    in_context: str = ""
    """The key of the same patch with enough lines around it for the guard. Empty for a person's own work."""
    merges: str = ""
    """The second parent, for a merge."""


class Hushed(Value):
    """The run was stopped by a person who has had an answer, so it posts no comment of its own."""


class Tried(Value):
    patch: str
    base: str
    account: str
    files: tuple[str, ...]


class Attempts(Value):
    """The lane's fix attempts since a person last renewed them."""

    used: int = 0
    tried: tuple[Tried, ...] = ()


class OutOfAttempts(Value):
    """The run paused for want of them, after this many resumes."""

    resumes: int


class Invited(Value):
    """We pushed this commit at a writer's request, so its CI is ours to fix even on a draft."""

    head: str


class Stopped(Value):
    """Somebody said `stop`: nothing starts by itself on this commit, nor anything asked for earlier."""

    head: str
    at: float


class OnBranch(Value):
    """A branch by which people at a terminal know the run. The latest is the one to show."""

    name: str

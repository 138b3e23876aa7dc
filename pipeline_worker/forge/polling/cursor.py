"""How far one repository has been polled. Times are the forge's, unless they say otherwise."""

from msgspec import Struct, field

from pipeline_worker.events import Event
from pipeline_worker.model import User, Value

OVERLAP_SECONDS = 120
"""An item can turn up in a list after a newer one, so each is read back this far."""


class Mark(Struct):
    """How far one list has been read."""

    newest: float
    seen: dict[str, float] = field(default_factory=dict)
    """The items inside the overlap, with their times."""

    @property
    def floor(self) -> float:
        return self.newest - OVERLAP_SECONDS


class Topic(Value):
    """An issue or a change, as last listed."""

    number: int
    issue: bool
    open: bool
    author: User
    created: float
    updated: float
    wording: str = ""
    labels: tuple[str, ...] = ()
    ours: bool = False
    draft: bool = False
    head: str = ""
    branch: str = ""
    source: int | None = None
    owner: str = ""
    target: str = ""

    @property
    def key(self) -> str:
        return topic_key(self.number, self.issue)


def topic_key(number: int, issue: bool) -> str:
    return f"{'issue' if issue else 'change'}-{number}"


class Push(Value):
    actor: User | None
    at: float


class Watch(Struct):
    """A commit on which other services may yet report."""

    branch: str
    source: int | None
    owner: str
    until: float
    """By our clock."""
    seen: list[str] = field(default_factory=list)


class Cursor(Struct):
    version: int = 1
    round: int = 0
    """Counts the polls that had news, and so tells apart events that the forge gives no id."""
    marks: dict[str, Mark] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    """Each list's ETag."""
    topics: dict[str, Topic] = field(default_factory=dict)
    pushes: dict[str, Push] = field(default_factory=dict)
    """By commit. A change shows a push some time after its branch does."""
    watches: dict[str, Watch] = field(default_factory=dict)
    stirred: dict[str, float] = field(default_factory=dict)
    """Topics whose details are read again, each until a time by our clock."""
    busy_until: float = 0
    """By our clock, as is the next."""
    read_in_full: float = 0


class Polled(Value):
    events: list[Event]
    cursor: Cursor
    """To be stored once the events are."""
    requests: int
    warnings: list[str]
    times: dict[str, float]
    """When each event happened at the latest, by its `delivery`."""

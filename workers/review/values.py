"""What the steps of a review hand on, and what one round leaves for the next."""

from typing import Literal

from pipeline_worker.model import CommentRef, Value
from workers.review.findings import Finding


class Covered(Value):
    """Files whose whole diff from `base` to `head` has been read, under the settings with this digest."""

    base: str
    head: str
    settings: str
    paths: tuple[str, ...]
    masked: tuple[str, ...] = ()


class Point(Value):
    """Somebody else's open thread."""

    digest: str
    """Changes when anybody but us adds to the thread or edits it."""
    first: CommentRef
    url: str
    verdict: Literal["unjudged", "confirm", "correct", "none"] = "unjudged"
    reply: str = ""


class Reviewed(Value):
    """The lane's note of the rounds so far."""

    covered: Covered | None = None
    findings: tuple[Finding, ...] = ()
    points: tuple[Point, ...] = ()
    ruling: str = ""
    """What the last round decided about approval, so that an unchanged answer need not be repeated."""


class Rounds(Value):
    """The lane's note of the automatic reviews since a person last asked for one."""

    used: int = 0


class Plan(Value):
    base: str
    target: str
    settings: str
    paths: tuple[str, ...]
    """Every file of the change."""
    left_out: dict[str, str] = {}
    """Files that reviews do not read, with the reason."""
    unread: dict[str, str] = {}
    """Files that should have been read and cannot be, with the reason."""
    masked: tuple[str, ...] = ()
    """Files that the agent is shown with something like a secret blanked out."""
    steering: tuple[str, ...] = ()
    """Places with text that tries to steer a review, in Markdown."""
    since: str = ""
    """The commit that an earlier round read, if this one builds on it."""
    earlier: tuple[Finding, ...] = ()
    points: tuple[Point, ...] = ()
    head: str = ""


class Portion(Value):
    """One turn's share of the diff."""

    number: int
    prompt: str
    """The key of its blob."""
    paths: tuple[str, ...]
    recheck: tuple[str, ...] = ()
    """The keys of the open findings that the prompt asks about, in its order."""
    masked: tuple[str, ...] = ()


class Reading(Value):
    """What came of a portion. A later one replaces an earlier one with the same number."""

    number: int
    findings: tuple[Finding, ...] = ()
    fixed: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()
    """Keys of earlier findings that the agent raised again."""
    steered: bool = False
    problem: str = ""
    """Why the portion does not count as read."""


class Discussion(Value):
    """One turn's share of the open threads."""

    number: int
    prompt: str
    digests: tuple[str, ...]
    paths: tuple[str, ...]
    """Of each thread, likewise in the prompt's order; empty for one on the whole change."""
    partial: tuple[str, ...] = ()
    """Digests of the threads that are shown without their first comment, and so can only be confirmed."""


class Judgement(Value):
    number: int
    points: tuple[Point, ...] = ()
    problem: str = ""


class Approved(Value):
    """The lane's note that our approval may stand. Kept before we give it, so that any push finds it."""

    head: str
    target: str


class Ruling(Value):
    """What became of a clean review's approval."""

    approved: bool
    text: str

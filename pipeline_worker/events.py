"""A webhook, reduced to where to look. The forge is asked again before anything is done."""

import hashlib
from typing import Literal

from pipeline_worker.model import CommentRef, Repo, User, Value

EventKind = Literal[
    "ci",  # a pipeline, run, job, check or status ended
    "opened",  # a change was opened, reopened or left draft
    "pushed",  # a change has new commits
    "updated",  # anything else about a change: labels, reviewers, target, draft
    "closed",  # a change was closed or merged
    "comment",  # a comment or a review's body was written; with a `reason`, edited
    "branch",  # a branch moved
    "issue-opened",
    "issue",  # anything else about an issue: labels, text, closing, reopening
    "installation",  # the App was installed or removed somewhere; `repo` has id 0 and only its `installation`
]


def wording(title: str, description: str) -> str:
    """Identifies an issue's text, however a forge spaces it."""
    return hashlib.sha256(f"{title.split()}{description.split()}".encode()).hexdigest()[:32]


class Event(Value):
    kind: EventKind
    repo: Repo
    delivery: str
    """The same for a redelivery."""
    received_at: float
    actor: User | None = None
    number: int | None = None
    """The change, where the event names one. For `ci` it is only a hint."""
    issue: int | None = None
    """The issue, for an event or a comment on one. `number` is then None."""
    saw: str = ""
    """The issue's `wording` in the payload, which is what the actor had before them."""
    branch: str = ""
    source: int | None = None
    """Id of the repository that holds `branch`."""
    source_owner: str = ""
    sha: str = ""
    failed: bool = False
    """For `ci`: it ended in failure."""
    queue: str = ""
    """For `ci` in a merge queue or train: the commit, for `Forge.queue_ci`. `number` is then exact."""
    comment: CommentRef | None = None
    text: str = ""
    """For `comment`: the `@names` and `/orchestrator` in it, so that talk among people costs no request."""
    ours: bool = False
    """The comment or issue ends in our marker, which anyone can type."""
    reason: str = ""
    """Why it starts nothing, where the payload shows that and a person might ask."""
    labels: tuple[str, ...] = ()
    """Labels that this event added."""
    reviewers: tuple[str, ...] = ()
    """Logins, or `org/team` names, that this event asked (or asked again) for a review."""
    removed: tuple[int, ...] | None = ()
    """For `installation`: ids of the repositories taken out of it; None for all of them."""
    missed_since: float = 0
    """Set if catching up found it: the earliest that its webhook could have come."""

"""What is known of an issue. Most of it is kept as the lane's notes, so that a later run can take over."""

import re
from typing import Literal

from pipeline_worker.events import wording
from pipeline_worker.model import Issue, Value
from pipeline_worker.text.shown import as_shown, without_invisible

StageName = Literal[
    "blocked",
    "decomposing",
    "umbrella",
    "ready",
    "implementing",
    "validating",
    "documenting",
    "in_review",
    "fixing",
    "resolving_conflict",
    "question",
    "discussion",
    "done",
    "rejected",
]
UNPREFIXED = ("in_review", "question", "discussion", "done", "rejected")
WORKFLOWS = ("implement", "question", "discussion")
"""Those that own an issue's stage. One runs at a time."""
CONCLUDE = "conclude-issue"
NOTICE_PUSH = "notice-push"
BRANCH = re.compile(r"pipeline-worker/(?:issue|plan)-(\d{1,15})(?:-\d+)?")


def label_of(stage: StageName) -> str:
    return stage if stage in UNPREFIXED else f"workflow:{stage}"


class IssueWish(Value):
    """Identifies what was asked for."""

    wording: str
    instructions: str

    def adds_to(self, earlier: "IssueWish | None") -> bool:
        same = earlier and self.wording == earlier.wording and self.instructions in ("", earlier.instructions)
        return not same


class IssueText(Value):
    """The issue as a writer saw it, or as we wrote it. Agents are shown no other version."""

    title: str
    description: str
    wording: str
    """Identifies the forge's version, which for a child also holds our marker."""
    instructions: str = ""

    @classmethod
    def of(cls, issue: Issue, instructions: str = "") -> "IssueText":
        title, description = without_invisible(issue.title), as_shown(issue.description)
        return cls(title, description, wording(issue.title, issue.description), instructions)

    @property
    def wish(self) -> IssueWish:
        return IssueWish(self.wording, self.instructions)


class Stage(Value):
    name: StageName
    label: str = ""
    """The label that we added for it, and so may take off."""

    @property
    def final(self) -> bool:
        return self.name in ("done", "rejected")


class IssueChange(Value):
    """The change that we opened for the issue."""

    number: int
    branch: str
    head: str
    """As we last pushed or took it up."""
    plan: bool = False
    validated: bool = False
    """Whether `head` has passed the reviewer and the verify commands."""
    documented: bool = False
    held_as_draft: bool = False
    built: IssueWish | None = None
    """What our commits on it have carried out."""


class Branches(Value):
    """Those of changes that have ended, which are never used again."""

    used: tuple[str, ...] = ()


class AgreedPlan(Value):
    text: str


class Child(Value):
    number: int
    after: tuple[int, ...] = ()
    """The siblings that must have merged first."""


class SplitInto(Value):
    children: tuple[Child, ...]
    waived: tuple[int, ...] = ()
    """Rejected children that a person has told us to do without."""
    ended: bool = False


class Origin(Value):
    """Of an issue that we opened."""

    parent: int
    after: tuple[int, ...]
    background: str
    """What agents were told of the parent."""


class Heard(Value):
    """The people's comments that an agent has been shown."""

    ids: tuple[int, ...]


class Spoken(Value):
    """What we have to say to people, saved before it is posted."""

    text: str


class TakenOver(Value):
    """Another run speaks for the issue now."""

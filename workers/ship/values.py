"""What the steps of `ship` and `land` hand on."""

from typing import Literal

from pipeline_worker.model import Value

ChangeType = Literal["feature", "bugfix", "chore"]


class Captured(Value):
    """A working tree as it was at one moment. The trees and commits are in its own repository."""

    branch: str
    """Empty for a detached HEAD."""
    head: str
    staged: str
    files: str
    """The tree of all that git would commit after `git add --all`."""
    commit: str
    """Holds all three, in the shape of a stash."""
    ref: str = ""
    warnings: tuple[str, ...] = ()


class Shipment(Value):
    """What was asked for. It is the same for every run that carries this work."""

    id: str
    root: str
    """The user's working tree."""
    target: str
    branch: str = ""
    """Empty if the branch pattern is to name it."""
    ticket: str = ""
    follows: int | None = None
    """The change that was open already."""
    builds_on: bool = False
    """The forge had the branch already."""
    adopted: bool = False
    """The work is a branch that was pushed by hand."""


class OwnWork(Value):
    """The files to ship, and the commits under them."""

    commit: str
    """A stand-in, never pushed, that holds the files."""
    parent: str
    """The user's last real commit."""
    base: str = ""
    """The latest commit under it that the forge has."""
    agents_part: str = ""
    """The key of the patch with which an agent resolved conflicts, for the guard."""


class EarlierForm(Value):
    """The tree of the same uncommitted work, as an earlier run pushed it."""

    files: str


class Intent(Value):
    type: ChangeType
    branch: str
    subject: str
    summary: str
    description: str
    """Markdown."""


class SecretsAllowed(Value):
    findings: tuple[str, ...] = ()
    everything: bool = False


class Mended(Value):
    """Edits from the kept checkout."""

    before: str
    after: str
    """Commits that hold its files."""


class UsersHead(Value):
    """The head that the user stands behind."""

    commit: str
    url: str
    review: bool = False
    touched: tuple[str, ...] | None = None
    """The files of a follow-up."""
    squashable: bool = False
    """Every commit up to it was pushed by this work, so its history is ours to rewrite."""


class Landed(Value):
    how: Literal["merged", "scheduled", "green", "unchecked"]
    head: str


class Tidied(Value):
    """What was done in the user's repository."""

    lines: tuple[str, ...]
    owed: bool = False
    """Something passing, such as a merge or a lock, kept the tree from being cleaned."""


class CleanedEarly(Value):
    """The user has their tree back and may be at work in it, so the run's end leaves it alone."""

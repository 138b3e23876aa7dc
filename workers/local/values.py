"""What tells a run of the command line from one of the service."""

from typing import TYPE_CHECKING

from pipeline_worker.model import Value
from pipeline_worker.store.lane import Subject

if TYPE_CHECKING:
    from workers.context import Context


class Started(Value):
    """An input of every run of the command line."""

    folder: str
    branch: str
    """The one that the user was on."""
    family: str
    """The id of the run that the user started, which may be this one."""
    in_place: bool = False


class Family(Value):
    """The runs that a run has started, at first hand or not, each with its subject."""

    runs: dict[str, Subject] = {}


class Handover(Value):
    """Among the outputs of a `Wait`, it gives control back to the command, which resumes with an answer."""


def is_local(context: "Context") -> bool:
    return context.latest(Started) is not None


def in_place(context: "Context") -> bool:
    """Whether steps act on the user's own folder, with no forge."""
    started = context.latest(Started)
    return started is not None and started.in_place

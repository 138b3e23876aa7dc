"""A lane is one branch, issue or piece of work: its runs, its notes, and the signals in its inbox."""

from typing import Literal, TypeVar

from msgspec import Raw, Struct, json

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.events import Event
from pipeline_worker.model import Repo, Value

V = TypeVar("V", bound=Value)


class Subject(Value):
    """What a run works on: a change, an issue, work that has no thread, or else a branch."""

    repo: Repo
    branch: str
    """For an issue or for `work`, the branch that it sets out from."""
    source: int
    """Id of the repository that holds the branch."""
    number: int | None = None
    """Of the change."""
    issue: int | None = None
    work: str = ""
    """Names work that was started from the command line or the API, and is followed there."""

    @classmethod
    def named_by(cls, event: Event) -> "Subject":
        """Enough for its `key`, with no request."""
        return cls(event.repo, "", event.repo.id, event.number, event.issue)

    @property
    def apart(self) -> str:
        """Its name, if it is tied to no branch. No branch can have a colon in its own."""
        return f"issue:{self.issue}" if self.issue else self.work and f"work:{self.work}"

    @property
    def thread(self) -> int | None:
        """The number of the change or issue where people are told."""
        return self.number or self.issue

    @property
    def lane(self) -> str:
        return f"{self.repo.forge}:{self.source}:{self.apart or self.branch}"

    @property
    def key(self) -> str:
        return f"{self.repo.key}:{self.number or self.apart or 'branch'}"


SignalKind = Literal[
    "start",  # run a workflow
    "wake",  # something that a waiting run may care about has happened
    "moved",  # the head may have moved, or the change closed
    "stop",
    "continue",
    "decide",  # a person's word for a run that waits at a gate
    "control",  # any other command for the runs that are there
]


class Signal(Value, omit_defaults=False):
    kind: SignalKind
    subject: Subject
    at: float
    """When the event reached us."""
    command: str = ""
    """The id of a person's request. Signals that have one never collapse, and are obeyed once."""
    workflow: str = ""
    inputs: tuple[Output, ...] = ()
    renews: bool = False
    """A writer's own command or push, which renews the lane's fix attempts."""
    run: str = ""
    """For `start`: the id to give the run, where the sender needs to know it."""
    format: Literal[1] = 1

    @property
    def slot(self) -> str:
        """Its place in the inbox. A newer signal replaces an older one in the same place."""
        return self.command or f"{self.kind}:{self.workflow}:{self.subject.key}:{self.renews}"

    def input(self, kind: type[V]) -> V:
        return next(one.read(kind) for one in self.inputs if one.type == kind.__name__)


class Lane(Struct, kw_only=True):
    format: Literal[1] = 1
    runs: list[Run] = []
    """Those that have not ended, or not yet said so."""
    notes: dict[str, Raw] = {}
    obeyed: list[str] = []
    """The latest commands, since a forge with two hooks delivers each one twice."""
    walked_at: float = 0
    """When a run last took steps, which may have outdated whatever was read of the forge before."""

    @property
    def due(self) -> float | None:
        return min((run.due for run in self.runs if run.due is not None), default=None)

    def note(self, kind: type[V], about: Subject | None = None) -> V | None:
        """A note outlives runs. It is about one change, or else about the whole branch."""
        stored = self.notes.get(_name(kind, about))
        return None if stored is None else json.decode(stored, type=kind)

    def keep(self, note: Value, about: Subject | None = None) -> None:
        self.notes[_name(type(note), about)] = Raw(json.encode(note))

    def forget(self, kind: type[Value], about: Subject | None = None) -> None:
        self.notes.pop(_name(kind, about), None)


def _name(kind: type[Value], about: Subject | None) -> str:
    return f"{kind.__name__}:{about.key}" if about else kind.__name__


def subject_of(run: Run) -> Subject:
    return run.all(Subject)[0]

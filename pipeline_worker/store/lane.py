"""A lane is one branch: its runs, its notes, and the signals in its inbox."""

from typing import Literal, TypeVar

from msgspec import Raw, Struct, json

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.model import Repo, Value

V = TypeVar("V", bound=Value)


class Subject(Value):
    """What a run works on: a change, or a branch that has none."""

    repo: Repo
    branch: str
    source: int
    """Id of the repository that holds the branch."""
    number: int | None = None

    @property
    def lane(self) -> str:
        return f"{self.repo.forge}:{self.source}:{self.branch}"

    @property
    def key(self) -> str:
        return f"{self.repo.key}:{self.number or 'branch'}"


SignalKind = Literal[
    "start",  # run a workflow
    "wake",  # something that a waiting run may care about has happened
    "moved",  # the head may have moved, or the change closed
    "stop",
    "continue",
    "decide",  # a person's word for a run that waits at a gate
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

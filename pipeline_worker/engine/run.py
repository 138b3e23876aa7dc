"""A run: a snapshot of its workflow, where it stands, and all that its steps have produced."""

import builtins
import secrets
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

from msgspec import Raw, Struct, ValidationError, json
from msgspec.structs import replace

from pipeline_worker.engine.agenda import Agenda
from pipeline_worker.engine.index import Index
from pipeline_worker.engine.workflow import ENDINGS, Exit, Step, Workflow
from pipeline_worker.errors import Moot, Superseded
from pipeline_worker.model import Value

V = TypeVar("V", bound=Value)
State = Literal["running", "waiting", "parked", "done", "failed", "stopped"]

MAX_RESTARTS = 3
PARKED_SECONDS = 30 * 86400
OUTDATED = "I have been upgraded since this began, and cannot go on with it. Ask me again."


def new_run_id() -> str:
    return secrets.token_hex(8)


class Output(Value):
    type: str
    """The name of its class, which is therefore part of the stored format."""
    value: Raw

    @classmethod
    def of(cls, value: Value) -> "Output":
        return cls(type(value).__name__, Raw(json.encode(value)))

    def read(self, kind: builtins.type[V]) -> V:
        try:
            return json.decode(self.value, type=kind)
        except ValidationError as error:
            raise Moot(OUTDATED) from error


class Record(Value):
    """One line of progress."""

    step: str
    outcome: str
    at: float
    note: str = ""
    outputs: tuple[Output, ...] = ()


class Run(Struct, kw_only=True, eq=False, dict=True):
    format: Literal[1] = 1
    id: str
    workflow: Workflow
    step: str
    since: float
    """When it came to this step."""
    history: list[Record]
    """The first record holds the inputs. Records are only added, or else the whole list is replaced."""
    state: State = "running"
    problem: str = ""
    """Why it is parked, was stopped, or gave up."""
    wake_at: float = 0
    visits: dict[str, int] = {}
    children: list["Run"] = []
    agendas: dict[str, Agenda] = {}
    """How far each schedule has come, by its step."""
    retries: int = 0
    """Passing faults and crashes since a step last ended. After one, a write may have landed unseen."""
    crashes: int = 0
    restarts: int = 0
    resumes: int = 0
    report_at: float | None = None
    """When to tell people where it stands; None once they have been told."""
    report_tries: int = 0

    @classmethod
    def start(cls, id: str, workflow: Workflow, inputs: Iterable[Output], now: float) -> "Run":
        first = Record("", "started", now, outputs=tuple(inputs))
        return cls(id=id, workflow=workflow, step=workflow.steps[0].id, since=now, history=[first])

    def become(self, workflow: Workflow, *inputs: Value) -> None:
        """Take another workflow, with more inputs, before the first step."""
        first = self.history[0]
        self.history = [replace(first, outputs=(*first.outputs, *map(Output.of, inputs))), *self.history[1:]]
        self.workflow, self.step = workflow, workflow.steps[0].id

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "stopped")

    @property
    def due(self) -> float | None:
        """When it next needs a worker; None when it never will."""
        if self.state == "running":
            return 0
        times = [self.report_at, None if self.ended else self.wake_at]
        return min((time for time in times if time is not None), default=None)

    @property
    def _index(self) -> Index:
        index: Index | None = self.__dict__.get("index")
        if index is None or not index.is_of(self.history):
            index = self.__dict__["index"] = Index(self.history)
        index.catch_up()
        return index

    def outputs(self, name: str) -> Sequence[Output]:
        return self._index.outputs[name]

    def positions(self, step: str) -> Sequence[int]:
        """Where in the history that step's records are."""
        return self._index.positions[step]

    def new_outputs(self, name: str) -> list[Output]:
        """Those since the present step last ended."""
        ends = (at + 1 for at in self.positions(self.step) if self.history[at].outcome in ENDINGS)
        since = self.history[max(ends, default=0) :]
        return [output for record in since for output in record.outputs if output.type == name]

    def all(self, kind: type[V]) -> list[V]:
        return [output.read(kind) for output in self.outputs(kind.__name__)]

    def latest(self, kind: type[V]) -> V | None:
        outputs = self.outputs(kind.__name__)
        return outputs[-1].read(kind) if outputs else None

    def record(self, outcome: str, outputs: Iterable[Value], now: float, note: str = "") -> None:
        self.history.append(Record(self.step, outcome, now, note, tuple(map(Output.of, outputs))))

    def follow(self, step: Step, outcome: str, now: float, problem: str = "") -> None:
        """Go where a step's outcome leads."""
        target = step.next[outcome]
        if target in ENDINGS:
            self.rest("done" if target == "done" else "failed", now, problem=problem)
        else:
            self._arrive(self.workflow.step(target), step.exits.get(outcome), now)

    def _arrive(self, step: Step, exit: Exit | None, now: float) -> None:
        if not step.schedule:
            self.step, self.since = step.id, now
            return
        if exit:
            self.agendas[step.id].leave(step.schedule, exit)
        else:
            self.agendas[step.id] = Agenda()
        self.choose(step, now)

    def choose(self, hub: Step, now: float) -> None:
        """Go on with a schedule. The run stays at `hub` only to take several steps at once."""
        agenda = self.agendas[hub.id]
        ready = agenda.ready(hub.schedule)
        if not ready:
            if self.step == hub.id:
                self.step = hub.schedule[agenda.last].entry
            ending, problem = agenda.close(hub.schedule)
            self.follow(hub, ending, now, problem)
        elif len(ready) > 1:
            self.step, self.since = hub.id, now
        else:
            agenda.begin(hub.schedule, ready[0])
            self._arrive(self.workflow.step(hub.schedule[ready[0]].entry), None, now)

    def rest(self, state: State, now: float, *, until: float = 0, problem: str = "") -> None:
        self.state, self.wake_at, self.problem = state, until, problem
        self.report_at, self.report_tries = now, 0

    def park(self, problem: str, now: float) -> None:
        self.record("parked", (), now, problem)
        self.rest("parked", now, until=now + PARKED_SECONDS, problem=problem)

    def stop(self, reason: str, now: float) -> None:
        self.record("stopped", (), now, reason)
        self.rest("stopped", now, problem=reason)

    def wake(self) -> None:
        # A run that is backing off keeps to its time: the forge may have asked for it.
        if self.state == "waiting" and not self.retries:
            self.state = "running"

    def resume(self, now: float) -> None:
        """A person has asked a parked run to go on, which renews its bounds."""
        self.state, self.problem, self.since, self.visits = "running", "", now, {}
        self.retries, self.crashes = min(self.retries, 1), 0
        self.resumes += 1

    @property
    def minds_being_superseded(self) -> bool:
        return not self.ended and self._when_superseded() != "ignore"

    def supersede(self, reason: Superseded, now: float) -> None:
        if self._when_superseded() != "restart" or isinstance(reason, Moot):
            self.stop(str(reason), now)
        elif self.restarts >= MAX_RESTARTS:
            self.stop(f"The branch moved {MAX_RESTARTS + 1} times while I worked. Ask again later.", now)
        else:
            self.history, self.children, self.visits, self.agendas = self.history[:1], [], {}, {}
            self.state, self.problem, self.step, self.since = "running", "", self.workflow.steps[0].id, now
            self.restarts += 1
            self.record("restarted", (), now, str(reason))

    def _when_superseded(self) -> str:
        return self.workflow.step(self.step).superseded or self.workflow.superseded

"""A run's history as a stream of events, for a terminal, plain lines, JSON or a UI to render."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Output, Record, Run
from pipeline_worker.engine.workflow import ENDINGS, EXHAUSTED, Step, Workflow
from pipeline_worker.standing import Title
from workers.steps.agent import TurnTaken

BEGAN = "began"
"""The outcome of a record that only marks the time."""
_REPORTS = ("told", "unreported")
"""They bear the name of the last step, which may have ended."""


@dataclass(frozen=True)
class RunBegan:
    """Or was taken up again."""

    run: str
    at: float
    workflow: str
    title: str


@dataclass(frozen=True)
class _AtStep:
    run: str
    at: float
    step: str
    """Inside `each`, it follows its parent's and the item's number: `implement.2.verify`."""


@dataclass(frozen=True)
class StepBegan(_AtStep):
    title: str
    parent: str = ""


@dataclass(frozen=True)
class StepEnded(_AtStep):
    outcome: str
    note: str
    seconds: float
    failed: bool
    outputs: tuple[Output, ...] = ()


@dataclass(frozen=True)
class Noted(_AtStep):
    kind: str
    """Such as `waiting`, `retrying` or `parked`."""
    note: str


@dataclass(frozen=True)
class TurnEnded(_AtStep):
    agent: str
    seconds: float
    usage: Usage
    replay: str
    """The command that shows the turn again."""


Progress = RunBegan | StepBegan | StepEnded | Noted | TurnEnded
Listener = Callable[[Progress], None]


class Tracker:
    """Turns what is new in one run into events."""

    def __init__(self, run: Run, now: float, *, live: bool = True) -> None:
        """Live, it starts from where the run stands now; otherwise from the run's beginning."""
        self._id, self._live, self._now = run.id, live, now
        self._read = {one.id: len(one.history) for one in _with_children(run)} if live else {}
        self._restarts = run.restarts
        self._began: dict[str, float] = {}
        self._since: dict[str, float] = {}
        """When the last step ended, in the run and in each child."""
        title = run.latest(Title)
        self.opening = RunBegan(run.id, now, run.workflow.name, title.text if title else "")

    def news(self, run: Run) -> list[Progress]:
        if run.restarts != self._restarts:
            self._restarts, self._read, self._began = run.restarts, {}, {}
        return list(self._of(run, ""))

    def beside(self, run: Run, step: str, now: float) -> list[Progress]:
        """A step has begun side by side with others. The run knows of it only once it has ended."""
        return list(self._begin(run.workflow, "", step, now))

    def _of(self, run: Run, prefix: str) -> Iterator[Progress]:
        for record in run.history[self._read.get(run.id, 1) :]:
            # Children's records join their parent's, and live they have been seen already.
            if not self._live or record.step in run.workflow.by_id:
                yield from self._recorded(run.workflow, record, prefix)
        self._read[run.id] = len(run.history)
        if not run.ended:
            yield from self._begin(run.workflow, prefix, run.step)
            for index, child in enumerate(run.children, 1):
                yield from self._of(child, f"{prefix}{run.step}.{index}.")
        if not run.children:
            self._read = {id: count for id, count in self._read.items() if not id.startswith(f"{run.id}.")}

    def _begin(self, workflow: Workflow, prefix: str, id: str, at: float = 0) -> Iterator[Progress]:
        step, scope, parent = _locate(workflow, id, prefix)
        if step is None or prefix + id in self._began or step.schedule:
            return
        if parent and not prefix:
            yield from self._begin(workflow, "", parent)
        at = self._began[prefix + id] = at or max(
            self._since.get(scope, 0), self._began.get(parent, self._now)
        )
        yield StepBegan(self._id, at, prefix + id, step.title or step.id, parent)

    def _recorded(self, workflow: Workflow, record: Record, prefix: str) -> Iterator[Progress]:
        name, (step, scope, _) = prefix + record.step, _locate(workflow, record.step, prefix)
        if record.outcome == "resumed":  # it bears the name of the step that was left, perhaps long ago
            self._since[scope] = record.at
        elif record.outcome not in _REPORTS:
            yield from self._begin(workflow, prefix, record.step, record.at * (record.outcome == BEGAN))
        for turn in (one.read(TurnTaken) for one in record.outputs if one.type == TurnTaken.__name__):
            replay = turn.replay or f"pipeline-worker transcript {self._id}"
            yield TurnEnded(self._id, record.at, name, turn.agent, turn.seconds, turn.usage, replay)
        if step and record.outcome in (*step.next, *ENDINGS, EXHAUSTED):
            self._since[scope] = record.at
            if not step.schedule:
                exit = step.exits.get(record.outcome)
                ways = (record.outcome, step.next.get(record.outcome, "failed"))
                failed = not exit.passed if exit else record.outcome != "done" and "failed" in ways
                seconds = max(record.at - self._began.pop(name), 0)
                yield StepEnded(
                    self._id, record.at, name, record.outcome, record.note, seconds, failed, record.outputs
                )
                return
        if record.note:
            yield Noted(self._id, record.at, name, record.outcome, record.note)


def step_of(run: Run) -> str:
    """Where it stands. A step that only picks the next one means nothing to people."""
    named = {step.id for step in run.workflow.steps if not step.schedule}
    return next((id for id in (run.step, *(one.step for one in reversed(run.history))) if id in named), "")


def timeline(run: Run) -> list[Progress]:
    """All that a stored run has done."""
    tracker = Tracker(run, run.history[0].at, live=False)
    return [tracker.opening, *tracker.news(run)]


def _with_children(run: Run) -> Iterator[Run]:
    yield run
    for child in run.children:
        yield from _with_children(child)


def _locate(workflow: Workflow, id: str, prefix: str) -> tuple[Step | None, str, str]:
    """The step of that name, the prefix of the run that holds it, and the name of the step above."""
    if id in workflow.by_id:
        return workflow.step(id), prefix, prefix[:-1].rpartition(".")[0]
    for step in workflow.steps:
        if step.each and id.startswith(f"{step.id}."):
            index, _, inner = id.removeprefix(f"{step.id}.").partition(".")
            return _locate(step.each.workflow, inner, f"{prefix}{step.id}.{index}.")
    return None, prefix, ""

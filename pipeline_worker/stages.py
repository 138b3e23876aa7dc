"""A pipeline: one request, carried through seven gated stages. Its view is a pure function of its run."""

from typing import Literal, get_args

from msgspec import Struct

from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.standing import Offer, Title, open_offer
from pipeline_worker.text.wording import counted

Stage = Literal["plan", "test", "implement", "review", "verify", "remember", "improve"]
Kind = Literal["change", "launch"]
PipelineStatus = Literal["running", "blocked", "done", "failed", "abandoned"]
StageState = Literal["pending", "working", "waiting", "done", "skipped", "failed"]

WORKFLOW = "pipeline"
STAGES: tuple[Stage, ...] = get_args(Stage)
READ_ONLY: tuple[Stage, ...] = ("plan", "review", "improve")
MAX_REQUEST_CHARS = 65_536
MAX_TITLE_CHARS = 120


class Work(Value):
    """What a pipeline was asked to do."""

    request: str
    kind: Kind = "change"
    background: str = ""
    """The issue as it read when the request was made. Anybody may have written it."""


class Produced(Value):
    """What one attempt at a stage came to."""

    stage: Stage
    attempt: int
    text: str
    """Markdown: the agent's account, and what we saw for ourselves."""
    steps: int = 1
    """The agent's turn, and each command that we ran."""
    patch: str = ""
    """The key of this stage's own patch."""
    facts: tuple[str, ...] = ()


class StageRuling(Value):
    """A person's decision on one attempt."""

    stage: Stage
    attempt: int
    approved: bool
    login: str
    reason: str = ""


class Delivered(Value):
    """Where the approved work went."""

    text: str
    url: str = ""


class StageView(Struct, frozen=True):
    name: Stage
    state: StageState
    read_only: bool
    attempt: int
    steps: int
    reason: str
    """Why it was last sent back."""
    output: str
    patch: str
    approved_by: str
    error: str

    @property
    def words(self) -> str:
        """Its state, for people."""
        if self.state == "done":
            return f"done in {counted(self.steps, 'step')}"
        return {"pending": "not started", "waiting": "waiting for you"}.get(self.state, self.state)


class PipelineView(Struct, frozen=True):
    id: str
    title: str
    request: str
    kind: Kind
    status: PipelineStatus
    stage: Stage | None
    """The first that is not done."""
    stages: tuple[StageView, ...]
    gate: Offer | None
    problem: str
    stuck: bool
    """Whether `advance` would have it try again."""
    result: str
    url: str
    started: float
    updated: float


def title_of(request: str) -> str:
    line = " ".join(request.strip().partition("\n")[0].split())
    return line if len(line) <= MAX_TITLE_CHARS else f"{line[: MAX_TITLE_CHARS - 1]}…"


def inputs_for(request: str, kind: Kind = "change", by: str = "", background: str = "") -> tuple[Work, Title]:
    """What a `start` signal for the workflow needs."""
    if not request.strip():
        raise BadInput("The request is empty. Say what needs doing.")
    if len(request) > MAX_REQUEST_CHARS:
        raise BadInput(
            f"The request has {len(request):,} characters, and the limit is {MAX_REQUEST_CHARS:,}. "
            "Put the detail in a file of the repository, and name it."
        )
    return Work(request, kind, background), Title(title_of(request), by)


def pipeline_of(run: Run) -> PipelineView | None:
    """None for a run that is no pipeline."""
    work = run.latest(Work)
    if work is None:
        return None
    produced, rulings, gate = run.all(Produced), run.all(StageRuling), open_offer(run)
    approved = {ruling.stage for ruling in rulings if ruling.approved}
    current = next((stage for stage in STAGES if stage not in approved), None)
    status, delivered = _status(run, gate), run.latest(Delivered) or Delivered("")

    def stage_view(name: Stage) -> StageView:
        last = next((one for one in reversed(produced) if one.stage == name), Produced(name, 0, "", 0))
        own = [ruling for ruling in rulings if ruling.stage == name]
        denials = [ruling.reason for ruling in own if not ruling.approved]
        state = "done" if name in approved else _unfinished(status, name == current)
        return StageView(
            name,
            state,
            name in READ_ONLY,
            len(denials) + 1,
            last.steps,
            denials[-1] if denials else "",
            last.text,
            last.patch,
            next((ruling.login for ruling in own if ruling.approved), ""),
            run.problem if state == "failed" else "",
        )

    return PipelineView(
        run.id,
        title_of(work.request),
        work.request,
        work.kind,
        status,
        current,
        tuple(map(stage_view, STAGES)),
        gate,
        run.problem,
        run.state == "parked",
        delivered.text,
        delivered.url,
        run.history[0].at,
        run.history[-1].at,
    )


def _status(run: Run, gate: Offer | None) -> PipelineStatus:
    match run.state:
        case "done":
            return "done"
        case "stopped":
            return "abandoned"
        case "failed" | "parked":
            return "failed"
    return "blocked" if gate else "running"


def _unfinished(status: PipelineStatus, current: bool) -> StageState:
    if status in ("abandoned", "done"):
        return "skipped"
    if not current:
        return "pending"
    return "failed" if status == "failed" else "waiting" if status == "blocked" else "working"

"""A loaded workflow: a flat graph of steps, with everything that it includes written in."""

from typing import Any, Literal

from pipeline_worker.model import Value

ENDINGS = ("done", "failed")
EXHAUSTED = "exhausted"
"""The outcome of a step that has had its `max_visits`."""

WhenSuperseded = Literal["stop", "restart", "ignore"]


class Each(Value):
    item: str
    """The type of output to go over."""
    workflow: "Workflow"
    concurrency: int


class Step(Value):
    id: str
    next: dict[str, str]
    """Where each outcome leads: a step's id or an ending."""
    uses: str = ""
    arguments: dict[str, Any] = {}
    each: Each | None = None
    max_visits: int | None = None
    superseded: WhenSuperseded | None = None


class Workflow(Value):
    name: str
    steps: tuple[Step, ...]
    report: str = ""
    """The action that tells people where the run stands, whenever it comes to rest."""
    superseded: WhenSuperseded = "stop"
    long: bool = False
    """It has larger limits, and waits its turn so that short work never waits for it."""

    def step(self, id: str) -> Step:
        return next(step for step in self.steps if step.id == id)

"""A loaded workflow: a flat graph of steps, with everything that it includes written in."""

from functools import cached_property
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


class Unit(Value):
    """One step of a file whose steps are taken as they become ready. Units name each other by position."""

    id: str
    entry: str
    """The step that it begins with."""
    needs: tuple[int, ...] = ()
    on_call: bool = False
    """It is a branch, taken only when another unit leads to it."""
    parallel: bool = False
    attempts: int = 1


class Exit(Value):
    """What an outcome means to the schedule that it leads back to."""

    unit: int
    passed: bool
    to: int | None = None
    jump: bool = False
    """It skips the units on the way to `to`, or redoes them."""
    fallback: int | None = None
    """Where to go once the attempts are used up."""
    ending: str = ""


class Step(Value):
    id: str
    next: dict[str, str]
    """Where each outcome leads: a step's id or an ending."""
    uses: str = ""
    arguments: dict[str, Any] = {}
    each: Each | None = None
    max_visits: int | None = None
    superseded: WhenSuperseded | None = None
    title: str = ""
    schedule: tuple[Unit, ...] = ()
    """A step that has one only picks the next of these, or runs several side by side."""
    exits: dict[str, Exit] = {}


class Workflow(Value, dict=True):
    name: str
    steps: tuple[Step, ...]
    report: str = ""
    """The action that tells people where the run stands, whenever it comes to rest."""
    superseded: WhenSuperseded = "stop"
    long: bool = False
    """It has larger limits, and waits its turn so that short work never waits for it."""

    @cached_property
    def by_id(self) -> dict[str, Step]:
        return {step.id: step for step in self.steps}

    @cached_property
    def leading_to(self) -> dict[str, set[str]]:
        """For each step, those that have an outcome which names it."""
        found: dict[str, set[str]] = {}
        for step in self.steps:
            for outcome in step.next:
                found.setdefault(self.after(step, outcome), set()).add(step.id)
        return found

    def step(self, id: str) -> Step:
        return self.by_id[id]

    def after(self, step: Step, outcome: str) -> str:
        """The step that an outcome names; empty if a schedule is left to choose."""
        target, exit = step.next.get(outcome, ""), step.exits.get(outcome)
        if exit is None:
            return target
        return "" if exit.to is None else self.step(target).schedule[exit.to].entry

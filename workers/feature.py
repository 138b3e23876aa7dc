"""What one folder of `workers` adds to the bot."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pipeline_worker.engine.action import Action
from pipeline_worker.engine.run import Run
from pipeline_worker.store.lane import Lane
from workers.context import Context
from workers.routing.situation import Situation
from workers.values import Request

Place = Literal["change", "issue"]
Trigger = Callable[[Situation], Awaitable[None]]


@dataclass(frozen=True)
class Verb:
    """A command. It starts `workflow`, unless it has `begin` or `control`."""

    workflow: str
    help: str
    renews: bool = False
    """Whether it renews the lane's fix attempts."""
    places: tuple[Place, ...] = ("change",)
    begin: Callable[[Situation, Request], Awaitable[str]] | None = None
    """Adds signals of its own choosing to the situation. Returns an answer to post at once, or nothing."""
    control: Callable[[Lane, Sequence[Run], Request, float], str] | None = None
    """Changes the subject's active runs, inside its lane. Returns an answer, or nothing."""


@dataclass(frozen=True)
class Feature:
    package: str
    """Its `*.yml` files are the feature's workflows."""
    actions: Sequence[Action[Context]]
    verbs: Mapping[str, Verb] = field(default_factory=dict)
    trigger: Trigger | None = None
    """Decides what to start for an event on a change or a branch that is not a comment."""
    issue_trigger: Trigger | None = None
    """The same for an issue, open or closed."""
    after_close: Trigger | None = None
    """The same for a change that has just been merged or closed."""
    admit: Callable[[Context, Action[Context]], Awaitable[None]] | None = None
    """Called before each step of every run. It can hold one back with `NotNow` or `NeedsPerson`."""
    after_stop: str = ""
    """A workflow that tidies up after `stop` on a change."""

"""What one folder of `workers` adds to the bot."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_worker.engine.action import Action
from workers.context import Context
from workers.routing.situation import Situation


@dataclass(frozen=True)
class Verb:
    workflow: str
    help: str
    renews: bool = False
    """Whether it renews the lane's fix attempts."""


@dataclass(frozen=True)
class Feature:
    package: str
    """Its `*.yml` files are the feature's workflows."""
    actions: Sequence[Action[Context]]
    verbs: Mapping[str, Verb] = field(default_factory=dict)
    trigger: Callable[[Situation], Awaitable[None]] | None = None
    """Decides what to start for an event that is not a comment."""

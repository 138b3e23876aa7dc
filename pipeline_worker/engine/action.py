"""An action is a typed Python function that a workflow's step names."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict

from pipeline_worker.model import Value

C = TypeVar("C")


class Arguments(BaseModel):
    """What a step gives under `with`. Used as it is by actions that take none."""

    model_config = ConfigDict(defer_build=True, extra="forbid", frozen=True)


class Done:
    """The step is over. Later steps find `outputs` by their type; `note` is its line in the progress log."""

    def __init__(self, outcome: str = "done", *outputs: Value, note: str = "") -> None:
        self.outcome, self.outputs, self.note = outcome, outputs, note


class Wait:
    """Run the step again at `until`, or sooner when something happens. No worker is held meanwhile."""

    def __init__(self, until: float, *outputs: Value, note: str = "") -> None:
        self.until, self.outputs, self.note = until, outputs, note


Function = Callable[[C, Any], Awaitable[Done | Wait]]


@dataclass(frozen=True)
class Action(Generic[C]):
    name: str
    perform: Function[C]
    arguments: type[Arguments]
    outcomes: tuple[str, ...]
    slow: bool
    """Whether it may be cut short. Others always finish, so that a write and its record stay together."""
    passing: tuple[str, ...]
    """The outcomes that lead to the following step, unless a workflow says otherwise."""
    failing: tuple[str, ...]
    """Those that fail the run, unless a workflow names them."""


def action(
    name: str, *outcomes: str, slow: bool = False, passing: int = 1, failing: tuple[str, ...] = ()
) -> Callable[[Function[C]], Action[C]]:
    """Declare `async def f(context, arguments: SomeArguments)`. It must be safe to run again.

    The first `passing` of `outcomes` are the usual ones. `failing` adds more.
    """
    outcomes = outcomes or ("done",)

    def declare(function: Function[C]) -> Action[C]:
        arguments = list(get_type_hints(function).values())[1]
        return Action(name, function, arguments, (*outcomes, *failing), slow, outcomes[:passing], failing)

    return declare

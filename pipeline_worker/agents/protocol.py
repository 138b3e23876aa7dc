"""One turn of a coding agent, whichever agent it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from pipeline_worker.sandbox.protocol import Access, Workspace

Answer = TypeVar("Answer", bound=BaseModel)


class Usage(Value, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    unpriced_tokens: int = 0
    """The part of the tokens whose price is unknown, and which `dollars` therefore leaves out."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def against_budget(self, tokens_per_dollar: int) -> float:
        """In dollars, with tokens of no known price at that rate."""
        return self.dollars + self.unpriced_tokens / tokens_per_dollar

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.dollars + other.dollars,
            self.unpriced_tokens + other.unpriced_tokens,
        )


class Meter(Protocol):
    async def admit(self) -> None:
        """Call before each model request. Raises `BudgetSpent` when no more may be spent."""

    async def charge(self, usage: Usage) -> None:
        """Call after each model response, and for a request that was abandoned."""


@dataclass
class TurnLog:
    """Filled in as a turn goes, so that it is there however the turn ends."""

    entries: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    session: str = ""
    """The agent program's own id for the conversation."""
    replay: str = ""
    """The command that opens that conversation again, where the program has kept it."""
    watch: Callable[[str], None] | None = None
    """Is given what the agent says, as it says it."""

    @property
    def transcript(self) -> str:
        return "\n\n".join(self.entries)


@dataclass(frozen=True)
class Turn(Generic[Answer]):
    system: str
    """The instructions. They come first and are never cut, so that providers can cache them."""
    prompt: str
    """The material. Its middle is cut when the agent has a prompt size cap."""
    access: Access
    answer: type[Answer]
    timeout: float
    attachments: Mapping[str, str] = field(default_factory=dict)
    """Files for the agent to open if it wants, by name. They are not part of the checkout."""
    log: TurnLog = field(default_factory=TurnLog)


@dataclass(frozen=True)
class TurnResult(Generic[Answer]):
    answer: Answer | None
    """None when the agent, asked twice, gave nothing of the required shape."""
    text: str
    """Its last message."""
    truncated: bool = False
    """Whether the prompt was cut to fit."""


class TurnFailed(NeedsPerson):
    """The agent crashed or ran out of time, or its provider refused us or is down."""


def out_of_time(seconds: float) -> TurnFailed:
    return TurnFailed(
        f"The agent did not finish within {seconds:g} seconds. Give it less to do, or more time."
    )


class Agent(Protocol):
    is_program: bool
    """A program may run what it finds in its checkout, so it must never be given a fork's."""

    @property
    def label(self) -> str:
        """Agent and model, for people to read."""

    async def run(self, turn: Turn[Answer], workspace: Workspace, meter: Meter) -> TurnResult[Answer]:
        """Raises `TurnFailed` or `BudgetSpent`."""

"""A workflow file as it was read, before it is compiled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from pipeline_worker.engine.action import Arguments
from pipeline_worker.engine.workflow import WhenSuperseded
from pipeline_worker.mistakes import did_you_mean
from pipeline_worker.yamlfile import Document

KeyPath = tuple[str | int, ...]

MAX_VISITS = 10_000
MAX_CHOICES_SHOWN = 60


class StepFile(Arguments):
    id: str = Field(pattern=r"^\w[\w.-]*$", max_length=100, description="What other steps call it.")
    name: str = Field("", description="What people are shown.")
    uses: str = Field("", description="The action to perform.")
    arguments: dict[str, Any] = Field({}, alias="with", description="The action's arguments.")
    include: str = Field("", description="A workflow to run as this step.")
    each: str = Field("", description="A type of output. `steps` run once for each of them.")
    steps: list["StepFile"] = Field([], description="For `each`.")
    concurrency: int = Field(4, ge=1, le=16, description="For `each`: how many run at once.")
    next: str | dict[str, str] = Field({}, description="Where outcomes lead: an id, `done` or `failed`.")
    max_visits: int | None = Field(None, ge=1, le=MAX_VISITS, description="Bounds a loop made with `next`.")
    superseded: WhenSuperseded | None = Field(None, description="What a newer push does at this step.")


class WorkflowFile(Arguments):
    name: str
    report: str = ""
    superseded: WhenSuperseded = "stop"
    long: bool = False
    steps: list[StepFile] = Field(min_length=1)


@dataclass(frozen=True)
class Rules:
    """A step's place in a schedule. Steps are named by id."""

    needs: tuple[str, ...] = ()
    parallel: bool = False
    attempts: int = 1
    on_success: str = ""
    on_failure: str = ""
    """For every outcome that is neither usual nor routed otherwise. The step's own id retries it."""
    detours: Mapping[str, str] = field(default_factory=dict)
    """By outcome."""


@dataclass(frozen=True)
class Source:
    file: WorkflowFile
    document: Document
    rules: Mapping[KeyPath, Rules] = field(default_factory=dict)
    """By a step's path. A list of steps is scheduled if they have rules, and is else taken in order."""

    def require(self, name: str, known: Collection[str], noun: str, path: KeyPath) -> None:
        if name not in known:
            raise self.document.mistake(path, unknown(noun, name, known))


def unknown(noun: str, name: str, known: Collection[str]) -> str:
    choices = sorted(known)
    if close := did_you_mean(name, choices):
        remedy = f"Did you mean `{close}`?"
    else:
        remedy = f"Choose from {', '.join(choices[:MAX_CHOICES_SHOWN])}." if choices else "There are none."
    return f"there is no {noun} `{name[:100]}`. {remedy}"

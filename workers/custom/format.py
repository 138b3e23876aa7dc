"""The keys of a user's workflow file."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from pipeline_worker.engine.action import Arguments
from pipeline_worker.engine.source import StepFile
from pipeline_worker.engine.workflow import WhenSuperseded
from pipeline_worker.settings.section import AnyCase
from workers.custom.agent import ACCESS, Pattern, StepAccess
from workers.custom.markers import check_pattern
from workers.custom.shell import EnvName, Script

MAX_RETRIES = 999
DEFAULT_MARKER = "DONE"

Event = Literal["opened", "pushed", "ci-failed", "merged", "closed", "issue-opened"]


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Events = Annotated[
    list[Annotated[Event, AnyCase]], BeforeValidator(_listed, json_schema_input_type=list[Event] | Event)
]


class FileVariable(Arguments):
    path: str = Field(min_length=1, description="A prompt gets it as `@path`.")
    validate_exists: bool = Field(False, description="Refuse to start unless the file is there.")


class Termination(Arguments):
    use_regex: bool = Field(False, description="Take the pattern as a regular expression.")
    success_pattern: str = Field(DEFAULT_MARKER, description="What the agent prints once it has succeeded.")
    on_success: str = Field("", description="The step to go to then.")
    on_failure: str = Field("", description="The step to go to otherwise, instead of trying again.")

    @field_validator("success_pattern")
    @classmethod
    def _check(cls, pattern: str, info: ValidationInfo) -> str:
        return check_pattern(pattern, info.data.get("use_regex", False))


class Continuation(Pattern):
    action: Annotated[Literal["retry", "route"], AnyCase] = Field(
        "retry", description="Take this step again, or go to `target`."
    )
    target: str = Field("", description="For `route`.")
    carry_notes: bool = Field(False, description="Give the answer to that step, as its notes.")

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.action == "route" and not self.target:
            raise ValueError("`action: route` needs a `target`; add the id of a step")
        if self.target and "action" not in self.model_fields_set:
            raise ValueError("a `target` needs `action: route`; add that")
        return self


class UserStep(StepFile):
    description: str = Field("", description="For readers of the file.")
    prompt: str = Field("", description="Short for `uses: agent`, with a marker of success and retries.")
    termination: Termination | None = Field(None, description="How a prompt step succeeds.")
    continuation: Continuation | None = Field(None, description="How a prompt step asks for more work.")
    agent: str = Field("", description="A kind such as `claude`, or one of the operator's `agents`.")
    model: str = Field("", description="Another model than the agent's own.")
    access: StepAccess | None = Field(None, description=ACCESS)
    run: Script | None = Field(None, description="Short for `uses: shell`.")
    env: dict[EnvName, str] = Field({}, description="Environment variables for `run`.")
    timeout_secs: float | None = Field(None, gt=0, description="For a prompt or a command.")
    depends_on: Names = Field([], description="Steps that must have succeeded first.")
    on_success: str = Field("", description="The step to go to after a success.")
    on_failure: str = Field("", description="The step to go to after a failure, with the output as notes.")
    max_retries: int | None = Field(None, ge=0, le=MAX_RETRIES, description="Attempts after the first.")
    allow_parallel: bool = Field(False, description="Run beside other such steps that are ready.")
    steps: list["UserStep"] = Field([], description="For `each`.")  # type: ignore[assignment]


class Triggers(Arguments):
    labels: Names = Field([], description="Run when a maintainer adds one of these to a change or an issue.")
    events: Events = Field([], description="Run by itself on these.")


class UserFile(Arguments):
    """A pipeline-worker workflow."""

    name: str = Field("", max_length=200, description="For lists and history. The file's name if left out.")
    version: str = Field("", description="For readers of the file.")
    description: str = Field("", description="For readers of the file, and for `workflow list`.")
    on: Triggers = Field(Triggers(), description="What starts it in the service, besides `run NAME`.")
    variables: dict[str, str | FileVariable | None] = Field(
        {}, description="Defaults by name. One with no value must be given at each run."
    )
    max_retries: int = Field(3, ge=0, le=MAX_RETRIES, description="The default for steps.")
    default_timeout_secs: float = Field(10800, gt=0, description="The default for prompts and commands.")
    superseded: WhenSuperseded | None = Field(None, description="What a newer push does. `stop` by default.")
    report: str | None = Field(None, description="The action that tells people where a run stands.")
    long: bool | None = Field(None, description="False takes the smaller limits, and waits for no turn.")
    steps: list[UserStep] = Field(min_length=1)


def schema_text() -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | UserFile.model_json_schema() | {"title": "Workflow"}, indent=2) + "\n"

"""How issues become changes in a repository."""

from typing import Annotated

from pydantic import AfterValidator, Field

from pipeline_worker.settings.section import Section

Login = Annotated[str, AfterValidator(lambda login: login.strip().removeprefix("@"))]
Label = Annotated[str, AfterValidator(str.strip)]


class IssueLabels(Section):
    implement: Label = Field("pipeline-worker:implement", description="Asks for a change.")
    question: Label = Field("pipeline-worker:question", description="Asks for a read-only answer.")
    discussion: Label = Field("pipeline-worker:discussion", description="Asks for options, then a plan.")
    backlog: Label = Field("backlog", description="Keeps work from beginning.")
    paused: Label = Field("paused", description="Freezes work that has begun.")


class IssueSettings(Section):
    base_branch: str = Field("", description="Where work on issues starts and ends; else the default branch.")
    labels: IssueLabels = IssueLabels()
    auto_start: bool = Field(False, description="Implement every new issue from `allowed_authors`.")
    allowed_authors: list[Login] = Field(
        [], description="Whose new issues `auto_start` takes. If empty: people with write access."
    )
    notify: list[Login] = Field(
        [], description="Users or teams to mention when work waits for a person. If empty: whoever asked."
    )
    reviewer: str = Field(
        "",
        description="The agent that reviews. If empty: one that differs from the implementer, if any does.",
    )
    verify: list[str] | None = Field(
        None, description="Shell commands that must pass before review by people. If left out: `checks`."
    )
    review_rounds: int = Field(3, ge=1, le=20, description="Times that the reviewer may ask for fixes.")
    conflict_rounds: int = Field(3, ge=1, le=20, description="Times that conflicts are resolved unasked.")
    retries_per_day: int = Field(3, ge=0, le=20, description="Retries of failed agent turns in 24 hours.")
    agent_runs: int = Field(50, ge=1, le=500, description="Agent turns in the whole life of an issue.")
    added_lines: int = Field(4000, ge=1, description="A change that adds more waits for a person's word.")
    children: int = Field(10, ge=0, le=10, description="Most issues that one is split into; 0 never splits.")
    feedback_minutes: float = Field(
        10, ge=0, le=1440, description="How long people's feedback is gathered before it is acted on."
    )

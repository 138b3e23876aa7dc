"""A repository's settings for reviews."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from pipeline_worker.settings.patterns import FilePattern
from pipeline_worker.settings.section import AnyCase, Section

SeverityName = Literal["critical", "major", "minor"]
SEVERITIES: tuple[SeverityName, ...] = get_args(SeverityName)
"""The gravest first."""

Severity = Annotated[SeverityName, AnyCase]
ApprovalPolicy = Annotated[Literal["independent", "always", "never"], AnyCase]


class ReviewSettings(Section):
    automatic: bool = Field(False, description="Review every ready change when it opens and at each push.")
    max_rounds: int = Field(5, ge=1, le=50, description="Automatic reviews until a person asks for one.")
    label: str = Field("pipeline-worker:review", description="The label that asks for a review.")
    reviewers: list[str] = Field(
        [], description="Users, or `org/team` names, that stand in for the bot in a request for a review."
    )
    severity: Severity = Field("major", description="The least grave findings that are posted.")
    max_comments: int = Field(10, ge=1, le=30, description="Most findings, and most replies, in one review.")
    approve: ApprovalPolicy = Field(
        "independent",
        description="Approve a clean review: if a writer who neither opened nor pushed to the change asked "
        "for it, always, or never.",
    )
    turn_chars: int = Field(
        200_000, ge=2000, le=2_000_000, description="Most characters of diff in one turn."
    )
    max_chars: int = Field(
        1_000_000, ge=2000, le=10_000_000, description="Most characters of diff in one review."
    )


class PathSettings(Section):
    match: list[FilePattern] = Field(description="Gitignore patterns.")
    instructions: str = Field("", description="What an agent should know when it works on these files.")
    severity: Severity | None = Field(None, description="In place of `review.severity` for these files.")
    skip: bool | None = Field(
        None, description="Leave these files out of reviews; `false` has even lock and generated files read."
    )

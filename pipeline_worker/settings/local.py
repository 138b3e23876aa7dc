"""How the command line works on your own repositories."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from pipeline_worker.settings.review import Severity
from pipeline_worker.settings.section import AnyCase, Section

PLACEHOLDERS = ("{type}", "{ticket}", "{name}")
# YAML reads a bare id as a number.
Project = Annotated[str, BeforeValidator(lambda value: str(value).strip("/ ") if value else "")]


class LocalSettings(Section):
    forge: Annotated[Literal["github", "gitlab"] | None, AnyCase] = Field(
        None, description="Which forge the remote is on, where its address does not tell."
    )
    project: Project = Field(
        "", description="The repository's path or id on the forge, in place of the one in the remote."
    )
    repo_base: Path | None = Field(
        None, description="A folder that mirrors GitLab's groups: a checkout's path below it is its project."
    )
    branch_pattern: str = Field(
        "pipeline-worker/{name}",
        description="The name of a new branch, from `{type}` (feature, bugfix or chore), `{ticket}` "
        "(from --ticket) and `{name}` (a few words from the agent).",
    )
    build: str | None = Field(None, description="The build command. Detected if left out; empty for none.")
    lint: str | None = Field(None, description="The lint command. Detected if left out; empty for none.")
    test: str | None = Field(None, description="The test command. Detected if left out; empty for none.")
    run_lint_and_test: bool = Field(True, description="Off: only the build runs before a push.")
    poll_seconds: float = Field(15, gt=0, le=3600, description="Most time between looks at CI.")
    max_fix_attempts: int = Field(
        3, ge=1, le=20, description="Tries at red CI, and apart from those at conflicts, before a run stops."
    )
    git_hooks: bool = Field(True, description="Pass the run's commit through your git hooks.")
    auto_merge: bool = Field(True, description="Merge the change once CI is green on its latest commit.")
    merge_method: Annotated[Literal["merge", "squash", "rebase"], AnyCase] = Field(
        "squash", description="How the forge merges, unless the repository's own settings say."
    )
    squash_commits: bool = Field(
        False, description="Collapse the run's own commits into one before merging. Never in a follow-up."
    )
    cleanup: bool = Field(
        True, description="After a good run, take the shipped changes out of your working tree."
    )
    cleanup_early: bool = Field(False, description="Clean up as soon as the change is open, before CI.")
    switch_branch: bool = Field(
        True, description="Leave you on the feature branch, so that your next run is a follow-up."
    )
    update_changelog: bool = Field(False, description="Add a bullet under [Unreleased] in CHANGELOG.md.")
    review: bool = Field(False, description="Have `run` review the change as soon as it is open.")
    review_approve: bool = Field(True, description="Have `review` approve a change that it finds clean.")
    review_min_severity: Severity = Field("major", description="The least grave findings that are posted.")
    review_max_comments: int = Field(
        10, ge=1, le=30, description="Most findings, and most replies, in one review."
    )
    review_chunk_chars: int = Field(
        200_000, ge=2000, le=2_000_000, description="Most characters of diff in one turn of a review."
    )
    sandbox: bool = Field(False, description="Run agents and checks in bubblewrap, as the service does.")
    plain_output: bool = Field(False, description="Print plain lines on a terminal too, with no live tree.")
    completion_sound: bool = Field(True, description="Ring the terminal's bell when a run ends.")

    @field_validator("branch_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str) -> str:
        if not pattern.strip() or set(re.findall(r"\{[^{}]*\}?", pattern)) - set(PLACEHOLDERS):
            raise ValueError(f"must be a branch name whose only placeholders are {', '.join(PLACEHOLDERS)}")
        return pattern.strip()

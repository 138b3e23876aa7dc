"""How issues become changes in a repository."""

from pydantic import Field

from pipeline_worker.settings.section import Section


class IssueSettings(Section):
    base_branch: str = Field("", description="Where work on issues starts and ends; else the default branch.")

"""A repository's settings for reviews."""

from pydantic import Field

from pipeline_worker.settings.section import Section


class ReviewSettings(Section):
    automatic: bool = Field(False, description="Review every ready change when it opens and at each push.")


class PathSettings(Section):
    match: list[str] = Field(description="Gitignore patterns.")
    instructions: str = Field("", description="What an agent should know when it works on these files.")

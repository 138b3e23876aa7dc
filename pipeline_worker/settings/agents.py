"""Which agent and model do the work."""

from typing import Literal

from pydantic import Field, SecretStr

from pipeline_worker.settings.section import Section

Role = Literal["intent", "fix", "review", "decompose", "implement"]


class AgentSettings(Section):
    name: Literal["builtin", "command"] = "builtin"
    model: str = ""
    base_url: str = ""
    api_key: SecretStr | None = None
    command: list[str] = Field(default=[], description="The `command` agent's program and arguments.")
    max_prompt_chars: int | None = Field(None, ge=2000, description="Cut prompts to fit a small model.")
    files_per_turn: int | None = Field(None, ge=1, description="Most files that one review turn reads.")

"""Which agent and model do the work."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from pipeline_worker.network import is_web_url
from pipeline_worker.settings.section import AnyCase, Section

Role = Literal["intent", "fix", "review", "decompose", "implement"]
AgentName = Literal["builtin", "command", "claude", "codex", "pi", "copilot", "little-coder", "agy"]
Api = Literal["anthropic", "openai-chat", "openai-responses"]


class AgentSettings(Section):
    name: Annotated[AgentName, AnyCase] = Field(
        "builtin",
        description="The coding agent: ours on a model's API, an installed program, or any command.",
    )
    model: str = Field("", description="The model to ask for. If empty: the agent's own default.")
    base_url: str = Field("", description="The model server, if it is not Anthropic's or OpenAI's own.")
    api: Annotated[Api | None, AnyCase] = Field(
        None, description="What the server speaks. Inferred when left out."
    )
    api_key: SecretStr | None = Field(None, description="The key for the model server.")
    proxy_url: SecretStr | None = Field(None, description="An HTTP proxy on the way to the model server.")
    path: str = Field("", description="The agent's program, if it is not on PATH under its own name.")
    command: list[str] = Field(default=[], description="The `command` agent's program and arguments.")
    native_tools: bool = Field(True, description="False for a model or server that cannot call tools.")
    max_requests: int = Field(200, ge=2, description="Most model requests in one turn.")
    max_prompt_chars: int | None = Field(None, ge=2000, description="Cut prompts to fit a small model.")
    files_per_turn: int | None = Field(None, ge=1, description="Most files that one review turn reads.")

    @field_validator("model", "path")
    @classmethod
    def _trim(cls, value: str) -> str:
        return value.strip()

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, value: str) -> str:
        value = value.strip().rstrip("/")
        url = urlsplit(value)
        if value and not is_web_url(value):
            raise ValueError("must be a URL such as http://localhost:11434/v1")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("must hold no login, query or fragment; a key goes in api_key")
        return value

    @field_validator("proxy_url")
    @classmethod
    def _check_proxy(cls, value: SecretStr | None) -> SecretStr | None:
        text = value.get_secret_value().strip() if value else ""
        if text and not is_web_url(text):
            raise ValueError("must be a URL such as http://proxy.example.com:3128")
        return SecretStr(text) if text else None

    @field_validator("api_key")
    @classmethod
    def _check_key(cls, value: SecretStr | None) -> SecretStr | None:
        key = value.get_secret_value().strip() if value else ""
        if not (key.isascii() and key.isprintable()):
            raise ValueError("must be one line of ASCII; copy the key again")
        return SecretStr(key) if key else None

"""Asking the forge for events: all of them, with no public address, or those whose webhooks were lost."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline_worker.settings.section import Section


def _words(value: object) -> object:
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


# The `str` lets a variable hold plain words, where a list alone would have to be JSON.
Words = Annotated[list[str] | str, BeforeValidator(_words)]


class CatchUpSettings(Section):
    enabled: bool = Field(True, description="Have workers look for the webhooks that never arrived.")
    seconds: float = Field(60, ge=1, le=86400, description="The time between looks.")


class PollSettings(Section):
    enabled: bool = Field(False, description="Have `serve` poll for events, as `--poll` does.")
    repositories: Words = Field(
        [], description="Each as `owner/name`, `github:owner/name`, `gitlab:group/name` or its web address."
    )
    seconds: float = Field(15, gt=0, le=3600, description="The least time between polls.")
    allowed_authors: Words = Field(
        [], description="If any are named: the only logins whose issues, changes and commands are acted on."
    )
    own_login: bool = Field(
        False, description="Run agents and checks as you, on your agent's login and with no sandbox."
    )

    @model_validator(mode="after")
    def _check_authors(self) -> Self:
        if self.own_login and not self.allowed_authors:
            raise ValueError(
                "`own_login` runs people's words and code as you, so name those whom you trust with that, "
                "yourself included, in `allowed_authors` (PIPELINE_WORKER_POLL__ALLOWED_AUTHORS)"
            )
        return self

    @property
    def as_user(self) -> bool:
        return self.enabled and self.own_login

    @property
    def restricted(self) -> bool:
        return self.enabled and bool(self.allowed_authors)

    def allows(self, login: str) -> bool:
        allowed = {name.removeprefix("@").casefold() for name in self.allowed_authors}
        return not self.restricted or login.casefold() in allowed

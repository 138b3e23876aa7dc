"""Where the forges are, and our credentials for them."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from pipeline_worker.settings.section import Section


def _address(text: str) -> str:
    text = text.strip()
    parts = urlsplit(text if "://" in text else f"https://{text}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a web address, such as https://git.example.com")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("give the address alone, with no user, password, query or fragment")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _trimmed(secret: SecretStr | None) -> SecretStr | None:
    """A secret read from a file ends in a newline, and a blank one is no secret."""
    text = secret.get_secret_value().removeprefix("\ufeff").strip() if secret else ""
    return SecretStr(text) if text else None


def _one_word(secret: SecretStr | None) -> SecretStr | None:
    if secret and not all("!" <= character <= "~" for character in secret.get_secret_value()):
        raise ValueError("a token is one word of ASCII; copy it again")
    if secret and secret.get_secret_value().startswith("$"):
        raise ValueError("variables are not expanded here; give the token itself")
    return secret


Address = Annotated[str, AfterValidator(_address)]
OptionalAddress = Annotated[str, AfterValidator(lambda text: text and _address(text))]
Secret = Annotated[SecretStr | None, AfterValidator(_trimmed)]
Token = Annotated[Secret, AfterValidator(_one_word)]
# YAML reads a bare id as a number.
AppId = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value).strip())]


class GitHubSettings(Section):
    url: Address = Field("https://github.com", description="The web or API address, Enterprise too.")
    app_id: AppId = Field("", description="The id of the GitHub App that the service acts as.")
    private_key: Secret = Field(None, description="The App's PEM key, or the path of its file.")
    webhook_secret: Secret = Field(None, description="The secret with which GitHub signs webhooks.")
    token: Token = Field(None, description="A personal token, used when there is no App.")


class GitLabSettings(Section):
    url: Address = Field("https://gitlab.com", description="The web address, with its path prefix if any.")
    token: Token = Field(None, description="An access token with the scope `api`.")
    webhook_secret: Secret = Field(None, description="The secret token that GitLab sends with webhooks.")
    signing_token: Secret = Field(None, description="The token with which GitLab signs webhooks, if it does.")
    enrol: list[str] = Field([], description="Groups, projects or path patterns whose webhooks we keep.")

"""Where the forges are, and our credentials for them."""

from pydantic import Field, SecretStr

from pipeline_worker.settings.section import Section


class GitHubSettings(Section):
    url: str = Field("https://github.com", description="The web address; an Enterprise host works too.")
    app_id: str = ""
    private_key: SecretStr | None = Field(None, description="The App's PEM key, or the path of its file.")
    webhook_secret: SecretStr | None = None
    token: SecretStr | None = Field(None, description="A personal token, used when there is no App.")


class GitLabSettings(Section):
    url: str = Field("https://gitlab.com", description="The web address, with its path prefix if any.")
    token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    signing_token: SecretStr | None = None

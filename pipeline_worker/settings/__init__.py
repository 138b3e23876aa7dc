"""The operator's settings."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from pipeline_worker.model import ForgeName
from pipeline_worker.settings.agents import AgentSettings, Role
from pipeline_worker.settings.dashboard import DashboardSettings
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings, OptionalAddress, Token
from pipeline_worker.settings.limits import Limits, Retention, WorkerSettings
from pipeline_worker.settings.local import LocalSettings
from pipeline_worker.settings.polling import CatchUpSettings, PollSettings
from pipeline_worker.settings.repository import Repositories
from pipeline_worker.settings.sandbox import SandboxSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PIPELINE_WORKER_", env_nested_delimiter="__")

    redis_url: SecretStr | None = Field(
        None, description="The service's Redis. Without it, `serve` runs its own."
    )
    data_dir: Path = Field(
        default_factory=lambda: user_data_path("pipeline-worker"),
        description="The folder for stored runs, git caches, checkouts and the embedded Redis.",
    )
    public_url: OptionalAddress = Field(
        "", description="The address at which forges and browsers reach the service."
    )
    metrics_token: Token = Field(None, description="The bearer token that /metrics then asks for.")
    github: GitHubSettings = GitHubSettings()
    gitlab: GitLabSettings = GitLabSettings()
    agent: AgentSettings = AgentSettings()
    roles: dict[Role, AgentSettings] = Field(
        default={}, description="An agent or model for one kind of turn."
    )
    agents: dict[str, AgentSettings] = Field(
        default={}, description="More agents, by the names that workflows use."
    )
    sandbox: SandboxSettings = SandboxSettings()
    limits: Limits = Limits()
    worker: WorkerSettings = WorkerSettings()
    retention: Retention = Retention()
    repositories: Repositories = Repositories()
    poll: PollSettings = PollSettings()
    catch_up: CatchUpSettings = CatchUpSettings()
    local: LocalSettings = LocalSettings()
    dashboard: DashboardSettings = DashboardSettings()
    shadow: bool = Field(False, description="Do everything, write nothing, and record what would be written.")
    anthropic_api_key: SecretStr | None = Field(
        None, validation_alias="ANTHROPIC_API_KEY", description="Alone, it is enough for the built-in agent."
    )
    openai_api_key: SecretStr | None = Field(
        None, validation_alias="OPENAI_API_KEY", description="Alone, it is enough for the built-in agent."
    )

    def of_forge(self, name: ForgeName) -> GitHubSettings | GitLabSettings:
        return self.github if name == "github" else self.gitlab

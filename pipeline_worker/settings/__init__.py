"""The operator's settings."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from pipeline_worker.settings.agents import AgentSettings, Role
from pipeline_worker.settings.dashboard import DashboardSettings
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings, Token
from pipeline_worker.settings.limits import Limits, Retention, WorkerSettings
from pipeline_worker.settings.local import LocalSettings
from pipeline_worker.settings.polling import PollSettings
from pipeline_worker.settings.repository import Repositories
from pipeline_worker.settings.sandbox import SandboxSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PIPELINE_WORKER_", env_nested_delimiter="__")

    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("pipeline-worker"))
    public_url: str = ""
    metrics_token: Token = Field(None, description="The bearer token that /metrics then asks for.")
    github: GitHubSettings = GitHubSettings()
    gitlab: GitLabSettings = GitLabSettings()
    agent: AgentSettings = AgentSettings()
    roles: dict[Role, AgentSettings] = {}
    agents: dict[str, AgentSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    limits: Limits = Limits()
    worker: WorkerSettings = WorkerSettings()
    retention: Retention = Retention()
    repositories: Repositories = Repositories()
    poll: PollSettings = PollSettings()
    local: LocalSettings = LocalSettings()
    dashboard: DashboardSettings = DashboardSettings()
    shadow: bool = False
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")

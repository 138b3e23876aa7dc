"""The agent for each role."""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple, Protocol, Self, get_args

from pipeline_worker.agents.endpoint import DEFAULT_MODELS, Endpoint, Vendor, find_endpoint, intended_vendor
from pipeline_worker.agents.protocol import Agent
from pipeline_worker.agents.roles import overlay
from pipeline_worker.errors import BadInput
from pipeline_worker.sandbox.protocol import Mode
from pipeline_worker.settings import Settings
from pipeline_worker.settings.agents import AgentName, AgentSettings, Role
from pipeline_worker.settings.patterns import matches
from pipeline_worker.settings.repository import RepoAccess

ROLES: tuple[Role, ...] = get_args(Role)
NO_MODEL = (
    "No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a compatible server with "
    "PIPELINE_WORKER_AGENT__BASE_URL and PIPELINE_WORKER_AGENT__MODEL."
)


class Choice(NamedTuple):
    """What a workflow may ask for. It can name no program, address or key."""

    agent: str = ""
    """One of the operator's `agents`, or a kind such as `claude`."""
    model: str = ""


class ManagedAgent(Agent, Protocol):
    def check(self, mode: Mode) -> None:
        """Raises `BadInput` if the agent cannot work in this mode."""

    async def warm(self) -> None: ...

    async def close(self) -> None: ...


class Agents:
    """Roles with the same settings share one agent, and so its connections."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._agents: list[tuple[AgentSettings, ManagedAgent]] = []
        keys: dict[Vendor, str] = {
            "anthropic": settings.anthropic_api_key.get_secret_value() if settings.anthropic_api_key else "",
            "openai": settings.openai_api_key.get_secret_value() if settings.openai_api_key else "",
        }
        self._vendor_keys = {vendor: key.strip() for vendor, key in keys.items() if key.strip()}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for _settings, agent in self._agents:
            await agent.close()

    def settings_for(self, role: Role, repo: str = "", choice: Choice | None = None) -> AgentSettings:
        """`repo` is a repository's path."""
        general, choice = self._settings, choice or Choice()
        own = [one for pattern, one in general.repositories.access.items() if repo and matches(repo, pattern)]
        scopes: list[Settings | RepoAccess] = [general, *own]
        layers = [layer for one in scopes for layer in (one.agent, one.roles.get(role))]
        layers += [self._named(choice.agent), AgentSettings(model=choice.model) if choice.model else None]
        return reduce(overlay, filter(None, layers), AgentSettings())

    def second_opinion(self, role: Role, other: Role, repo: str = "") -> Choice:
        """An agent or model for `role` that differs from the one for `other`, if any is set up."""
        theirs, own = self.settings_for(other, repo), self.settings_for(role, repo)
        choices = [Choice(), *map(Choice, self._settings.agents)]
        if own.name == "builtin" and not (own.model or own.base_url or own.api_key):
            choices += [Choice(model=DEFAULT_MODELS[vendor]) for vendor in self._vendor_keys]
        for choice in choices:
            with suppress(BadInput):
                if self._who(self.settings_for(role, repo, choice)) != self._who(theirs):
                    return choice
        return Choice()

    def _who(self, settings: AgentSettings) -> tuple[object, ...]:
        endpoint = find_endpoint(settings, self._vendor_keys)
        if endpoint is None and settings.name == "builtin":
            raise BadInput(_missing_key(settings))
        return settings.name, settings.command, endpoint.model if endpoint else settings.model

    def _named(self, name: str) -> AgentSettings | None:
        known = {one: AgentSettings(name=one) for one in get_args(AgentName)} | self._settings.agents
        if name and name not in known:
            raise BadInput(f"There is no agent `{name}`. Choose from {', '.join(sorted(known))}.")
        return known.get(name)

    def for_role(
        self, role: Role, repo: str = "", choice: Choice | None = None, *, execute: bool = True
    ) -> Agent:
        """Raises `BadInput` if the role's settings are incomplete.

        Pass `execute=False` for a fork's code: the built-in agent stands in for a program that has a model.
        """
        settings = self.settings_for(role, repo, choice)
        endpoint = None if execute else find_endpoint(settings, self._vendor_keys)
        if endpoint and settings.name != "builtin":
            same_model = {"name": "builtin", "model": endpoint.model, "api": endpoint.api}
            settings = settings.model_copy(update=same_model)
        return self._managed(settings)

    def endpoint_for(self, role: Role) -> Endpoint | None:
        return find_endpoint(self.settings_for(role), self._vendor_keys)

    def problems(self, mode: Mode) -> list[str]:
        """Why roles cannot work, with remedies. Blocks while it asks agent programs for their versions."""
        found: dict[str, list[Role]] = {}
        for role in ROLES:
            try:
                self._managed(self.settings_for(role)).check(mode)
            except BadInput as problem:
                found.setdefault(str(problem), []).append(role)
        return [
            problem if len(roles) == len(ROLES) else f"{problem} (Roles: {', '.join(roles)}.)"
            for problem, roles in found.items()
        ]

    def secrets(self) -> list[str]:
        """Every configured model key, used or not, for redaction."""
        holders: list[Settings | RepoAccess] = [self._settings, *self._settings.repositories.access.values()]
        sections = [section for one in holders for section in (one.agent, *one.roles.values())]
        sections += self._settings.agents.values()
        own = [secret for section in sections for secret in (section.api_key, section.proxy_url) if secret]
        return sorted({*self._vendor_keys.values(), *(secret.get_secret_value() for secret in own)})

    async def warm(self) -> None:
        """Load what the first turn would have to. Misconfigured roles are left to `problems`."""
        for role in ROLES:
            with suppress(BadInput):
                await self._managed(self.settings_for(role)).warm()

    def _managed(self, wanted: AgentSettings) -> ManagedAgent:
        agent = next((agent for settings, agent in self._agents if settings == wanted), None)
        if agent is None:
            agent = self._create(wanted)
            self._agents.append((wanted, agent))
        return agent

    def _create(self, settings: AgentSettings) -> ManagedAgent:
        endpoint = find_endpoint(settings, self._vendor_keys)
        if settings.name != "builtin":
            from pipeline_worker.agents.programs.launcher import ProgramAgent

            return ProgramAgent(settings, endpoint, self._settings.data_dir / "agents")
        if endpoint is None:
            raise BadInput(_missing_key(settings))
        from pipeline_worker.agents.builtin.agent import BuiltinAgent

        return BuiltinAgent(settings, endpoint)


def _missing_key(settings: AgentSettings) -> str:
    if vendor := intended_vendor(settings):
        return f"The model has no key. Set {vendor.upper()}_API_KEY or PIPELINE_WORKER_AGENT__API_KEY."
    if settings.model:
        return f"Set PIPELINE_WORKER_AGENT__BASE_URL to the server that offers the model {settings.model}."
    return NO_MODEL

"""What can be told of the settings and the current folder without asking a forge."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from pipeline_worker.agents.roster import Agents
from pipeline_worker.checks import Check, detect_checks
from pipeline_worker.checks.own import stage_of
from pipeline_worker.errors import Problem
from pipeline_worker.model import ForgeName
from pipeline_worker.settings import Settings
from pipeline_worker.settings.imported import load_local_settings
from pipeline_worker.settings.repository import CONFIG_FILE, RepoConfig
from pipeline_worker.yamlfile import load_yaml
from workers.local import discovery
from workers.local.place import Place
from workers.local.remotes import Site

OWN = "your settings"
_STAGES = ("build", "lint", "test")


@dataclass
class Survey:
    settings: Settings
    place: Place
    site: Site | None = None
    no_site: str = ""
    """Why there is none."""
    token: str = ""
    """Where the site's token comes from. Empty if there is none."""
    checks: dict[str, str] = field(default_factory=dict)
    """The project's own commands, by stage."""

    @classmethod
    async def take(cls, env_file: Path | None) -> Self:
        """Raises `Problem` if the settings are broken."""
        return await cls.of(load_local_settings(env_file), await Place.at(Path.cwd()))

    @classmethod
    async def of(cls, settings: Settings, place: Place) -> Self:
        try:
            site = await discovery.site_of(settings, place)
            token = await token_source(settings, site.forge, site.url) if site.forge else ""
        except Problem as problem:
            return cls(settings, place, no_site=str(problem))
        return cls(settings, place, site, token=token)

    @property
    def project(self) -> str:
        if self.site is None:
            return ""
        named = self.site.forge and discovery.project_of(self.settings, self.place, self.site.forge)
        return named or self.site.path

    async def look_for_checks(self) -> None:
        with suppress(Problem):  # a run says what is wrong with the repository
            checks = await _checks(self.place) if self.place.is_git else []
            stages = {stage: [one.command for one in checks if stage_of(one) == stage] for stage in _STAGES}
            self.checks = {stage: " && ".join(commands) for stage, commands in stages.items() if commands}

    def detected(self, settings: Settings) -> dict[str, Any]:
        """By key, what is used where nothing is set."""
        found: dict[str, Any] = {f"local.{stage}": command for stage, command in self.checks.items()}
        agent = Agents(discovery.with_agent(settings)).settings_for("fix")
        if agent.name != settings.agent.name and "fix" not in settings.roles:
            found["agent.name"] = agent.name
        if self.site and (forge := self.site.forge):
            found |= {"local.forge": forge, "local.project": self.project, f"{forge}.url": self.site.url}
            found |= {f"{forge}.token": f"from {self.token}"} if self.token not in ("", OWN) else {}
        return found


async def token_source(settings: Settings, forge: ForgeName, url: str) -> str:
    found = await discovery.credentials_for(settings, forge, url)
    if found is None:
        return ""
    if found.token is None or found.token == settings.of_forge(forge).token:
        return OWN
    names = (*discovery.TOKEN_VARIABLES[forge], *discovery.ENTERPRISE_VARIABLES)
    held = (name for name in names if os.environ.get(name, "").strip() == found.token.get_secret_value())
    return next(held, f"your {discovery.LOGINS[forge][0]} login")


def agent_in_force(settings: Settings) -> str:
    """In words. Empty if there is none that could work."""
    agents = Agents(discovery.with_agent(settings))
    agent = agents.settings_for("fix")
    if agent.name != "builtin":
        return f"{agent.name} ({agent.model})" if agent.model else agent.name
    with suppress(Problem):
        if endpoint := agents.endpoint_for("fix"):
            return f"builtin ({endpoint.model} at {endpoint.hostname})"
    return ""


async def uncommitted(place: Place) -> list[str]:
    """As `git status` lists them."""
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    listing = await place.git(*status, env={"GIT_OPTIONAL_LOCKS": "0"})
    return listing.decode(errors="replace").split("\0")[:-1]


async def _checks(place: Place) -> list[Check]:
    from workers.local.forges import NoForge
    from workers.ship.home import Home

    clone = Home.at(place, cast(Any, NoForge(place, cast(Any, None)))).clone  # HEAD needs no fetch
    head = await place.line("rev-parse", "--verify", "HEAD")
    named = load_yaml(RepoConfig, await clone.read(head, CONFIG_FILE) or b"", CONFIG_FILE).checks
    return await detect_checks(clone, head) if named is None else [Check(one.name, one.run) for one in named]

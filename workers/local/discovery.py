"""Fills in the settings that the user has not given: forge, project, token and agent."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr, ValidationError

from pipeline_worker.errors import BadInput
from pipeline_worker.home import expanded
from pipeline_worker.model import ForgeName
from pipeline_worker.settings import Settings
from pipeline_worker.settings.agents import AgentName
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings
from workers.local.place import Place, run_program
from workers.local.remotes import HOSTED, Address, Site, find_site, parse_address, same_host

PROGRAMS: tuple[AgentName, ...] = ("claude", "codex", "pi", "copilot", "little-coder")
ASKING_SECONDS = 20
TOKEN_VARIABLES = {
    "github": ("GH_TOKEN", "GITHUB_TOKEN"),
    "gitlab": ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GL_TOKEN"),
}
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
HOST_VARIABLES = {
    "github": ("GH_HOST", "GITHUB_SERVER_URL"),
    "gitlab": ("GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_URL"),
}
LOGINS = {
    "github": ("gh", "auth", "token", "--hostname"),
    "gitlab": ("glab", "config", "get", "token", "--host"),
}


@dataclass(frozen=True)
class Found:
    settings: Settings
    """With this forge's address and credential, and none for the other."""
    forge: ForgeName
    url: str
    project: str


def with_agent(settings: Settings) -> Settings:
    """An installed program on its own login, unless settings or a model key name an agent."""
    agent = settings.agent
    pi = os.environ.get("PI_BINARY_PATH", "")
    if agent.name == "pi" and pi and not agent.path:
        return settings.model_copy(update={"agent": agent.model_copy(update={"path": pi})})
    keyed = agent.api_key or settings.anthropic_api_key or settings.openai_api_key
    if "name" in agent.model_fields_set or agent.command or agent.base_url or (keyed and not pi):
        return settings
    name = "pi" if pi else next((one for one in PROGRAMS if shutil.which(one)), None)
    if name is None:
        return settings
    chosen = {"name": name, "path": agent.path or pi}
    return settings.model_copy(update={"agent": agent.model_copy(update=chosen)})


async def find_forge(settings: Settings, place: Place) -> Found:
    site = await site_of(settings, place)
    candidates = [site.forge] if site.forge else list(HOSTED)
    for forge in candidates:
        if own := await credentials_for(settings, forge, site.url):
            blank = {"github": GitHubSettings(), "gitlab": GitLabSettings()}
            settings = _without_strangers_tokens(settings, forge, site.url)
            project = project_of(settings, place, forge) or site.path
            return Found(settings.model_copy(update=blank | {forge: own}), forge, site.url, project)
    raise BadInput(_no_token(settings, site))


async def site_of(settings: Settings, place: Place) -> Site:
    if not place.is_git:
        raise BadInput(f"Run this inside a git work tree. Git says: {place.not_git}")
    sections = {name: settings.of_forge(name) for name in HOSTED}
    configured = {name: one.url for name, one in sections.items() if one.url != HOSTED[name]}
    addresses = await _addresses(place) if place.remote_name else []
    if not addresses and settings.local.project:
        addresses = [Address("", settings.local.project)]
    if not addresses:
        raise BadInput("This repository has no remote. Add one with `git remote add origin URL`.")
    site = find_site(addresses, configured, settings.local.forge)
    if site is None:
        raise BadInput(
            f"The remote `{place.remote_name}` does not say which forge it is on. Set "
            "PIPELINE_WORKER_GITHUB__URL or PIPELINE_WORKER_GITLAB__URL, and with both, "
            "PIPELINE_WORKER_LOCAL__FORGE."
        )
    if site.forge is None:
        named = (name for name in HOSTED if _variables_are_for(name, site.url))
        return replace(site, forge=next(named, None))
    return site


async def _addresses(place: Place) -> list[Address]:
    """As `insteadOf` rewrites it, as it is written, and with an SSH alias spelt out."""
    rewritten = await place.line("remote", "get-url", "--", place.remote_name)
    written = await place.config(f"remote.{place.remote_name}.url")
    addresses = [parse_address(url) for url in dict.fromkeys([rewritten, written]) if url]
    first = addresses[0]
    if not first.web and f"https://{first.host}" not in HOSTED.values() and re.match(r"\w", first.host):
        said = await _ask(["ssh", "-G", first.host], dict(os.environ))
        if (real := re.search(r"(?m)^hostname (\S+)$", said)) and real[1] != first.host:
            addresses.insert(0, replace(first, host=parse_address(f"[{real[1]}]:").host))
    return addresses


def project_of(settings: Settings, place: Place, forge: ForgeName) -> str:
    base = settings.local.repo_base and expanded(settings.local.repo_base, "local.repo_base").resolve()
    mirrored = base and forge == "gitlab" and base in place.root.parents
    return settings.local.project or (place.root.relative_to(base).as_posix() if base and mirrored else "")


async def credentials_for(
    settings: Settings, forge: ForgeName, url: str
) -> GitHubSettings | GitLabSettings | None:
    """Each source of a token is for one host, and is passed over for any other."""
    own = settings.of_forge(forge)
    configured = same_host(own.url, url)
    if configured and own.token:
        return own.model_copy(update={"app_id": "", "private_key": None} if forge == "github" else {})
    token = _from_variables(forge, url, configured) or await _from_login(forge, url)
    if not token:
        app = isinstance(own, GitHubSettings) and own.app_id
        by_repository = any(one.token for one in settings.repositories.access.values())
        return own if configured and (app or by_repository) else None
    try:
        return type(own)(url=own.url if configured else url, token=SecretStr(token))
    except ValidationError:
        raise BadInput(f"The token for {url} is not one word of ASCII. Copy it again.") from None


def _named_host(forge: ForgeName) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in HOST_VARIABLES[forge])), "")


def _variables_are_for(forge: ForgeName, url: str) -> bool:
    return same_host(_named_host(forge), url)


def _from_variables(forge: ForgeName, url: str, configured: bool) -> str:
    names: Sequence[str] = TOKEN_VARIABLES[forge]
    hosted = same_host(url, HOSTED[forge])
    if hosted and forge == "github":  # gh keeps these for github.com, whatever GH_HOST says
        allowed = same_host(os.environ.get("GITHUB_SERVER_URL") or url, url)
    else:
        allowed = _variables_are_for(forge, url) if _named_host(forge) else configured or hosted
    if forge == "github" and not hosted:
        in_actions = same_host(os.environ.get("GITHUB_SERVER_URL", ""), url)
        names = (*ENTERPRISE_VARIABLES, *(names if configured or in_actions or ".ghe.com" in url else ()))
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "") if allowed else ""


async def _from_login(forge: ForgeName, url: str) -> str:
    # Asked about any host, both programs would answer with a variable's token.
    env = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    return (await _ask([*LOGINS[forge], parse_address(url).netloc], env)).strip()


async def _ask(argv: Sequence[str], env: dict[str, str]) -> str:
    """Empty if the program is missing or has no answer. It runs where no repository can configure it."""
    if not shutil.which(argv[0]):
        return ""
    outcome = await run_program(argv, Path("/"), env, seconds=ASKING_SECONDS)
    return "" if outcome.status else outcome.stdout.decode(errors="replace")


def _without_strangers_tokens(settings: Settings, forge: ForgeName, url: str) -> Settings:
    if same_host(settings.of_forge(forge).url, url):
        return settings
    rules = settings.repositories
    access = {pattern: one.model_copy(update={"token": None}) for pattern, one in rules.access.items()}
    return settings.model_copy(update={"repositories": rules.model_copy(update={"access": access})})


def _no_token(settings: Settings, site: Site) -> str:
    host = parse_address(site.url).netloc
    if site.forge is None:
        return (
            f"I cannot tell whether {host} is GitHub or GitLab. Log in to it with `gh` or `glab`, or set "
            f"PIPELINE_WORKER_GITHUB__URL or PIPELINE_WORKER_GITLAB__URL to {site.url}, with its __TOKEN."
        )
    prefix, variable = f"PIPELINE_WORKER_{site.forge.upper()}__", f"{site.forge.upper()}_TOKEN"
    login = f"log in with `{LOGINS[site.forge][0]} auth login --hostname {host}`"
    if same_host(settings.of_forge(site.forge).url, site.url):
        return f"There is no token for {host}. Set {prefix}TOKEN or {variable}, or {login}."
    return (
        f"There is no token for {host}, and one that is for another host is never sent to it. "
        f"Set {prefix}URL={site.url} with {prefix}TOKEN or {variable}, or {login}."
    )


async def has_no_forge(settings: Settings) -> bool:
    """Of the current folder."""
    return not ((await Place.at(Path.cwd())).remote_name or settings.local.project)

"""The setup guide's questions, and the changes that their answers add up to. Nothing here writes."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, cast, get_args

from bot.cli.tui.page import short
from bot.cli.tui.survey import Survey, agent_in_force, token_source
from pipeline_worker.errors import BadInput
from pipeline_worker.model import FORGE_TITLES, ForgeName
from pipeline_worker.settings import Settings
from pipeline_worker.settings.agents import AgentName
from pipeline_worker.settings.imported import import_config, json_path
from pipeline_worker.settings.load import config_path, load_settings
from pipeline_worker.settings.merging import merged, nested
from pipeline_worker.settings.save import revised
from workers.local.discovery import LOGINS, TOKEN_VARIABLES, with_agent
from workers.local.place import Place
from workers.local.remotes import Site, same_host

Changes = dict[str, Any]
TOKENS = {
    "github": "Make one at {url}/settings/tokens, with the scopes repo and workflow.",
    "gitlab": "Make one at {url}/-/user_settings/personal_access_tokens, with the scope api.",
}
NO_PROGRAM = {
    "builtin": "ours, on a model's API: needs a key or a server",
    "command": "any program that reads a prompt and edits files",
}


@dataclass(frozen=True)
class Question:
    id: str
    title: str
    why: str
    found: str
    """What was detected."""
    means: Callable[[str], Changes]
    choices: Mapping[str, str] = field(default_factory=dict)
    """Answers, with their wording. With none, the answer is typed."""
    offered: str = ""
    secret: bool = False


class Interview:
    def __init__(self, env_file: Path | None, place: Place) -> None:
        self._env_file, self._place = env_file, place
        self._given: list[tuple[str, str, Changes]] = []

    @property
    def answers(self) -> dict[str, str]:
        return {id: answer for id, answer, _ in self._given}

    def answer(self, question: Question, text: str) -> None:
        """Raises `BadInput` if the settings would not be valid."""
        changes = question.means(text.strip())
        self._settings(merged(self._changes, changes))
        self._given.append((question.id, text.strip(), changes))

    def take_back(self) -> str:
        return self._given.pop()[1]

    async def next(self) -> Question | None:
        answers = self.answers
        if json_path().is_file() and "import" not in answers:
            return _importing()
        survey = await Survey.of(self._settings(self._changes), self._place)
        if "forge" not in answers:
            unset = await Survey.of(load_settings(environment={}, saved=b""), self._place)
            return _forge(survey, unset.site)
        forge = cast(ForgeName, answers["forge"])
        if "url" not in answers:
            return _address(survey, forge)
        if "token" not in answers:
            return await _token(survey.settings, forge)
        return next((one for one in _about_agent(survey.settings, answers) if one.id not in answers), None)

    async def changes(self) -> Changes:
        """`local.forge` holds for every repository, so it is set only where this one needs it."""
        changes, forge = self._changes, self.answers["forge"]
        for enough in (changes, merged(changes, {"local": {"forge": None}})):
            survey = await Survey.of(self._settings(enough), self._place)
            told = survey.site.forge if survey.site else survey.settings.local.forge
            if told == forge or not (told or self._place.remote_name):
                return enough
        return merged(changes, {"local": {"forge": forge}})

    @property
    def _changes(self) -> Changes:
        return reduce(merged, (changes for _, _, changes in self._given), {})

    def _settings(self, changes: Changes) -> Settings:
        return load_settings(self._env_file, saved=revised(changes))


def _importing() -> Question:
    return Question(
        "import",
        "Import your config.json?",
        "It is the settings file of the npm package of this name, and is read only while there is no "
        "config.yml. Importing copies its values there, and leaves it as it is.",
        short(json_path()),
        lambda answer: import_config(json_path()) if answer == "yes" else {},
        {"yes": "Import it", "no": "Leave it"},
        "no" if config_path().exists() else "yes",
    )


def _forge(survey: Survey, remote: Site | None) -> Question:
    """`remote` is what its address says, whatever is set."""
    site, found = survey.site, survey.no_site if survey.place.is_git else "This is not a git repository."
    if site:
        forge = FORGE_TITLES[site.forge] if site.forge else "which could be either"
        found = f"{survey.project} is on {site.url}, {forge}."
    if site and remote and remote.forge not in (None, site.forge):
        found, site = f"The remote is on {remote.url}, though your settings say {site.url}.", remote
    return Question(
        "forge",
        "Which forge is your code on?",
        "Changes are opened, watched and merged through its API.",
        found,
        lambda _: {},
        FORGE_TITLES,
        (site.forge if site else survey.settings.local.forge) or "",
    )


def _address(survey: Survey, forge: ForgeName) -> Question:
    own, site = survey.settings.of_forge(forge), survey.site
    detected = site.url if site and site.forge in (None, forge) else ""

    def means(url: str) -> Changes:
        if not url:
            raise BadInput("Give an address, such as https://git.example.com.")
        if url == own.url:
            return {}
        strangers = {"token": None} if own.token and not same_host(url, own.url) else {}
        return {forge: {"url": url, **strangers}}

    return Question(
        "url",
        f"At which address is your {FORGE_TITLES[forge]}?",
        "Your token is sent to this host and to no other. Keep what is offered unless the web address "
        "differs from the remote's, or has a path.",
        detected or f"Nothing. Your settings say {own.url}.",
        means,
        offered=detected or own.url,
    )


async def _token(settings: Settings, forge: ForgeName) -> Question:
    url = settings.of_forge(forge).url
    source = await token_source(settings, forge, url)
    others = f"set {TOKEN_VARIABLES[forge][0]} or run `{LOGINS[forge][0]} auth login`"
    return Question(
        "token",
        f"What is your {FORGE_TITLES[forge]} token?",
        f"Pushes, comments and merges are made with it, as you. {TOKENS[forge].format(url=url)}",
        f"A token from {source}. Leave this empty to use it."
        if source
        else f"No token. Paste one, or leave this empty and {others}.",
        _unless_empty(forge, "token"),
        secret=True,
    )


def _about_agent(settings: Settings, answers: Mapping[str, str]) -> Iterator[Question]:
    yield _agent(settings)
    agent = settings.agent
    if answers["agent"] == "command":
        why = "It runs in the checkout, with the prompt on standard input. What it prints is its answer."
        typed = shlex.join(agent.command)
        yield Question("command", "Which command?", why, typed or "None is set.", _command, offered=typed)
    elif answers["agent"] == "builtin":
        yield from _about_model(settings)


def _agent(settings: Settings) -> Question:
    agent, names = settings.agent, get_args(AgentName)
    installed = [name for name in names if name not in NO_PROGRAM and shutil.which(name)]
    notes = {name: NO_PROGRAM.get(name, "not on PATH") for name in names} | dict.fromkeys(
        installed, "installed"
    )
    order = dict.fromkeys([*installed, *NO_PROGRAM, *names])

    def means(name: str) -> Changes:
        if "name" in agent.model_fields_set and name == agent.name:
            return {}
        stale = [key for key in ("path", "command", "model") if key in agent.model_fields_set]
        return {"agent": {"name": name, **dict.fromkeys(stale if name != current else [])}}

    current = (
        "command"
        if agent.command and "name" not in agent.model_fields_set
        else with_agent(settings).agent.name
    )
    return Question(
        "agent",
        "Which coding agent does the work?",
        "It names your change, fixes red CI and conflicts, and reviews. An installed program works on its "
        "own login.",
        agent_in_force(settings) or "No agent program, and no model key.",
        means,
        {name: f"{name:<14}{notes[name]}" for name in order},
        current,
    )


def _about_model(settings: Settings) -> Iterator[Question]:
    agent, working = settings.agent, agent_in_force(settings)
    yield Question(
        "server",
        "Which model server?",
        "Your code is sent there. Leave this empty for Anthropic's or OpenAI's own, or give a compatible "
        "one, such as http://localhost:11434/v1.",
        working or "No server, and no model key.",
        lambda url: {} if url == agent.base_url else {"agent": {"base_url": url or None, "api_key": None}},
        offered=agent.base_url,
    )
    if agent.base_url:
        why, found = "A server of your own has no default model.", agent.model or "None is set."
        means = _unless_empty("agent", "model", or_is=agent.model)
        yield Question("model", "Which model?", why, found, means, offered=agent.model)
    keyed = agent.api_key or (working and not agent.base_url)
    yield Question(
        "key",
        "What is the model's API key?",
        "Every turn is charged to it. A local server may need none.",
        "A key. Leave this empty to use it."
        if keyed
        else "No key." + " Paste one, or set ANTHROPIC_API_KEY or OPENAI_API_KEY." * (not agent.base_url),
        _unless_empty("agent", "api_key"),
        secret=True,
    )


def _unless_empty(*key: str, or_is: str = "") -> Callable[[str], Changes]:
    return lambda text: nested(key, text) if text not in ("", or_is) else {}


def _command(text: str) -> Changes:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{error}. Write it as you would in a shell.") from None
    if not words:
        raise BadInput("Give a program and its arguments.")
    return {"agent": {"command": words}}

"""From what the operator typed to changes of the settings, each tried against its server first."""

import re
import secrets
import time
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bot.setup.keeper import Changes, Keeper
from pipeline_worker.agents import Agents
from pipeline_worker.agents.endpoint import DEFAULT_MODELS, vendor_of_key
from pipeline_worker.agents.probe import why_unreachable
from pipeline_worker.errors import BadInput
from pipeline_worker.forge.admin import open_admin
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.github.manifest import NewApp
from pipeline_worker.model import ForgeName
from pipeline_worker.settings import Settings
from pipeline_worker.settings.forges import Address

Form = Mapping[str, str]


def address(text: str) -> str:
    try:
        return TypeAdapter(Address).validate_python(text)
    except ValidationError:
        raise BadInput(f"{text!r} is not a web address. Write one such as https://bot.example.com.") from None


def public_address(form: Form) -> Changes:
    return {"public_url": address(form["public_url"]) if form["public_url"] else None}


def github_app(settings: Settings, url: str, app: NewApp) -> Changes:
    credentials = {"app_id": str(app.id), "private_key": app.pem, "webhook_secret": app.webhook_secret}
    return {
        "github": {"url": url, "token": None, **credentials},
        "dashboard": {"github": {"client_id": app.client_id, "client_secret": app.client_secret}},
        **_polling(settings, "github", []),
    }


async def forge_token(keeper: Keeper, forge: ForgeName, form: Form) -> Changes:
    """With a public address GitLab gets hooks; anything else is polled."""
    settings, names = keeper.settings, re.findall(r"[^\s,;]+", form["repositories"])
    now = settings.of_forge(forge)
    own: dict[str, Any] = {"url": address(form["url"] or now.url)}
    if form["token"]:
        own |= {"token": form["token"]} | ({"app_id": None, "private_key": None} if forge == "github" else {})
    elif own["url"] != now.url or not now.token:  # a saved token never goes to another server
        raise BadInput("Paste a token for this server.")
    if not names:
        raise BadInput("Name at least one repository, such as acme/shop.")
    names = [name.removeprefix(own["url"]).removesuffix(".git").strip("/") for name in names]
    hooked = forge == "gitlab" and bool(settings.public_url)
    if hooked:
        own["enrol"] = names
        if not (settings.gitlab.webhook_secret or settings.gitlab.signing_token):
            own["webhook_secret"] = secrets.token_hex(32)
    changes = {forge: own, **_polling(settings, forge, [] if hooked else names)}
    await _try_forge(keeper.trial(changes), forge, [] if hooked else names)
    return changes


def polled_on(settings: Settings, forge: ForgeName) -> list[str]:
    entries = settings.poll.repositories if settings.poll.enabled else []
    return [one.removeprefix(f"{forge}:") for one in entries if one.startswith(f"{forge}:")]


def _polling(settings: Settings, forge: ForgeName, names: list[str]) -> Changes:
    if not (names or polled_on(settings, forge)):
        return {}
    others = [one for one in settings.poll.repositories if not one.startswith(f"{forge}:")]
    entries = [*others, *(f"{forge}:{name}" for name in names)]
    return {"poll": {"enabled": bool(entries), "repositories": entries}}


async def _try_forge(settings: Settings, forge: ForgeName, polled: list[str]) -> None:
    async with open_admin(forge, settings, time.time) as admin:
        if failures := [one.text for one in await admin.examine() if one.state == "failure"]:
            raise BadInput(failures[0])
        enrolling = forge == "gitlab" and not polled
        if enrolling and not any(map(admin.hook_wanted, await admin.repositories())):
            raise BadInput(
                "No project that this account can push to matches. Make it a Maintainer of the group or "
                "project, and write the path as it stands in the address."
            )
    async with Forges(settings) as forges:
        for name in polled:
            await forges.find(forge, name)


def gitlab_sign_in(form: Form) -> Changes:
    if not (form["client_id"] and form["client_secret"]):
        raise BadInput("Give both the application's id and its secret.")
    return {"dashboard": {"gitlab": {name: form[name] for name in ("client_id", "client_secret")}}}


async def model(keeper: Keeper, form: Form) -> Changes:
    key, server, now = form["api_key"], form["base_url"], keeper.settings.agent
    saved = now.api_key.get_secret_value() if now.api_key else ""
    # The form never shows a saved key. It stays if the field is left empty, but never goes to another server.
    if not key and server == now.base_url and (server or vendor_of_key(saved)):
        key = saved
    if not (key or server):
        raise BadInput("Paste a key from Anthropic or OpenAI, or name another server.")
    if server and not form["model"]:
        raise BadInput("Name the model that this server is to use.")
    if not (server or form["model"] or vendor_of_key(key)):
        examples = " or ".join(DEFAULT_MODELS.values())
        raise BadInput(f"I cannot tell whose key that is. Name a model, such as {examples}, or the server.")
    changes = {"agent": {"api_key": key or None, "base_url": server or None, "model": form["model"] or None}}
    endpoint = Agents(keeper.trial(changes)).endpoint_for("fix")
    if endpoint and (reason := await why_unreachable(endpoint)):
        raise BadInput(reason)
    return changes

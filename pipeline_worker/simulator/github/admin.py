"""Registering the App from a manifest, installing it, and what an operator asks about it."""

from __future__ import annotations

import html
import json
import secrets
import uuid
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from pipeline_worker.simulator import oauth
from pipeline_worker.simulator.accounts import Role, at_least
from pipeline_worker.simulator.github import access, shapes
from pipeline_worker.simulator.github.access import API, GitHubCall
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes
from pipeline_worker.simulator.webhooks import Delivery

if TYPE_CHECKING:
    from pipeline_worker.simulator.github.site import GitHub

routes = Routes("")


def _page(title: str, link: str, text: str) -> Answer:
    body = f'<!doctype html><title>{title}</title><h1>{title}</h1><a href="{html.escape(link)}">{text}</a>'
    return Answer(body.encode(), headers={"Content-Type": "text/html"})


@routes.on("POST (?:/organizations/{organisation})?/settings/apps/new", "nothing")
async def register_app(call: GitHubCall) -> Answer:
    manifest = json.loads(call.body.get("manifest", "{}"))
    if "url" not in manifest or "redirect_url" not in manifest:
        raise Refusal(422, "Invalid GitHub App configuration")
    call.forge.manifests[code := secrets.token_hex(20)] = manifest
    back = f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': call.query.get('state', '')})}"
    return _page("Create GitHub App", back, f"Create GitHub App for {call.path.get('organisation', 'owner')}")


@routes.on(f"POST {API}/app-manifests/{{code}}/conversions", "nothing")
async def convert_manifest(call: GitHubCall) -> Answer:
    forge = call.forge
    if (manifest := forge.manifests.pop(call.path["code"], None)) is None:
        raise Refusal(404)
    forge.manifest, forge.webhook_secret = manifest, secrets.token_hex(20)
    forge.permissions = dict(manifest["default_permissions"])
    forge.send_webhooks_to(manifest["hook_attributes"]["url"].removesuffix("/webhooks/github"))
    ping = Delivery(forge.next_id(), str(uuid.uuid4()), "ping", {"zen": "", "hook_id": 1}, forge.now())
    ping.status = 401  # sent as the App was made, when nobody else knew its secret
    forge.deliveries.append(ping)
    made = {"client_secret": oauth.CLIENT_SECRET, "webhook_secret": forge.webhook_secret}
    return Answer(shapes.app(forge) | made | {"pem": access.app_key_pem()}, 201)


@routes.on("GET /github-apps/{slug}/installations/new", "nothing")
async def choose_repositories(call: GitHubCall) -> Answer:
    return _page("Install", f"/github-apps/{call.path['slug']}/installations/all", "Install")


@routes.on("GET /github-apps/{slug}/installations/all", "nothing")
async def install_everywhere(call: GitHubCall) -> Answer:
    for repo in call.forge.repositories:
        set_installed(call.forge, repo, True)
    return Answer(status=302, headers={"Location": call.forge.manifest.get("setup_url", call.forge.url)})


@routes.on(f"GET {API}/app/hook/config", "jwt")
async def get_hook(call: GitHubCall) -> Json:
    if not call.forge.webhook_url:
        raise Refusal(404)
    return {"url": call.forge.webhook_url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}


@routes.on(f"GET {API}/user/repos")
async def list_own_repositories(call: GitHubCall) -> list[Json]:
    found = [repo for repo in call.forge.repositories if repo.role(call.user) != "none" and not repo.deleted]
    rights: dict[str, Role] = {"pull": "read", "push": "write", "admin": "admin"}
    return [
        shapes.repository(repo)
        | {"permissions": {name: at_least(repo.role(call.user), role) for name, role in rights.items()}}
        for repo in call.page(found)
    ]


def set_installed(forge: GitHub, repo: Repository, installed: bool) -> None:
    """As the owner does in the App's settings. Taking the last repository out uninstalls the App."""
    others = any(
        one.installed and one.namespace == repo.namespace for one in forge.repositories if one is not repo
    )
    repo.installed = True
    payload: Json = {
        "installation": {"id": forge.installation_id(repo)},
        "sender": shapes.user(forge, forge.owner),
    }
    repo.installed = installed
    repo.grant(forge.bot, "write" if installed else "none")
    named = [{"id": repo.id, "node_id": f"R_{repo.id}", "name": repo.name, "full_name": repo.path}]
    if others:
        event, action = "installation_repositories", "added" if installed else "removed"
        payload |= {"repositories_added": [], "repositories_removed": [], f"repositories_{action}": named}
    else:
        event, action = "installation", "created" if installed else "deleted"
        payload["repositories"] = named
    forge.dispatch(
        Delivery(forge.next_id(), str(uuid.uuid4()), event, {"action": action, **payload}, forge.now())
    )

"""The App's manifest, and GitHub's flow that registers an App from it."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from ruamel.yaml import YAML

from pipeline_worker.errors import BadInput, RetryLater
from pipeline_worker.forge.api import Payload, Request, segment
from pipeline_worker.forge.github.host import Addresses, Host

ACCOUNT = re.compile(r"[A-Za-z0-9][\w-]{0,99}", re.ASCII)


class NewApp(Payload):
    id: int
    slug: str
    pem: str
    client_id: str
    client_secret: str
    webhook_secret: str | None = None
    html_url: str = ""


def manifest() -> dict[str, Any]:
    """`app.yml`, which a wheel holds beside this file and a checkout at its root."""
    packaged = files(__package__) / "app.yml"
    source = packaged if packaged.is_file() else Path(__file__).parents[3] / "app.yml"
    return dict(YAML(typ="safe").load(source.read_text(encoding="utf-8")))


def registration_page(github_url: str, organisation: str, state: str) -> str:
    """Where a browser posts the manifest."""
    if organisation and not ACCOUNT.fullmatch(organisation):
        raise BadInput("Give the organisation's name alone, as it stands in its address, such as acme.")
    owner = f"/organizations/{organisation}" if organisation else ""
    return f"{Addresses.of(github_url).web}{owner}/settings/apps/new?state={segment(state)}"


def installation_page(github_url: str, app_page: str) -> str:
    """Only GitHub knows the App's path: it is under /apps, /github-apps, or on GHE.com /apps/OWNER."""
    return f"{Addresses.of(github_url).web}{urlsplit(app_page).path}/installations/new"


async def convert(github_url: str, code: str) -> NewApp:
    """Trade the code that GitHub sent the browser back with for the new App's secrets. It works once."""
    host = Host(github_url)
    try:
        answer, _ = await host.exchange(Request("POST", f"/app-manifests/{segment(code)}/conversions"))
    finally:
        await host.close()
    if answer.status >= 500:
        raise RetryLater(f"GitHub answered {answer.status}. Load this page again.")
    if not answer.ok:
        raise BadInput("GitHub no longer accepts this code: it lasts an hour and works once. Start again.")
    return msgspec.convert(answer.data, NewApp)

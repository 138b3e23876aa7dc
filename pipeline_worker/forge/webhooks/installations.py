"""GitHub's events about the App itself, which name no one repository."""

from msgspec import field

from pipeline_worker.events import Event
from pipeline_worker.forge.webhooks.payload import Headers, Part, decode, delivery_id
from pipeline_worker.model import Repo, User

EVENTS = ("installation", "installation_repositories")


class Numbered(Part):
    id: int
    login: str = ""


class Installation(Part):
    action: str
    installation: Numbered
    sender: Numbered
    repositories_removed: list[Numbered] = field(default_factory=list)


def reduce(headers: Headers, body: bytes, received_at: float) -> Event | None:
    """None for any other event."""
    if headers.get("X-GitHub-Event") not in EVENTS:
        return None
    payload = decode(body, Installation)
    return Event(
        "installation",
        Repo("github", 0, "", payload.installation.id),
        delivery_id(headers.get("X-GitHub-Delivery"), body),
        received_at,
        User(payload.sender.id, payload.sender.login),
        removed=None
        if payload.action == "deleted"
        else tuple(one.id for one in payload.repositories_removed),
    )

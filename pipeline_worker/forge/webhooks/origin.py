"""What can be said of a delivery that no reducer turned into an event."""

from contextlib import suppress

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.webhooks.payload import Headers, Ignored, Part, decode
from pipeline_worker.model import ForgeName, Repo

HEADERS = {"github": ("X-GitHub-Event", "X-GitHub-Delivery"), "gitlab": ("X-Gitlab-Event", "Idempotency-Key")}
LONGEST = 300


class Place(Part):
    id: int = 0
    full_name: str = ""
    path_with_namespace: str = ""


class Anything(Part):
    action: str = ""
    repository: Place | None = None
    project: Place | None = None


def origin(forge: ForgeName, headers: Headers, body: bytes) -> tuple[Repo, str, str]:
    """Its repository (with id 0 if it names none), the forge's name for the event, and its id."""
    payload = Anything()
    with suppress(BadInput, Ignored):
        payload = decode(body, Anything)
    place = payload.project or payload.repository or Place()
    kind, id = (ascii(headers.get(name, "")[:LONGEST])[1:-1] for name in HEADERS[forge])
    path = place.path_with_namespace or place.full_name
    return Repo(forge, place.id, path[:LONGEST]), f"{kind} {payload.action[:LONGEST]}".strip(), id

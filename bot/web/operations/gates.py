"""Operations on what waits for a person's word: gates, and patches that are held or proposed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from bot.web.access.viewer import Viewer
from bot.web.operations.definition import operation
from bot.web.operations.finding import absent, patch_text, steer, visible_page, visible_run
from bot.web.operations.shapes import Id, Key, Listing, Named, Outcome, Time, Where
from bot.web.site import Site
from pipeline_worker.engine.run import Run
from pipeline_worker.orders import Decide
from pipeline_worker.standing import Offer, Status
from pipeline_worker.store.runs import RunQuery, RunView

GateKind = Literal["gate", "held-patch", "proposed-patch"]
KINDS: dict[str, GateKind] = {"approve": "gate", "allow": "held-patch", "apply": "proposed-patch"}
Digest = Annotated[
    str, Meta(max_length=200, description="Identifies what is on show. A decision counts only for that.")
]


class Decision(Named, frozen=True):
    digest: Digest
    decision: Literal["approve", "deny"]
    reason: Annotated[
        str, Meta(max_length=65_536, description="Denying a gate needs one: it instructs the next attempt.")
    ] = ""
    idempotency_key: Key = ""


class Gate(Struct, frozen=True):
    id: Id
    digest: Digest
    kind: GateKind
    title: str
    workflow: str
    where: Where
    updated: Time
    until: Time | None


class GateDetail(Gate, frozen=True):
    text: Annotated[str, Meta(description="Markdown, much of it an agent's.")]
    patch: str | None


class GateList(Struct, frozen=True):
    gates: list[Gate]
    next: str


@operation("gates.list", "GET /gates", "pipelines:read")
async def search(site: Site, viewer: Viewer, wanted: Listing) -> GateList:
    """List the gates and patches that wait for a person's decision."""
    page = await visible_page(site, viewer, wanted, RunQuery(deciding=True))
    return GateList([_gate(view, view.offer) for view in page.views if view.offer], page.next)


@operation("gates.get", "GET /gates/{id}", "pipelines:read")
async def get(site: Site, viewer: Viewer, named: Named) -> GateDetail:
    """Get all that a waiting gate puts on show."""
    if gate := await detail_of(site, await visible_run(site, viewer, named.id, "waiting gate")):
        return gate
    raise absent("waiting gate")


async def detail_of(site: Site, run: Run) -> GateDetail | None:
    view, status = RunView.of(run), run.latest(Status)
    if view.offer is None or status is None:
        return None
    patch = await patch_text(site, status.patch)
    return GateDetail(**asdict(_gate(view, view.offer)), text=status.text, patch=patch)


# An agent that could approve its own stage would have no gate.
@operation("gates.decide", "POST /gates/{id}/decide", "approvals:decide", tool=False)
async def decide(site: Site, viewer: Viewer, word: Decision) -> Outcome:
    """Approve or deny a gate or a patch."""
    wish = Decide(word.id, word.digest, word.decision == "approve", word.reason)
    return await steer(site, viewer, wish, word.idempotency_key)


def _gate(view: RunView, offer: Offer) -> Gate:
    about = (offer.title or view.title, view.workflow, Where.of(view.subject))
    return Gate(view.id, offer.digest, KINDS[offer.verb], *about, view.updated, offer.until or None)

"""Every gate and patch that waits for a person. The buttons appear only below all that they decide."""

from aiohttp import web

from bot.web.access.guard import local_path, site_of, viewer_of
from bot.web.operations import gates
from bot.web.operations.finding import visible_page
from bot.web.pages.forms import after, answer_to_order, asked, posted
from bot.web.pages.render import long_page
from pipeline_worker.store.runs import RunQuery, RunView

SHOWN_CHARS = 50_000
"""Of all the gates on a page together. One that does not fit is read, and decided, on its run's page."""

routes = web.RouteTableDef()


@routes.get("/approvals")
async def search(request: web.Request) -> web.Response:
    site, viewer, room = site_of(request), viewer_of(request), SHOWN_CHARS
    wanted = gates.search.parse(asked(request, "repository", "before"))
    found = await visible_page(site, viewer, wanted, RunQuery(deciding=True))
    waiting: list[tuple[RunView, gates.GateDetail, bool]] = []
    for run in await site.storage.runs.get_many([view.id for view in found.views]):
        if gate := await gates.detail_of(site, run):
            size = len(gate.text) + len(gate.patch or "")
            waiting.append((RunView.of(run), gate, size <= room))
            room -= size if size <= room else 0
    return await long_page(
        request,
        "approvals",
        waiting=waiting,
        older=found.next,
        repositories=await site.repositories(viewer),
        answer=await answer_to_order(request),
    )


@routes.post("/approvals/{id}")
async def decide(request: web.Request) -> web.Response:
    given = await posted(request, "digest", "decision", "reason", "idempotency_key", "back")
    back = local_path(given.pop("back", "/approvals"))
    decision = gates.decide.parse({**given, "id": request.match_info["id"]})
    return after(await gates.decide(site_of(request), viewer_of(request), decision), back)

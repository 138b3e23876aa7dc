"""The list of runs, one run, and one turn of its agent."""

from aiohttp import web

from bot.web.access.guard import redirect, site_of, viewer_of
from bot.web.operations import gates, runs
from bot.web.operations.finding import visible_page, visible_run, visible_view
from bot.web.operations.shapes import Listing
from bot.web.pages.forms import after, answer_to_order, asked, posted
from bot.web.pages.render import long_page, page
from bot.web.pages.trace import Trace
from bot.web.pages.words import STATUSES
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.store.runs import RunQuery, RunView

PAGE_SIZE = 50
MAX_TURNS = 200

routes = web.RouteTableDef()


@routes.get("/")
async def home(request: web.Request) -> web.Response:
    return redirect("/runs")


@routes.get("/runs")
async def search(request: web.Request) -> web.Response:
    site, viewer, status = site_of(request), viewer_of(request), request.query.get("status", "")
    if status and status not in STATUSES:
        raise BadInput(f"There is no such status. Choose from {', '.join(STATUSES)}.")
    wanted = runs.search.parse({**asked(request, "repository", "kind", "before"), "limit": PAGE_SIZE})
    query = RunQuery(
        workflows=[wanted.kind] if wanted.kind else (),
        states=[status] if status else (),
        deciding=status == "deciding",
    )
    found = await visible_page(site, viewer, wanted, query)
    deciding = await visible_page(site, viewer, Listing(limit=10), RunQuery(deciding=True))
    costs = await site.storage.ledger.spent_by([view.id for view in found.views])
    return page(
        request,
        "runs",
        rows=list(zip(found.views, costs, strict=True)),
        older=found.next,
        deciding=deciding,
        repositories=await site.repositories(viewer),
        kinds=await site.storage.runs.workflows(await site.visible(viewer)),
    )


@routes.get("/runs/{id}")
async def show(request: web.Request) -> web.Response:
    site = site_of(request)
    run = await visible_run(site, viewer_of(request), request.match_info["id"])
    return await long_page(
        request,
        "run",
        view=RunView.of(run),
        run=await runs.detail_of(site, run),
        gate=await gates.detail_of(site, run),
        opened=runs.latest_output(run, "Opened").get("url"),
        steps=_steps(run),
        trace=Trace.of(run),
        turns=list(enumerate(await site.storage.turns.taken(run.id), 1))[-MAX_TURNS:],
        answer=await answer_to_order(request),
    )


@routes.get(r"/runs/{id}/turns/{number:[1-9][0-9]{0,5}}")
async def transcript(request: web.Request) -> web.Response:
    site, number = site_of(request), int(request.match_info["number"])
    view = await visible_view(site, viewer_of(request), request.match_info["id"])
    turns = await site.storage.turns.taken(view.id)
    if number > len(turns):
        raise NotFound("This run has no such turn, or its transcript has expired.")
    text = await site.storage.turns.transcript(turns[number - 1])
    return await long_page(request, "transcript", view=view, number=number, turn=turns[number - 1], text=text)


@routes.post("/runs/{id}/{verb:stop|retry}")
async def steer(request: web.Request) -> web.Response:
    act = runs.stop if request.match_info["verb"] == "stop" else runs.retry
    site, viewer, id = site_of(request), viewer_of(request), request.match_info["id"]
    outcome = await act(site, viewer, act.parse({**await posted(request, "idempotency_key"), "id": id}))
    # A retry's new run has no page until a worker has begun it.
    shown = await site.storage.runs.view(outcome.id) or await visible_view(site, viewer, id)
    return after(outcome, f"/runs/{shown.id}")


def _steps(run: Run) -> list[tuple[str, str]]:
    """Each step of the workflow, with `now`, `taken` or `untaken`."""
    taken, current = {record.step for record in run.history}, "" if run.ended else run.step
    return [
        (step.id, "now" if step.id == current else "taken" if step.id in taken else "untaken")
        for step in run.workflow.steps
        if not step.schedule
    ]

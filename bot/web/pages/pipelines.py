"""Pipelines: their cards, one pipeline's stages, and starting work."""

from aiohttp import web

from bot.web.access.guard import explained, site_of, viewer_of
from bot.web.operations import gates, pipelines
from bot.web.operations.finding import absent, patch_text, visible_run
from bot.web.pages.forms import after, answer_to_order, asked, posted
from bot.web.pages.render import long_page, page
from bot.web.pages.trace import Trace
from pipeline_worker.errors import Problem
from pipeline_worker.stages import pipeline_of
from pipeline_worker.store.runs import RunView

routes = web.RouteTableDef()


@routes.get("/pipelines")
async def search(request: web.Request) -> web.Response:
    site, viewer = site_of(request), viewer_of(request)
    found = await pipelines.search(
        site, viewer, pipelines.search.parse(asked(request, "repository", "before"))
    )
    repositories = await site.repositories(viewer)
    return page(
        request,
        "pipelines",
        found=found,
        repositories=repositories,
        may_start=viewer.operator or any(map(viewer.may_write, repositories)),
        answer=await answer_to_order(request),
    )


@routes.get("/pipelines/new")
async def new(request: web.Request) -> web.Response:
    return await _form(request, {"repository": request.query.get("repository", "")})


@routes.post("/pipelines")
async def start(request: web.Request) -> web.Response:
    given = await posted(request, "repository", "request", "kind", "idempotency_key")
    try:
        outcome = await pipelines.start(site_of(request), viewer_of(request), pipelines.start.parse(given))
    except Problem as problem:  # the request may have taken long to write
        return await _form(request, dict(await request.post()), *explained(problem))
    return after(outcome, f"/pipelines/{outcome.id}" if outcome.status == "done" else "/pipelines")


@routes.get("/pipelines/{id}")
async def show(request: web.Request) -> web.Response:
    site = site_of(request)
    run = await visible_run(site, viewer_of(request), request.match_info["id"], "pipeline")
    if (pipeline := pipeline_of(run)) is None:
        raise absent("pipeline")
    stages = {stage.name: stage for stage in pipeline.stages}
    current = stages[pipeline.stage] if pipeline.stage else pipeline.stages[-1]
    stage = next((one for one in pipeline.stages if one.name == request.query.get("stage")), current)
    return await long_page(
        request,
        "pipeline",
        view=RunView.of(run),
        pipeline=pipeline,
        stage=stage,
        patch=await patch_text(site, stage.patch),
        gate=await gates.detail_of(site, run) if stage is current else None,
        trace=Trace.of(run),
        spent=await site.storage.ledger.spent(run.id),
        answer=await answer_to_order(request),
    )


async def _form(request: web.Request, typed: object, status: int = 200, problem: str = "") -> web.Response:
    viewer = viewer_of(request)
    writable = list(filter(viewer.may_write, await site_of(request).repositories(viewer)))
    return page(request, "start", status=status, repositories=writable, typed=typed, problem=problem)

"""Operations on pipelines: work that is carried through seven gated stages."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from bot.web.access.viewer import Viewer
from bot.web.operations.definition import operation
from bot.web.operations.finding import absent, steer, visible_page, visible_run
from bot.web.operations.shapes import Arguments, Forge, Key, Listing, Named, Outcome, Path, Steer, Time, Where
from bot.web.site import Site
from pipeline_worker.engine.run import Run
from pipeline_worker.orders import Advance, StartPipeline, Stop
from pipeline_worker.stages import (
    WORKFLOW,
    Kind,
    PipelineStatus,
    PipelineView,
    Stage,
    StageState,
    StageView,
    inputs_for,
    pipeline_of,
)
from pipeline_worker.store.lane import subject_of
from pipeline_worker.store.runs import RunQuery


class Start(Arguments, frozen=True):
    repository: Path
    request: Annotated[str, Meta(description="What needs doing, in full. Its first line is the title.")]
    kind: Annotated[
        Kind, Meta(description="`change` for work on what exists, `launch` for a project from nothing.")
    ] = "change"
    forge: Forge = None
    idempotency_key: Key = ""


class Pipeline(PipelineView, frozen=True):
    where: Where


class StageSummary(Struct, frozen=True):
    name: Stage
    state: StageState
    words: str
    attempt: int
    error: str


class Card(Struct, frozen=True):
    id: str
    title: str
    where: Where
    kind: Kind
    status: PipelineStatus
    stage: Stage | None
    stages: list[StageSummary]
    started: Time
    updated: Time


class PipelineList(Struct, frozen=True):
    pipelines: list[Card]
    next: str


class Stages(Struct, frozen=True):
    stages: tuple[StageView, ...]


@operation("pipelines.list", "GET /pipelines", "pipelines:read")
async def search(site: Site, viewer: Viewer, wanted: Listing) -> PipelineList:
    """List pipelines, newest first, with where each stage stands."""
    page, cards = await visible_page(site, viewer, wanted, RunQuery(workflows=[WORKFLOW])), []
    for run in await site.storage.runs.get_many([view.id for view in page.views]):
        if one := _pipeline(run):
            summaries = [StageSummary(s.name, s.state, s.words, s.attempt, s.error) for s in one.stages]
            about = (one.id, one.title, one.where, one.kind, one.status, one.stage)
            cards.append(Card(*about, summaries, one.started, one.updated))
    return PipelineList(cards, page.next)


@operation("pipelines.get", "GET /pipelines/{id}", "pipelines:read")
async def get(site: Site, viewer: Viewer, named: Named) -> Pipeline:
    """Get one pipeline: its request, status, stages and the gate that it waits at."""
    return await _visible(site, viewer, named.id)


@operation("pipelines.stages", "GET /pipelines/{id}/stages", "pipelines:read")
async def stages(site: Site, viewer: Viewer, named: Named) -> Stages:
    """Get a pipeline's seven stages, with what each produced and why it was sent back."""
    return Stages((await _visible(site, viewer, named.id)).stages)


@operation("pipelines.start", "POST /pipelines", "pipelines:write")
async def start(site: Site, viewer: Viewer, work: Start) -> Outcome:
    """Start a pipeline. The repository's own agent does each stage, and a person decides after each."""
    inputs_for(work.request)  # refuses a bad one even when no worker is up
    about = await site.target(viewer, work.repository, work.forge)
    wish = StartPipeline(work.request, work.kind)
    return Outcome.of(await site.orders.place(viewer, wish, about, work.idempotency_key))


@operation("pipelines.advance", "POST /pipelines/{id}/advance", "pipelines:write")
async def advance(site: Site, viewer: Viewer, named: Steer) -> Outcome:
    """Run the next pending stage of a stuck pipeline. This never passes a gate."""
    pipeline = await _visible(site, viewer, named.id)
    return await steer(site, viewer, Advance(pipeline.id), named.idempotency_key)


@operation("pipelines.abandon", "POST /pipelines/{id}/abandon", "pipelines:write", destructive=True)
async def abandon(site: Site, viewer: Viewer, named: Steer) -> Outcome:
    """Stop a pipeline. The stages that are not done are marked skipped."""
    pipeline = await _visible(site, viewer, named.id)
    return await steer(site, viewer, Stop(pipeline.id), named.idempotency_key)


async def _visible(site: Site, viewer: Viewer, id: str) -> Pipeline:
    if pipeline := _pipeline(await visible_run(site, viewer, id, "pipeline")):
        return pipeline
    raise absent("pipeline")


def _pipeline(run: Run) -> Pipeline | None:
    view = pipeline_of(run)
    return Pipeline(**asdict(view), where=Where.of(subject_of(run))) if view else None

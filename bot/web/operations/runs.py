"""Operations on runs of every kind."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, json
from msgspec.structs import asdict

from bot.web.access.viewer import Viewer
from bot.web.operations.definition import operation
from bot.web.operations.finding import patch_text, steer, visible_page, visible_run, visible_view
from bot.web.operations.shapes import Arguments, Listing, Named, Outcome, Steer, Time, Where
from bot.web.site import Site
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Run, State
from pipeline_worker.orders import Retry, Stop
from pipeline_worker.standing import Offer, Status
from pipeline_worker.store.runs import RunQuery, RunView


class Search(Listing, frozen=True):
    kind: Annotated[str, Meta(max_length=200, description="A workflow's name, such as fix-ci.")] = ""
    state: State | None = None


class RunSummary(Struct, frozen=True):
    id: str
    kind: str
    title: str
    by: str
    where: Where
    state: State
    step: str
    problem: str
    result: str
    gate: Offer | None
    started: Time
    updated: Time


class RunList(Struct, frozen=True):
    runs: list[RunSummary]
    next: str


class Step(Struct, frozen=True):
    step: str
    outcome: str
    at: Time
    note: str


class Log(Struct, frozen=True):
    """The part of a failed job's log that explains it."""

    job: str
    url: str
    excerpt: str


class Cost(Struct, frozen=True):
    dollars: float
    input_tokens: int
    output_tokens: int
    unpriced_tokens: int


class RunDetail(RunSummary, frozen=True):
    steps: list[Step]
    status: Annotated[str, Meta(description="What people were last told, in Markdown.")]
    patch: Annotated[str | None, Meta(description="The latest that was pushed or put on show.")]
    logs: list[Log]
    cost: Cost


class Transcript(Struct, frozen=True):
    at: Time
    role: str
    agent: str
    ending: str
    seconds: float
    cost: Cost
    text: str


class Transcripts(Struct, frozen=True):
    transcripts: list[Transcript]


class OrderId(Arguments, frozen=True):
    order: Annotated[str, Meta(max_length=100)]


@operation("runs.list", "GET /runs", "pipelines:read")
async def search(site: Site, viewer: Viewer, wanted: Search) -> RunList:
    """List runs of every kind (CI fixes, reviews, pipelines and others), newest first."""
    query = RunQuery(
        workflows=[wanted.kind] if wanted.kind else (), states=[wanted.state] if wanted.state else ()
    )
    page = await visible_page(site, viewer, wanted, query)
    return RunList([_summary(view) for view in page.views], page.next)


@operation("runs.get", "GET /runs/{id}", "pipelines:read")
async def get(site: Site, viewer: Viewer, named: Named) -> RunDetail:
    """Get one run, with its steps, latest patch, log excerpts and cost."""
    return await detail_of(site, await visible_run(site, viewer, named.id))


async def detail_of(site: Site, run: Run) -> RunDetail:
    status = run.latest(Status) or Status("")
    logs = [
        Log(failure["job"]["name"], failure["job"]["url"], failure["found"]["excerpt"])
        for failure in latest_output(run, "Diagnosis").get("failures", ())
    ]
    return RunDetail(
        **asdict(_summary(RunView.of(run))),
        steps=sorted(steps_of(run), key=lambda step: step.at),
        status=status.text,
        patch=await patch_text(site, _patch_key(run)),
        logs=logs,
        cost=_cost(await site.storage.ledger.spent(run.id)),
    )


@operation("runs.transcripts", "GET /runs/{id}/transcripts", "pipelines:read")
async def transcripts(site: Site, viewer: Viewer, named: Named) -> Transcripts:
    """Get what a run's agents were told and did, turn by turn."""
    turns = await site.storage.turns.of((await visible_view(site, viewer, named.id)).id)
    return Transcripts(
        [Transcript(t.at, t.role, t.agent, t.ending, t.seconds, _cost(t.usage), text) for t, text in turns]
    )


@operation("runs.stop", "POST /runs/{id}/stop", "pipelines:write", destructive=True)
async def stop(site: Site, viewer: Viewer, named: Steer) -> Outcome:
    """Stop a run."""
    return await steer(site, viewer, Stop(named.id), named.idempotency_key)


@operation("runs.retry", "POST /runs/{id}/retry", "pipelines:write")
async def retry(site: Site, viewer: Viewer, named: Steer) -> Outcome:
    """Go on with a paused run, or start a failed or stopped one afresh, under the id in the answer."""
    return await steer(site, viewer, Retry(named.id), named.idempotency_key)


@operation("orders.get", "GET /orders/{order}", None, tool=False)
async def order(site: Site, viewer: Viewer, named: OrderId) -> Outcome:
    """Get the answer to an earlier request of yours whose status was `waiting`, or its error."""
    return Outcome.of(await site.orders.receipt(viewer, named.order))


def steps_of(run: Run) -> Iterator[Step]:
    """With those of the children that are under way."""
    yield from (Step(one.step, one.outcome, one.at, one.note) for one in run.history)
    for child in run.children:
        yield from steps_of(child)


def _summary(view: RunView) -> RunSummary:
    about = (view.id, view.workflow, view.title, view.by, Where.of(view.subject))
    standing = (view.state, view.step, view.problem, view.result, view.offer)
    return RunSummary(*about, *standing, view.started, view.updated)


def _patch_key(run: Run) -> str:
    """The latest that was pushed or put on show. A mere draft may hold a secret that only workers know."""
    key = ""
    for output in (output for record in run.history for output in record.outputs):
        if output.type == "Pushed":
            key = json.decode(output.value)["draft"].get("patch", key)
        elif output.type == Status.__name__:
            key = output.read(Status).patch or key
    return key


def latest_output(run: Run, name: str) -> Any:
    """An output whose class belongs to the workers."""
    outputs = run.outputs(name)
    return json.decode(outputs[-1].value) if outputs else {}


def _cost(usage: Usage) -> Cost:
    return Cost(usage.dollars, usage.input_tokens, usage.output_tokens, usage.unpriced_tokens)

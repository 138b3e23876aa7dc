"""Runs as lists and pages see them: a small view of each, and the whole run on demand."""

import zlib
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from msgspec import json

from pipeline_worker.engine.run import Run, State
from pipeline_worker.model import Repo, Value
from pipeline_worker.standing import Offer, Result, Title, open_offer
from pipeline_worker.store.lane import Subject, subject_of
from pipeline_worker.store.lanes import Lanes
from pipeline_worker.store.ledger import Ledger
from pipeline_worker.store.tallies import Tallies, Tally

MAX_TITLE = 200
MAX_PROBLEM = 500
DURATION_BOUNDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400, 7 * 86400)


class RunView(Value, omit_defaults=False):
    id: str
    workflow: str
    subject: Subject
    state: State
    step: str
    problem: str
    title: str
    by: str
    started: float
    updated: float
    offer: Offer | None
    """What waits for a person's word."""
    result: str = ""
    format: Literal[1] = 1

    @classmethod
    def of(cls, run: Run) -> "RunView":
        subject = subject_of(run)
        title = run.latest(Title) or Title(subject.branch)
        return cls(
            run.id,
            run.workflow.name,
            subject,
            run.state,
            run.step,
            run.problem[:MAX_PROBLEM],
            title.text.strip().partition("\n")[0][:MAX_TITLE],
            title.by,
            run.history[0].at,
            run.history[-1].at,
            open_offer(run),
            (run.latest(Result) or Result("")).kind,
        )

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "stopped")

    @property
    def cursor(self) -> str:
        """Sorts as text in the order in which runs began."""
        return f"{int(self.started * 1e6):017d}-{self.id}"


@dataclass(frozen=True)
class RunQuery:
    repos: Collection[str] | None = None
    """Their keys; None for all."""
    workflows: Collection[str] = ()
    states: Collection[str] = ()
    deciding: bool = False
    """Only those that wait for a person's word, whatever `states` says."""
    before: str = ""
    """An earlier page's `next`."""
    limit: int = 50


class Page(NamedTuple):
    views: list[RunView]
    next: str
    """Empty on the last page."""


class RunIndex(Protocol):
    async def put(self, view: RunView, whole: bytes = b"") -> bool:
        """`whole` is given once the run has left its lane. True if this is the first time that it is."""

    async def find(self, query: RunQuery, limit: int) -> list[RunView]:
        """Newest first."""

    async def read(self, ids: Collection[str]) -> list[tuple[RunView, bytes]]:
        """Those that there are, in any order."""

    async def remove(self, ids: Sequence[str]) -> None: ...

    async def expired(self, ended_before: float, most: int) -> list[str]:
        """Some of the runs that ended too long ago, or are not among the `most` that ended last."""

    async def repositories(self) -> list[Repo]: ...

    async def workflows(self, repos: Collection[str] | None) -> list[str]: ...

    async def register(self, repo: Repo) -> None:
        """Put it among `repositories`, as its first run would."""

    async def forget(self, repo: Repo) -> None:
        """Take it out of `repositories`."""


class Runs:
    def __init__(self, index: RunIndex, lanes: Lanes, ledger: Ledger, tallies: Tallies) -> None:
        self.index, self._lanes, self._ledger, self._tallies = index, lanes, ledger, tallies

    async def show(self, view: RunView) -> None:
        await self.index.put(view)

    async def archive(self, run: Run) -> None:
        """Keep a run that is about to leave its lane, and count it."""
        view = RunView.of(run)
        if await self.index.put(view, zlib.compress(json.encode(run))):
            await self._count(run, view)

    async def view(self, id: str) -> RunView | None:
        return (await self.views([id])).get(id)

    async def views(self, ids: Collection[str]) -> dict[str, RunView]:
        return {view.id: view for view, _ in await self.index.read(ids)}

    async def get(self, id: str) -> Run | None:
        return next(iter(await self.get_many([id])), None)

    async def get_many(self, ids: Sequence[str]) -> list[Run]:
        """Those that there are, in this order."""
        found = {view.id: await self._whole(view, whole) for view, whole in await self.index.read(ids)}
        return [run for id in ids if (run := found.get(id))]

    async def _whole(self, view: RunView, whole: bytes) -> Run | None:
        if not whole:
            lane = await self._lanes.peek(view.subject)
            if live := next((run for run in lane.runs if run.id == view.id), None):
                return live
            whole = b"".join(stored for _, stored in await self.index.read([view.id]))  # it has ended since
        return json.decode(zlib.decompress(whole), type=Run) if whole else None

    async def repositories(self) -> list[Repo]:
        """All that are registered or have had runs, by path."""
        return sorted(await self.index.repositories(), key=lambda repo: repo.path.casefold())

    async def workflows(self, repos: Collection[str] | None = None) -> list[str]:
        """The names of those that have run there."""
        return sorted(await self.index.workflows(repos))

    async def _count(self, run: Run, view: RunView) -> None:
        usage, seconds, name = await self._ledger.spent(run.id), view.updated - view.started, view.workflow
        amounts = Counter[str]()
        for tally in run.all(Tally):
            amounts.update({tally.name: tally.amount})
        if view.result:
            amounts[f"result:{view.result}:{name}"] += 1
        outcome = {f"runs:{view.state}:{name}": 1, f"dollars:{name}": usage.dollars}
        await self._tallies.add(view.subject.repo, {**amounts, **outcome})
        bound = next((bound for bound in DURATION_BOUNDS if seconds <= bound), "+Inf")
        await self._tallies.add_to_totals(
            {**outcome, f"tokens:{name}": usage.tokens, f"seconds:{name}": seconds, f"took:{bound}:{name}": 1}
        )

    async def each(self, query: RunQuery) -> AsyncIterator[RunView]:
        """Every page's runs, newest first."""
        query = replace(query, limit=500)
        while True:
            page = await self.list(query)
            for view in page.views:
                yield view
            if not page.next:
                return
            query = replace(query, before=page.next)

    async def list(self, query: RunQuery) -> Page:
        found = await self.index.find(query, query.limit + 1)
        views = found[: query.limit]
        return Page(views, views[-1].cursor if len(found) > query.limit else "")

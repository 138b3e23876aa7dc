"""The runs that the command line has stored. Reading them takes no token and no network."""

import hashlib
import os
import re
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Repo
from pipeline_worker.settings import Settings
from pipeline_worker.store.lane import subject_of
from pipeline_worker.store.runs import RunQuery, RunView
from pipeline_worker.store.sqlite import sqlite_storage
from pipeline_worker.store.storage import Storage
from workers.local.claims import Claims
from workers.local.outcome import Outcome
from workers.local.place import Place
from workers.local.values import Family, Started
from workers.values import OnBranch

DATABASE = "runs.db"
MOST_RUNS = 10_000
URGENCY = {"deciding": 5, "running": 4, "parked": 3, "waiting": 2, "interrupted": 1}
COMMANDS = {"ship": "run", "land": "run", "tidy": "run", "review-here": "review", "fix-here": "fix"}


def home_of(settings: Settings, url: str) -> Path:
    """Each forge has a store and a cache of its own, since the ids of two would collide. No URL: folders."""
    name = re.sub(r"[^\w.-]+", "_", url.partition("://")[2]) or "folders"
    return settings.data_dir.resolve() / "local" / name


def branches_of(run: Run) -> list[str]:
    """The names that people know it by."""
    subject, started = subject_of(run), run.latest(Started)
    first = (started.branch if started else "") if subject.apart else subject.branch
    return [name for name in (first, *(one.name for one in run.all(OnBranch))) if name]


def branch_of(run: Run) -> str:
    """The one to show, if it has any."""
    return next(reversed(branches_of(run)), "")


def command_of(run: Run) -> str:
    """What the user typed, where the workflow has another name."""
    return COMMANDS.get(run.workflow.name, run.workflow.name)


async def note_place(storage: Storage, place: Place, repo: Repo) -> None:
    """So that its runs can be listed there without asking the forge which repository it is."""
    keys = set((await storage.shelf.get(_place_key(place)) or b"").decode().split())
    if repo.key not in keys:
        await storage.shelf.put(_place_key(place), " ".join({*keys, repo.key}).encode(), None)


def _place_key(place: Place) -> str:
    return f"pw:place:1:{hashlib.sha256(os.fsencode(place.git_dir or place.folder)).hexdigest()}"


class History:
    def __init__(self, stores: Mapping[Path, Storage], place: Place | None) -> None:
        """`place` None is every folder."""
        self._stores, self._place = stores, place

    async def runs(self, branch: str | None = None, workflow: str = "", limit: int = 50) -> list[Run]:
        """Newest first."""
        return await self._find(branch, [workflow] if workflow else [], limit)

    async def latest(self, branch: str | None, workflows: Collection[str] = ()) -> Run | None:
        return next(iter(await self._find(branch, workflows, 1)), None)

    async def views(self, workflows: Collection[str] = (), limit: int = MOST_RUNS) -> list[RunView]:
        return [view for view, _ in await self._views(workflows, limit, self._place)]

    async def get(self, id: str) -> Run:
        """By its id, or the start of it, wherever it was started."""
        id = id.strip().lower()
        for storage in self._stores.values():
            if run := await storage.runs.get(id):
                return run
        found = [each for each in await self._views((), MOST_RUNS, None) if id and each[0].id.startswith(id)]
        if len(found) > 1:
            raise BadInput(f"{len(found)} runs have an id that begins with {id!r}. Give more of it.")
        if found and (run := await found[0][1].runs.get(found[0][0].id)):
            return run
        raise BadInput(f"There is no run {id[:40]!r}. `pipeline-worker sessions` lists them.")

    async def family(self, run: Run) -> list[Outcome]:
        """The run that the user started, and then all that followed from it."""
        storage, first = (await self.store_of(run))[1], run.all(Started)[-1].family
        others = await storage.records.recall(subject_of(run).repo, first, Family) or Family()
        runs = [await storage.runs.get(id) for id in (first, *others.runs)]
        return [await self.outcome(one) for one in runs if one]

    async def foremost(self, run: Run) -> Outcome:
        """Of its family, the run that needs the user or else ended last, with the time and cost of all."""
        outcomes = await self.family(run)
        first = max(outcomes, key=lambda one: (URGENCY.get(one.state, 0), one.run.history[-1].at))
        seconds = first.run.history[-1].at - outcomes[0].run.history[0].at
        usage = sum((one.usage for one in outcomes), Usage())
        return replace(first, seconds=seconds, usage=usage, family=tuple(one.run for one in outcomes))

    async def sessions(self, limit: int) -> list[Outcome]:
        """One for each command, however many runs it took. Newest first."""
        found: dict[str, Outcome] = {}
        for view, storage in await self._views((), MOST_RUNS, self._place):
            if len(found) == limit:
                break
            run = await storage.runs.get(view.id)
            if run and (started := run.latest(Started)) and started.family not in found:
                found[started.family] = await self.foremost(run)
        return list(found.values())

    async def outcome(self, run: Run) -> Outcome:
        """With its cost, and whether a live command is driving it."""
        home, storage = await self.store_of(run)
        started = run.latest(Started)
        driven = started is not None and Claims(home).holder(subject_of(run)) == started.family
        return await Outcome.of(storage, run, driven=driven)

    async def store_of(self, run: Run) -> tuple[Path, Storage]:
        return next(iter([each for each in self._stores.items() if await each[1].runs.view(run.id)]))

    async def _find(self, branch: str | None, workflows: Collection[str], limit: int) -> list[Run]:
        found: list[Run] = []
        for view, storage in await self._views(workflows, MOST_RUNS if branch else limit, self._place):
            run = await storage.runs.get(view.id)
            if run and run.latest(Started) and (not branch or branch in branches_of(run)):
                found.append(run)
            if len(found) == limit:
                break
        return found

    async def _views(
        self, workflows: Collection[str], limit: int, place: Place | None
    ) -> list[tuple[RunView, Storage]]:
        found = []
        for storage in self._stores.values():
            repos = (await storage.shelf.get(_place_key(place)) or b"").decode().split() if place else None
            page = await storage.runs.list(RunQuery(repos, workflows, limit=limit))
            found += [(view, storage) for view in page.views]
        return sorted(found, key=lambda each: each[0].cursor, reverse=True)[:limit]


@asynccontextmanager
async def open_history(settings: Settings, place: Place | None) -> AsyncIterator[History]:
    async with AsyncExitStack() as stack:
        stores = {
            file.parent: await stack.enter_async_context(sqlite_storage(file, time.time, settings.worker))
            for file in sorted(home_of(settings, "").parent.glob(f"*/{DATABASE}"))
        }
        yield History(stores, place)

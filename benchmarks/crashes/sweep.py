"""Crashing a story before and after each write that a clean run of it makes."""

import asyncio
import difflib
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import unquote

from benchmarks.crashes.picture import VARYING, picture
from benchmarks.crashes.stories import FILES, Scene, Story
from benchmarks.scripts import project
from benchmarks.service import until
from pipeline_worker.simulator.forges import Repository, SimulatedForge
from pipeline_worker.simulator.traffic import Fault, Request

SILENT_SECONDS = 3
GATHERING_SECONDS = 22
"""Well within the time after which a worker gives a held request up."""


class Stage(Protocol):
    @property
    def forge(self) -> SimulatedForge: ...

    async def settle(self) -> None: ...

    async def crash(self) -> None: ...


@dataclass(frozen=True)
class Point:
    write: str
    earlier: int
    """How many of its kind come before it."""
    after: bool

    def __str__(self) -> str:
        return f"{'after' if self.after else 'before'} write {self.earlier + 1} of `{self.write}`"


@dataclass(frozen=True)
class Recording:
    story: Story
    picture: list[str]
    points: list[Point]


@dataclass(frozen=True)
class Trial:
    point: Point
    reached: bool
    difference: str


def _write_to(repo: Repository, request: Request) -> str:
    """What kind of write to this repository the request is; empty if it is none."""
    if not request.writes:
        return ""
    path = unquote(request.path)
    if request.kind == "graphql":
        return f"mutation {request.action}" if _names(repo, request) else ""
    found = re.search(rf"/(?:{repo.path}(?:\.git)?|{repo.id})(/.*)?$", path)
    return VARYING.sub("…", f"{request.method} {found[1] or ''}") if found else ""


def _names(repo: Repository, mutation: Request) -> bool:
    """A mutation names only a node, but GitHub's tokens are each for one repository."""
    token = mutation.headers.get("authorization", "").rpartition(" ")[2]
    grant = getattr(repo.forge, "grants", {}).get(token)
    return repo.id in grant.repositories if grant else repo.path in str(mutation.json)


class _Settling:
    """One watch for all the stories that wait, which so keep in step."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._watch: asyncio.Task[None] | None = None

    async def __call__(self) -> None:
        for _ in range(2):  # the first may have looked before our story acted
            if self._watch is None or self._watch.done():
                self._watch = asyncio.create_task(self._stage.settle())
            await self._watch


async def _scene(stage: Stage, settle: _Settling) -> Scene:
    forge = stage.forge
    repo = await project(forge, f"acme/shop{forge.next_id()}", FILES)
    return Scene(repo, settle)


async def record(stage: Stage, story: Story) -> Recording:
    scene, earlier = await _scene(stage, _Settling(stage)), len(stage.forge.requests)
    if not await story(scene):
        raise RuntimeError(
            "\n".join([f"`{story.__name__}` fails with no crash.", *await picture(scene.repo)])
        )
    writes = Counter(_write_to(scene.repo, request) for request in stage.forge.requests[earlier:])
    del writes[""]
    points = [
        Point(write, n, after) for write in writes for n in range(writes[write]) for after in (False, True)
    ]
    return Recording(story, await picture(scene.repo), points)


async def crash_at(stage: Stage, clean: Recording, points: Sequence[Point]) -> list[Trial]:
    """Side by side, each in a repository of its own, so that one death can serve several."""
    forge, settle = stage.forge, _Settling(stage)
    scenes = [await _scene(stage, settle) for _ in points]
    faults = [_hold(scene.repo, point) for scene, point in zip(scenes, points, strict=True)]
    async with asyncio.TaskGroup() as tasks:
        killer = tasks.create_task(_kill_at(stage, faults))
        told = await asyncio.gather(*map(clean.story, scenes))
        killer.cancel()
    forge.faults.clear()  # and never released, so that a write that had not begun never lands
    trials = []
    for scene, point, fault, ended_well in zip(scenes, points, faults, told, strict=True):
        lines = difflib.unified_diff(clean.picture, await picture(scene.repo), n=2, lineterm="")
        difference = "\n".join(lines) or ("" if ended_well else "The story went otherwise on the way.")
        trials.append(Trial(point, fault.reached.is_set(), difference))
    return trials


def _hold(repo: Repository, point: Point) -> Fault:
    return repo.forge.hold(
        lambda request: _write_to(repo, request) == point.write, after=point.after, skip=point.earlier
    )


async def _kill_at(stage: Stage, faults: list[Fault]) -> None:
    waiting = list(faults)
    while waiting:
        await until(lambda: any(fault.reached.is_set() for fault in waiting), 3600)
        await _gather(stage.forge, waiting)
        waiting[:] = [fault for fault in waiting if not fault.reached.is_set()]
        with stage.forge.working():  # so that no story goes on meanwhile
            await stage.crash()


async def _gather(forge: SimulatedForge, waiting: list[Fault]) -> None:
    """Until the other stories have come to their crashes too, or can go no further without this one."""
    began = time.monotonic()

    def gathered() -> bool:
        now = time.monotonic()
        stalled = now > forge.requests[-1].started + SILENT_SECONDS or now > began + GATHERING_SECONDS
        return stalled or all(fault.reached.is_set() for fault in waiting)

    await until(gathered)

"""A sample of the crashes that `make bench ARGS=crashes` makes in full."""

import asyncio
import random

import pytest

from benchmarks.crashes.stories import STORIES, question
from benchmarks.crashes.sweep import crash_at, record
from benchmarks.scripts import script_everything
from pipeline_worker.forge.writes import Writes
from pipeline_worker.simulator.quiet import is_quiet
from tests.review.scripts import one_forge

SAMPLE = 2


class Stage:
    """A world whose worker may die while stories wait for it."""

    def __init__(self, world):
        self._world, self.forge, self._between_workers = world, world.forge, asyncio.Lock()
        script_everything(world.model)

    async def crash(self):
        async with self._between_workers:
            await self._world.crash()

    async def settle(self):
        async def quiet():
            async with self._between_workers:
                return await is_quiet(self.forge, self._world.services.lanes)

        await self._world.until(quiet)


@pytest.mark.parametrize("story", STORIES)
async def test_the_forge_ends_the_same_after_a_crash_at_a_write(world, story):
    stage = Stage(world)
    clean = await record(stage, story)
    points = random.Random(f"{story.__name__} {world.forge.name}").sample(clean.points, SAMPLE)

    trials = await crash_at(stage, clean, points)

    world.forge.mentions.clear()
    assert any(trial.reached for trial in trials)
    assert "".join(f"{trial.point}:\n{trial.difference}\n" for trial in trials if trial.difference) == ""


@one_forge
async def test_a_write_that_is_not_safe_to_repeat_is_found(world, monkeypatch):
    async def none(*_):
        return []

    monkeypatch.setattr(Writes, "ours", none)
    stage = Stage(world)
    clean = await record(stage, question)

    trials = await crash_at(
        stage, clean, [point for point in clean.points if point.write.endswith("comments")]
    )

    assert [(trial.point.after, bool(trial.difference)) for trial in trials] == [(False, False), (True, True)]

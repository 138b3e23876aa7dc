"""`kill -9` before and after every write of every bundled workflow. The forge must end as it does without."""

import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.crashes.stories import STORIES, Story
from benchmarks.crashes.sweep import Trial, crash_at, record
from benchmarks.report import Options, Row
from benchmarks.scripts import script_everything
from benchmarks.service import FORGES, served
from pipeline_worker.model import ForgeName

SIDE_BY_SIDE = 32
SETTINGS = {
    "PIPELINE_WORKER_WORKER__LEASE_SECONDS": "4",
    "PIPELINE_WORKER_WORKER__JOBS": "64",
    "PIPELINE_WORKER_WORKER__LONG_JOBS": "64",
    "PIPELINE_WORKER_CATCH_UP__ENABLED": "false",  # or it could hide an event that a crash had lost
}


async def sweep_story(forge: ForgeName, folder: Path, story: Story) -> Row:
    trials: list[Trial] = []
    async with served(forge, folder, **SETTINGS) as service:
        script_everything(service.model)
        clean = await record(service, story)
        for start in range(0, len(clean.points), SIDE_BY_SIDE):
            trials += await crash_at(service, clean, clean.points[start : start + SIDE_BY_SIDE])
    wrong, missed = [one for one in trials if one.difference], [one for one in trials if not one.reached]
    for trial in wrong:
        print(f"{story.__name__}, {forge}, {trial.point}:\n{trial.difference}", file=sys.stderr)
    figure = f"{len(wrong)} of {len(trials) - len(missed)} differ" + f"; {len(missed)} not reached" * bool(
        missed
    )
    return Row(f"Crashes in {story.__name__.replace('_', ' ')}, {forge}", figure, "none differs", not wrong)


async def measure(options: Options, stories: Sequence[Story] = STORIES) -> list[Row]:
    return [await sweep_story(forge, options.folder, story) for story in stories for forge in FORGES]

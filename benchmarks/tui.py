"""How soon the terminal UI shows something, in a real process on a pseudo-terminal of 80x24."""

import asyncio
import os
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path

import pexpect

from benchmarks.report import Options, Row
from pipeline_worker.engine.run import Output, Run
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import load_settings
from pipeline_worker.standing import Title
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.sqlite import sqlite_storage
from workers.catalogue import bundled
from workers.local.forges import folder_repo
from workers.local.history import DATABASE, home_of, note_place
from workers.local.place import Place
from workers.local.values import Started

RUNS = 10_000
TRIES = 3
STAGES = {
    "Terminal UI, start to first frame": ("", "Setup guide"),
    "Terminal UI, then to the repository's facts": ("", "Agent"),
    f"Terminal UI, Sessions with {RUNS:,} runs": ("2", f"Change {RUNS - 1}"),
    "Terminal UI, filtering those for the oldest": ("/000000000000", "Change 0"),
}


async def store_runs(settings: Settings, folder: Path, count: int) -> None:
    """Ended runs of that folder, titled `Change 0` and so on."""
    (home := home_of(settings, "")).mkdir(parents=True)
    repo, workflow, now = folder_repo(folder), bundled().workflows["ship"], time.time()
    async with sqlite_storage(home / DATABASE, time.time, settings.worker) as storage:
        await note_place(storage, await Place.at(folder), repo)
        for number in range(count):
            id, at = f"{number:012d}", now - count + number
            inputs = (
                Subject(repo, "main", repo.id, work=id),
                Started(str(folder), "main", id),
                Title(f"Change {number}"),
            )
            run = Run.start(id, workflow, map(Output.of, inputs), at)
            run.stop("You stopped it.", at)
            await storage.runs.archive(run)


def _seconds(folder: Path, environment: dict[str, str]) -> list[float]:
    program, marks = str(Path(sys.executable).with_name("pipeline-worker")), [time.perf_counter()]
    with pexpect.spawn(program, cwd=folder, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.delaybeforesend = None
        for keys, awaited in STAGES.values():
            terminal.send(keys)
            terminal.expect_exact(awaited)
            marks.append(time.perf_counter())
    return [later - earlier for earlier, later in pairwise(marks)]


async def measure(options: Options) -> list[Row]:
    data = str(options.folder / "data")
    environment = {"PATH": os.defpath, "HOME": str(options.folder), "PIPELINE_WORKER_DATA_DIR": data}
    environment |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    await store_runs(load_settings(environment=environment, saved=b""), options.folder, RUNS)
    tries = [await asyncio.to_thread(_seconds, options.folder, environment) for _ in range(TRIES)]
    medians = map(statistics.median, zip(*tries, strict=True))
    return [Row(work, f"{seconds:.2f} s") for work, seconds in zip(STAGES, medians, strict=True)]

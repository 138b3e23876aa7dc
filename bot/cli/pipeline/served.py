"""The service's pipelines, which a terminal can read. Only its own workers move them on."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from bot.cli.printing import printable
from bot.cli.stored import has_service, read_store
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import Problem
from pipeline_worker.settings.load import load_settings
from pipeline_worker.stages import WORKFLOW
from pipeline_worker.store.lane import subject_of
from pipeline_worker.store.runs import RunQuery
from pipeline_worker.store.storage import Storage

T = TypeVar("T")
MAX_LISTED = 100


def read_served(env_file: Path | None, read: Callable[[Storage], Awaitable[T]]) -> T | None:
    """None with no service. One that is down is reported, and keeps nobody from their own pipelines."""
    try:
        return read_store(env_file, read) if has_service(load_settings(env_file)) else None
    except Problem as problem:
        print(f"The service's pipelines are left out. {printable(str(problem))}", file=sys.stderr)
        return None


async def served_runs(storage: Storage, start: str = "") -> list[Run]:
    """The newest, or those of them whose id starts so. A whole id finds an older one too."""
    page = await storage.runs.list(RunQuery(workflows=[WORKFLOW], limit=MAX_LISTED))
    ids = [view.id for view in page.views if view.id.startswith(start)] or [start] * bool(start)
    return [run for id in ids if (run := await storage.runs.get(id)) and run.workflow.name == WORKFLOW]


async def served_run(storage: Storage, id: str) -> Run | None:
    runs = await served_runs(storage, id.strip().lower())
    return runs[0] if len(runs) == 1 else None


def place_of(run: Run) -> str:
    subject = subject_of(run)
    return subject.repo.path + f"#{subject.issue}" * bool(subject.issue)


def where_to_steer(run: Run) -> str:
    thread = f"with a comment on {place_of(run)}, or " * bool(subject_of(run).issue)
    return f"The service has this pipeline. Decide on it or steer it {thread}in the dashboard."

"""Which pipeline, and which kind of place, a command means."""

import re
from collections.abc import Sequence
from pathlib import Path

from bot.cli.local.documents import fail
from bot.cli.local.stored import read_history
from bot.cli.pipeline.served import read_served, served_run, where_to_steer
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.stages import WORKFLOW, pipeline_of
from workers.local.history import History

# With a digit, so that a word such as "decade" begins a reason.
LIKE_AN_ID = re.compile(r"(?=.*\d)[0-9a-f]{6,16}|[0-9a-f]{8,16}", re.IGNORECASE)


def split_id(words: Sequence[str], *, alone: bool) -> tuple[str, Sequence[str]]:
    """`alone` says that the reason is given elsewhere."""
    return (words[0], words[1:]) if words and (alone or LIKE_AN_ID.fullmatch(words[0])) else ("", words)


async def choose(history: History, id: str) -> Run:
    """Without an id, the one that is unfinished, or else the latest."""
    if id:
        if pipeline_of(run := await history.get(id)) is None:
            raise BadInput(f"The run {run.id} is no pipeline. `pipeline-worker pipeline list` shows them.")
        return run
    runs = await history.runs(workflow=WORKFLOW)
    unfinished = [run for run in runs if not run.ended]
    if len(unfinished) > 1:
        ids = ", ".join(run.id[:8] for run in unfinished)
        raise BadInput(f"{len(unfinished)} pipelines are unfinished here. Name one: {ids}.")
    if not runs:
        raise BadInput('No pipeline has been started here. Try: pipeline-worker pipeline start "what to do".')
    return (unfinished or runs)[0]


def chosen(id: str, json: bool, env_file: Path | None) -> Run:
    if id and (served := read_served(env_file, lambda storage: served_run(storage, id))):
        fail(BadInput(where_to_steer(served)), json=json)
    return read_history(lambda history, _: choose(history, id), env_file, json=json)

"""Starting, advancing and abandoning a pipeline from the command line."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from bot.cli.local.command import carry_out
from bot.cli.local.console import Console
from bot.cli.local.documents import fail
from bot.cli.pipeline.choosing import chosen
from bot.cli.pipeline.showing import overview
from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.mistakes import did_you_mean
from pipeline_worker.settings.load import load_settings
from pipeline_worker.stages import WORKFLOW, Kind, inputs_for, pipeline_of
from pipeline_worker.standing import open_offer
from workers.local.discovery import has_no_forge
from workers.local.local import Local, folder_of
from workers.local.outcome import Outcome

COMMANDS = ("start", "list", "show", "approve", "deny", "advance", "abandon")


def start_pipeline(
    words: Sequence[str], kind: Kind, base: str, no_forge: bool, json: bool, env_file: Path | None
) -> None:
    try:
        request = _request(words)
        in_place = no_forge or asyncio.run(has_no_forge(load_settings(env_file)))
        if base and in_place:
            raise BadInput("--base needs a forge. Without one, check that branch out first.")
    except Problem as problem:
        fail(problem, json=json)

    async def work(local: Local, console: Console) -> Outcome:
        inputs = inputs_for(request, kind, local.user.login)
        return await local.start(WORKFLOW, await local.work_subject(base), *inputs)

    carry_out(work, json=json, env_file=env_file, in_place=in_place)


def _request(words: Sequence[str]) -> str:
    if list(words) == ["-"]:
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()
    # A mistyped command must not start paid work.
    if words and len(words) <= 2 and " " not in words[0] and (meant := did_you_mean(words[0], COMMANDS)):
        raise BadInput(f"Did you mean `pipeline {meant}`? If that was a request, put it in fuller words.")
    if not "".join(words).strip():
        raise BadInput('Say what needs doing: pipeline-worker pipeline start "Add a status page".')
    return " ".join(words)


def advance_pipeline(id: str, json: bool, env_file: Path | None) -> None:
    run = chosen(id, json, env_file)

    async def work(local: Local, console: Console) -> Outcome:
        # Nothing runs between commands, so nothing has yet paused a pipeline whose gate has expired.
        expired = (offer := open_offer(run)) and 0 < offer.until <= local.services.now()
        return await local.resume(run.id, step=run.step if expired else "")

    folder, in_place = folder_of(run)
    carry_out(work, json=json, env_file=env_file, folder=folder, in_place=in_place)


def abandon_pipeline(id: str, json: bool, env_file: Path | None) -> None:
    run = chosen(id, json, env_file)

    async def work(local: Local, console: Console) -> None:
        if view := pipeline_of((await local.stop(run.id)).run):
            console.say(overview(view))
            console.report({"run": run.id, "state": "stopped", "pipeline": to_builtins(view)})

    folder, in_place = folder_of(run)
    carry_out(work, json=json, env_file=env_file, folder=folder, in_place=in_place)

"""Pipelines on a terminal."""

import sys
from pathlib import Path

from msgspec import to_builtins

from bot.cli.local import words
from bot.cli.local.documents import fail, in_full, print_json
from bot.cli.local.stored import read_history
from bot.cli.pipeline.choosing import choose
from bot.cli.pipeline.served import place_of, read_served, served_run, served_runs, where_to_steer
from bot.cli.printing import printable, utc
from pipeline_worker.errors import BadInput
from pipeline_worker.stages import STAGES, WORKFLOW, PipelineView, StageView, pipeline_of
from pipeline_worker.store.storage import Storage
from workers.local.history import History
from workers.local.outcome import Outcome
from workers.local.place import Place

_Found = tuple[Outcome, PipelineView, StageView, bytes]


def print_list(json: bool, env_file: Path | None) -> None:
    runs = read_history(lambda history, _: history.runs(workflow=WORKFLOW), env_file, json=json)
    served = read_served(env_file, served_runs) or []
    places = {run.id: place_of(run) for run in served}
    views = sorted(filter(None, map(pipeline_of, [*runs, *served])), key=lambda view: -view.started)
    if json:
        print_json({"pipelines": [to_builtins(one) | {"service": places.get(one.id)} for one in views]})
        return
    for view in views:
        where = f"{view.status:<9}  {view.stage or '':<9}"
        title = view.title + (f" (the service's, on {places[view.id]})" if view.id in places else "")
        print(f"{view.id[:8]}  {utc(view.started)}  {where}  {words.one_line(title)}")
    if not views:
        print("Nothing is being carried through yet.")


def print_one(id: str, stage: str, only_patch: bool, json: bool, env_file: Path | None) -> None:
    async def from_history(history: History, _: Place) -> _Found:
        run = await choose(history, id)
        return await _found(await history.outcome(run), (await history.store_of(run))[1], stage)

    async def from_service(storage: Storage) -> _Found | None:
        run = await served_run(storage, id)
        return await _found(await Outcome.of(storage, run, driven=True), storage, stage) if run else None

    stage = stage.strip().lower()
    if stage and stage not in STAGES:
        fail(BadInput(f"There is no stage {stage!r}. Choose from {', '.join(STAGES)}."), json=json)
    served = read_served(env_file, from_service) if id else None
    outcome, view, shown, patch = served or read_history(from_history, env_file, json=json)
    text = patch.decode(errors="replace")
    if json:
        print_json(in_full(outcome) | {"shown": {"stage": shown.name, "output": shown.output, "patch": text}})
    elif only_patch:
        sys.stdout.buffer.write(printable(text).encode() if sys.stdout.isatty() else patch)
    else:
        print(overview(view))
        if shown.output:
            print(f"\n── {shown.name} ──", words.for_terminal(shown.output), sep="\n")
            print(f"\n{printable(text)}" * bool(text), end="")
        rest = [where_to_steer(outcome.run)] * (not outcome.run.ended) if served else _way_on(outcome, shown)
        if closing := list(filter(None, [words.account(outcome), *rest])):
            print("", *closing, sep="\n")


async def _found(outcome: Outcome, storage: Storage, name: str) -> _Found:
    view = pipeline_of(outcome.run)
    assert view is not None
    wanted = (one for one in reversed(view.stages) if (one.name == name if name else one.output))
    shown = next(wanted, view.stages[0])
    return outcome, view, shown, await storage.records.blob(shown.patch) if shown.patch else b""


def _way_on(outcome: Outcome, shown: StageView) -> list[str]:
    """A gate's digest is given only with what it stands for."""
    if outcome.gate is None or (shown.output and shown.output in outcome.gate.text):
        return words.how_to_go_on(outcome)
    return [f"To see what waits: pipeline-worker pipeline advance {outcome.run.id}"]


def overview(view: PipelineView) -> str:
    lines = [words.one_line(view.title), f"Pipeline {view.id}, a {view.kind}: {view.status}", ""]
    for stage in view.stages:
        back = f", attempt {stage.attempt}; sent back: {words.one_line(stage.reason)}" * (stage.attempt > 1)
        lines.append(f"  {stage.name:<10} {stage.words}{back}")
    return "\n".join(lines)

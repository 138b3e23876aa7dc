"""Pipelines on a terminal."""

import sys
from pathlib import Path

from msgspec import to_builtins

from bot.cli.local import words
from bot.cli.local.documents import in_full, print_json
from bot.cli.local.stored import read_history
from bot.cli.pipeline.choosing import choose
from bot.cli.stored import printable, utc
from pipeline_worker.errors import BadInput
from pipeline_worker.stages import STAGES, WORKFLOW, PipelineView, StageView, pipeline_of
from workers.local.history import History
from workers.local.outcome import Outcome
from workers.local.place import Place


def print_list(json: bool, env_file: Path | None) -> None:
    runs = read_history(lambda history, _: history.runs(workflow=WORKFLOW), env_file, json=json)
    views = list(filter(None, map(pipeline_of, runs)))
    if json:
        print_json({"pipelines": to_builtins(views)})
        return
    for view in views:
        where = f"{view.status:<9}  {view.stage or '':<9}"
        print(f"{view.id[:8]}  {utc(view.started)}  {where}  {words.one_line(view.title)}")
    if not views:
        print("Nothing is being carried through yet.")


def print_one(id: str, stage: str, only_patch: bool, json: bool, env_file: Path | None) -> None:
    async def read(history: History, _: Place) -> tuple[Outcome, PipelineView, StageView, bytes]:
        run = await choose(history, id)
        view = pipeline_of(run)
        assert view is not None
        shown, (_home, storage) = _stage(view, stage.strip().lower()), await history.store_of(run)
        patch = await storage.records.blob(shown.patch) if shown.patch else b""
        return await history.outcome(run), view, shown, patch

    outcome, view, shown, patch = read_history(read, env_file, json=json)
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
        # A gate's digest is given only with what it stands for.
        gate = outcome.gate
        seen = gate is None or (bool(shown.output) and shown.output in gate.text)
        rest = (
            words.how_to_go_on(outcome)
            if seen
            else [f"To see what waits: pipeline-worker pipeline advance {view.id}"]
        )
        if closing := list(filter(None, [words.account(outcome), *rest])):
            print("", *closing, sep="\n")


def _stage(view: PipelineView, name: str) -> StageView:
    if not name:
        return next((stage for stage in reversed(view.stages) if stage.output), view.stages[0])
    if name not in STAGES:
        raise BadInput(f"There is no stage {name!r}. Choose from {', '.join(STAGES)}.")
    return next(stage for stage in view.stages if stage.name == name)


def overview(view: PipelineView) -> str:
    lines = [words.one_line(view.title), f"Pipeline {view.id}, a {view.kind}: {view.status}", ""]
    for stage in view.stages:
        back = f", attempt {stage.attempt}; sent back: {words.one_line(stage.reason)}" * (stage.attempt > 1)
        lines.append(f"  {stage.name:<10} {stage.words}{back}")
    return "\n".join(lines)

"""`workflow list` and `workflow history`."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from bot.cli.local.documents import print_json, summary
from bot.cli.local.stored import read_history
from bot.cli.local.words import STATES, duration, one_line
from bot.cli.printing import printable
from bot.cli.workflow.files import files_in_folder
from pipeline_worker.engine.run import Record
from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.store.records import Records
from pipeline_worker.store.runs import RunView
from pipeline_worker.text.wording import counted, cut_middle
from workers.catalogue import bundled as catalogue
from workers.custom.library import name_of, parse
from workers.custom.outputs import endings, text_of
from workers.custom.values import Invocation
from workers.local.history import History
from workers.local.place import Place

OUTPUT_SHOWN = 600
NO_RUNS = "No workflow has run here. Start one with `pipeline-worker workflow run --file FILE`."

Entry = dict[str, Any]


def list_workflows(env_file: Path | None, *, with_counts: bool, bundled: bool, json: bool) -> None:
    entries = read_history(_those_that_ran, env_file, json=json)
    for entry in (*_in_folder(), *(_bundled() if bundled else ())):
        entries[entry["name"]] = entries.get(entry["name"], _entry(entry["name"])) | entry
    if json:
        print_json(list(entries.values()))
        return
    width = max(map(len, entries), default=0)
    for name, entry in entries.items():
        states = ", ".join(f"{count} {state}" for state, count in entry["states"].items())
        counts = counted(entry["runs"], "run") + f" ({states})" * bool(states)
        facts = map(one_line, (counts * with_counts, entry["file"], entry["description"]))
        print("  ".join([one_line(name).ljust(width), *filter(None, facts)]).rstrip())
    if not entries:
        print(NO_RUNS)


def _entry(name: str, file: str = "") -> Entry:
    return {"name": name, "file": file, "description": "", "runs": 0, "states": Counter()}


async def _those_that_ran(history: History, place: Place) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for view, path in await _views(history):
        entry = entries.setdefault(view.workflow, _entry(view.workflow, path))
        entry["runs"] += 1
        entry["states"][view.state if view.ended else "unfinished"] += 1
    return dict(sorted(entries.items()))


async def _views(history: History) -> list[tuple[RunView, str]]:
    """The runs of files, each with its file. One run is read for all that are alike."""
    paths: dict[tuple[str, ...], str] = {}
    found = []
    for view in await history.views():
        if (key := (view.subject.repo.key, view.workflow, view.title)) not in paths:
            invocation = (await history.get(view.id)).latest(Invocation)
            paths[key] = invocation.path if invocation else ""
        if paths[key]:
            found.append((view, paths[key]))
    return found


def _in_folder() -> list[Entry]:
    entries = []
    for file in files_in_folder():
        try:
            own = parse(file).file
            name, description = own.name or name_of(file.path), own.description
        except BadInput as mistake:
            name, description = name_of(file.path), f"Not valid: {mistake}"
        entries.append({"name": name, "file": file.path, "description": description})
    return entries


def _bundled() -> list[Entry]:
    """Each file's first line says what it does."""
    ours, replaced = catalogue(), {name_of(file.path) for file in files_in_folder()}
    return [
        {"name": name, "file": "(bundled)", "description": text.decode().partition("\n")[0].lstrip("# ")}
        for name, text in sorted(ours.texts.items())
        if ours.is_replaceable(name) and name not in replaced
    ]


def show_history(env_file: Path | None, name: str, limit: int, *, verbose: bool, json: bool) -> None:
    async def read(history: History, place: Place) -> list[Entry]:
        views = [view for view, _ in await _views(history)]
        wanted = [view for view in views if name.strip().casefold() in ("", view.workflow.casefold())]
        return [await _run(history, view.id, verbose=verbose) for view in wanted[:limit]]

    runs = read_history(read, env_file, json=json)
    if json:
        print_json(runs)
    elif not runs:
        print(
            one_line(f"“{name}” has not run here. `workflow list` names those that have.")
            if name
            else NO_RUNS
        )
    for run in () if json else runs:
        began = run["started"][:19].replace("T", " ")
        state, took = STATES[run["state"]], duration(run["seconds"])
        print(f"{run['run']}  {began} UTC  {state:<11}  {took:>9}  {one_line(run['workflow'])}")
        if verbose:
            _print_details(run)


async def _run(history: History, id: str, *, verbose: bool) -> Entry:
    run = await history.get(id)
    seconds = round(run.history[-1].at - run.history[0].at, 3)
    entry = summary(await history.outcome(run)) | {"file": run.all(Invocation)[0].path, "seconds": seconds}
    if verbose:
        records = (await history.store_of(run))[1].records
        entry["steps"] = [
            {"step": step.id, "outcome": one.outcome, "note": one.note, "output": await _output(records, one)}
            for step, one in reversed(list(endings(run)))
        ]
    return entry


async def _output(records: Records, record: Record) -> str:
    try:
        return await text_of(records, record)
    except NeedsPerson:  # long ones are not kept for as long as their run
        return "(no longer kept)"


def _print_details(run: Entry) -> None:
    for step in run["steps"]:
        print(f"  {step['step']}: {step['outcome']}. {one_line(step['note'])}".rstrip())
        if step["output"] not in ("", step["note"]):
            print(textwrap.indent(printable(cut_middle(step["output"], OUTPUT_SHOWN)), "    "))
    print(f"  {one_line(run['problem'])}\n" if run["problem"] else "")

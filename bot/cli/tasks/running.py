"""Reading a task file, carrying it through, and writing its report."""

import shlex
from json import dumps
from pathlib import Path

from msgspec.structs import replace

from bot.cli.local.command import carry_out
from bot.cli.local.console import Console
from bot.cli.local.documents import fail, print_json
from bot.cli.printing import printable
from pipeline_worker.errors import BadInput
from pipeline_worker.home import expanded
from pipeline_worker.yamlfile import MAX_BYTES
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.tasks.locally import WORKFLOW, carry_through, leave_on_branch
from workers.tasks.ordering import waves
from workers.tasks.report import Report, as_json, as_markdown, report_of
from workers.tasks.taskfile import read_task_file
from workers.tasks.values import TaskPlan


def run_tasks(
    file: Path,
    given: dict[str, str],
    base: str,
    report: tuple[Path, ...],
    *,
    resume: bool | None,
    check: bool,
    json: bool,
    env_file: Path | None,
) -> None:
    """`given` holds the flags that take the place of the file's own inputs."""
    inputs = {key: value for key, value in given.items() if value}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in inputs.items()]
    try:
        plan = _plan(file, inputs, report)
    except BadInput as problem:
        fail(problem, json=json)
    if check:
        _show_order(plan, json=json)
        return

    async def work(local: Local, console: Console) -> Outcome:
        console.resume_with = shlex.join(["pipeline-worker", "tasks", str(file), *flags, "--resume"])
        earlier = await local.history.runs(plan.parent_branch, WORKFLOW)
        outcome = await carry_through(local, plan, file, base=base, resume=resume, earlier=earlier)
        made = report_of(outcome.run, plan)
        if note := await leave_on_branch(local, outcome.run, plan.parent_branch, earlier):
            console.say(note)
            made = replace(made, notes=(*made.notes, note))
        if outcome.state == "parked":
            console.markdown(as_markdown(made))
        console.report(as_json(made))
        _write(made, report)
        return outcome

    carry_out(work, json=json, env_file=env_file, folder=Path(plan.repo_path))


def _plan(file: Path, given: dict[str, str], reports: tuple[Path, ...]) -> TaskPlan:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Give a task file.") from error
    plan = read_task_file(content, str(file), given)
    if not plan.repo_path:
        raise BadInput(f"{file}:1: `repo_path` is required; add it, or give --repo-path.")
    for path in reports:
        if path.is_dir() or not path.parent.is_dir():
            raise BadInput(f"Cannot write the report to {path}. Name a file in a folder that exists.")
    return replace(plan, repo_path=str(expanded(Path(plan.repo_path), "repo_path").resolve()))


def _show_order(plan: TaskPlan, *, json: bool) -> None:
    planned = waves(plan.tasks)
    if json:
        rows = [
            [{"title": one.title, "run": one.verify, "manual": one.manual} for one in wave]
            for wave in planned
        ]
        print_json({"waves": rows})
        return
    for number, wave in enumerate(planned, 1):
        for task in wave:
            how = f"runs `{task.verify}`" if task.verify else "checked by hand" if task.manual else "no check"
            print(printable(f"{number}. {task.title} ({how})"))


def _write(report: Report, paths: tuple[Path, ...]) -> None:
    for path in paths:
        text = dumps(as_json(report), indent=2) if path.suffix.lower() == ".json" else as_markdown(report)
        try:
            path.write_text(f"{text}\n", encoding="utf-8")
        except OSError as error:
            raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from error

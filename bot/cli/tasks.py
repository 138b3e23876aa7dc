"""`pipeline-worker tasks`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.local.options import Json
from bot.cli.options import EnvFile, Flag
from pipeline_worker.errors import BadInput
from pipeline_worker.home import expanded

if TYPE_CHECKING:
    from workers.tasks.report import Report
    from workers.tasks.values import TaskPlan

Given = Annotated[str, Parameter(show_default=False)]


def tasks(
    file: Path,
    /,
    *,
    repo_path: Given = "",
    parent_branch: Given = "",
    base: Given = "",
    report: Annotated[tuple[Path, ...], Parameter(negative=(), show_default=False)] = (),
    resume: Annotated[bool | None, Parameter(negative="--fresh")] = None,
    check: Flag = False,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Implement a task list, review and fix it, and open one draft pull request.

    Parameters
    ----------
    file
        The task file: YAML, JSON or Markdown.
    repo_path
        In place of the file's own.
    parent_branch
        In place of the file's own.
    base
        The branch to set out from and to open the change for. By default, the default branch.
    report
        Also write the report to this file: as JSON for a .json name, else as Markdown. May be repeated.
    resume
        An unfinished run of the same list goes on by itself. --resume also retries a blocked one, and
        --fresh starts over.
    check
        Only read the file, and print the order of its tasks.
    """
    from msgspec.structs import replace

    from bot.cli.local.command import carry_out
    from bot.cli.local.console import Console
    from bot.cli.local.documents import fail
    from workers.local.local import Local
    from workers.local.outcome import Outcome
    from workers.tasks.locally import WORKFLOW, carry_through, leave_on_branch
    from workers.tasks.report import as_json, as_markdown, report_of

    inputs = {
        key: value for key, value in (("repo_path", repo_path), ("parent_branch", parent_branch)) if value
    }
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


def _plan(file: Path, given: dict[str, str], reports: tuple[Path, ...]) -> "TaskPlan":
    from msgspec.structs import replace

    from pipeline_worker.yamlfile import MAX_BYTES
    from workers.tasks.taskfile import read_task_file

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


def _show_order(plan: "TaskPlan", *, json: bool) -> None:
    from bot.cli.local.documents import print_json
    from bot.cli.printing import printable
    from workers.tasks.ordering import waves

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


def _write(report: "Report", paths: tuple[Path, ...]) -> None:
    import json

    from workers.tasks.report import as_json, as_markdown

    for path in paths:
        text = (
            json.dumps(as_json(report), indent=2) if path.suffix.lower() == ".json" else as_markdown(report)
        )
        try:
            path.write_text(f"{text}\n", encoding="utf-8")
        except OSError as error:
            raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from error

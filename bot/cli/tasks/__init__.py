"""`pipeline-worker tasks`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bot.cli.local.options import Json
from bot.cli.options import EnvFile, Flag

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
    from bot.cli.tasks.running import run_tasks

    given = {"repo_path": repo_path, "parent_branch": parent_branch}
    run_tasks(file, given, base, report, resume=resume, check=check, json=json, env_file=env_file)

"""Whether `workflow run` works in the folder or on the forge, and there on what."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from bot.cli.local.console import Console
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import load_settings
from pipeline_worker.store.lane import Subject
from workers.catalogue import bundled
from workers.local.discovery import has_no_forge
from workers.local.local import Local

FOR_FOLDERS = {"", "agent", "shell", "gate", "comment", "checks", "guard"}


def why_forge(workflow: Workflow, env_file: Path | None) -> str:
    """An action of its own that needs the forge, if this clone has one."""
    wanted = [name for name in _actions(workflow) if name not in FOR_FOLDERS]
    if wanted:
        reviewing = set(_actions(bundled().workflows["review-loop"]))
        wanted = [name for name in wanted if name not in reviewing]
    return wanted[0] if wanted and not asyncio.run(has_no_forge(load_settings(env_file))) else ""


def _actions(workflow: Workflow) -> Iterator[str]:
    for step in workflow.steps:
        yield from _actions(step.each.workflow) if step.each else [step.uses]


async def subject_on_forge(local: Local, issue: int | None) -> Subject:
    """That issue, or else the current branch's open change, or else the branch."""
    if issue:
        return await local.issue_subject(issue)
    branch = local.place.branch
    if not branch or await local.forge.branch(branch) is None:
        raise BadInput(
            f"The forge has no branch {branch or 'for a detached HEAD'}. Push it, or switch branches."
        )
    if await local.forge.changes_from(branch):
        return await local.change_subject(branch)
    return await local.work_subject(branch)


async def say_where(local: Local, console: Console, subject: Subject) -> None:
    place = local.place
    about = f", for {local.forge.dialect.reference(subject.number)}" if subject.number else ""
    console.say(f"Working on a copy of {subject.branch} from the forge{about}. This folder stays as it is.")
    dirty, unpushed = await asyncio.gather(
        place.line("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"),
        place.line("rev-list", "-n1", "HEAD", "--not", f"--remotes={place.remote_name}", ok=(0, 128)),
    )
    if dirty or unpushed:
        console.say("It does not see the work that you have not pushed.", "bold yellow")

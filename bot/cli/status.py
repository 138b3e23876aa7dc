"""The `status` command."""

from typing import TYPE_CHECKING

from bot.cli.local.options import Branch, Json
from bot.cli.options import EnvFile
from pipeline_worker.errors import NeedsPerson

if TYPE_CHECKING:
    from workers.local.history import History
    from workers.local.outcome import Outcome


def status(*, branch: Branch = None, json: Json = False, env_file: EnvFile = None) -> None:
    """Show where a branch's latest run stands."""
    from bot.cli.local.console import Console
    from bot.cli.local.documents import in_full, print_json, summary
    from bot.cli.local.stored import read_history
    from bot.cli.local.words import one_line

    outcome = read_history(
        lambda history, place: latest(history, branch or place.branch), env_file, json=json
    )
    if json:
        print_json(in_full(outcome))
        return
    console, facts = Console(), summary(outcome)
    for name in (
        "command",
        "title",
        "repository",
        "branch",
        "change",
        "issue",
        "state",
        "started",
        "updated",
    ):
        if facts[name]:
            console.say(f"{name.title():<11} {one_line(str(facts[name]))}")
    console.conclude(outcome)


async def latest(history: "History", branch: str) -> "Outcome":
    """With no branch, as outside a repository, the latest of all."""
    run = await history.latest(branch)
    if run is None:
        where = f"for the branch {branch}" if branch else "here"
        raise NeedsPerson(f"No run is stored {where}. `pipeline-worker sessions` lists those that are.")
    return await history.foremost(run)

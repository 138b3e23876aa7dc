"""The `sessions` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from bot.cli.local.options import Json
from bot.cli.options import EnvFile
from bot.cli.printing import print_table

if TYPE_CHECKING:
    from workers.local.history import History
    from workers.local.outcome import Outcome
    from workers.local.place import Place

COLUMNS = ("RUN", "STARTED", "COMMAND", "STATE", "BRANCH", "TITLE")
TITLE_CHARS = 50


def sessions(
    run: Annotated[str, Parameter(show_default=False, help="Show this run's timeline.")] = "",
    *,
    branch: Annotated[str | None, Parameter(help="Show the timeline of this branch's latest run.")] = None,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many runs to list.")] = 50,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """List this repository's runs, or show one's timeline."""
    from bot.cli.local.documents import in_full, print_json, summary
    from bot.cli.local.stored import read_history
    from bot.cli.status import latest

    async def chosen(history: "History", place: "Place") -> "Outcome":
        return await (history.foremost(await history.get(run)) if run else latest(history, branch or ""))

    if run or branch:
        outcome = read_history(chosen, env_file, json=json)
        print_json(in_full(outcome)) if json else _print_timeline(outcome)
    else:
        outcomes = read_history(lambda history, _: history.sessions(last), env_file, json=json)
        print_json([summary(one) for one in outcomes]) if json else _print_list(outcomes)


def _print_list(outcomes: list["Outcome"]) -> None:
    import time

    from bot.cli.local.documents import summary
    from bot.cli.local.words import one_line

    if not outcomes:
        print("No runs here yet. `pipeline-worker run` starts one.")
        return
    rows = [list(COLUMNS)]
    for outcome in outcomes:
        facts = summary(outcome)
        started = time.strftime("%b %d %H:%M", time.localtime(outcome.runs[0].history[0].at))
        words = [one_line(facts[name]) for name in ("command", "state", "branch", "title")]
        title = words.pop()
        title = title if len(title) <= TITLE_CHARS else f"{title[: TITLE_CHARS - 1]}…"
        rows.append([outcome.run.id, started, *words, title])
    print_table(rows)


def _print_timeline(outcome: "Outcome") -> None:
    import time

    from bot.cli.local.console import Console
    from bot.cli.local.words import line_for
    from workers.local.progress import StepBegan, timeline

    console = Console()
    for run in outcome.runs:
        for event in timeline(run):
            if not isinstance(event, StepBegan):
                console.say(f"{time.strftime('%b %d %H:%M:%S', time.localtime(event.at))}  {line_for(event)}")
    console.conclude(outcome)

"""The `sessions` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from bot.cli.local.options import Json
from bot.cli.options import EnvFile

if TYPE_CHECKING:
    from workers.local.history import History
    from workers.local.outcome import Outcome
    from workers.local.place import Place

COLUMNS = ("RUN", "STARTED", "WORKFLOW", "STATE", "BRANCH", "TITLE")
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

    async def listed(history: "History", place: "Place") -> list["Outcome"]:
        return [await history.outcome(one) for one in await history.runs(limit=last)]

    async def family(history: "History", place: "Place") -> list["Outcome"]:
        chosen = await history.get(run) if run else (await latest(history, branch or "")).run
        return await history.family(chosen)

    outcomes = read_history(family if run or branch else listed, env_file, json=json)
    if not (run or branch):
        print_json([summary(one) for one in outcomes]) if json else _print_list(outcomes)
    elif json:
        print_json(in_full(outcomes[-1]) | {"earlier": [in_full(one) for one in outcomes[:-1]]})
    else:
        _print_timelines(outcomes)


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
        started = time.strftime("%b %d %H:%M", time.localtime(outcome.run.history[0].at))
        words = [one_line(facts[name]) for name in ("workflow", "state", "branch", "title")]
        title = words.pop()
        title = title if len(title) <= TITLE_CHARS else f"{title[: TITLE_CHARS - 1]}…"
        rows.append([outcome.run.id, started, *words, title])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _print_timelines(outcomes: list["Outcome"]) -> None:
    import time

    from bot.cli.local.console import Console
    from bot.cli.local.words import line_for
    from workers.local.progress import StepBegan, timeline

    console = Console()
    for outcome in outcomes:
        for event in timeline(outcome.run):
            if not isinstance(event, StepBegan):
                console.say(f"{time.strftime('%b %d %H:%M:%S', time.localtime(event.at))}  {line_for(event)}")
    console.conclude(outcomes[-1])

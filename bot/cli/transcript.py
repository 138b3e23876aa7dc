"""The `transcript` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.options import EnvFile
from bot.cli.printing import printable, utc
from bot.cli.stored import read_store
from pipeline_worker.errors import BadInput, NeedsPerson

if TYPE_CHECKING:
    from pipeline_worker.store.turns import TurnRecord


def transcript(
    run: Annotated[
        str, Parameter(help="A run's id, as `sessions`, `activity` and the worker's log show it.")
    ],
    *,
    env_file: EnvFile = None,
) -> None:
    """Print what a run's agents were told and did, and what each turn cost."""
    import asyncio

    from pipeline_worker.store.turns import KEPT_DAYS
    from workers.steps.report import cost

    turns = asyncio.run(_local_turns(run, env_file))
    if turns is None:
        try:
            turns = read_store(env_file, lambda storage: storage.turns.of(run.strip().lower()))
        except NeedsPerson as problem:
            raise type(problem)(f"No local run has the id {run!r}. As for the service's: {problem}") from None
    if not turns:
        raise NeedsPerson(
            f"No turn of an agent is stored for the run {run!r}. They are kept for {KEPT_DAYS} days, and "
            "`pipeline-worker activity` shows the ids of runs."
        )
    for number, (turn, text) in enumerate(turns, 1):
        facts = [f"{utc(turn.at)} UTC", f"{turn.seconds:.1f} s", cost(turn.usage)]
        lines = [
            f"=== Turn {number} of {len(turns)}: {turn.role}, by {turn.agent}",
            "; ".join([*facts, f"session {turn.session}"] if turn.session else facts),
            turn.ending,
        ]
        print(printable("\n".join([*lines, "", text, ""])))


async def _local_turns(id: str, env_file: Path | None) -> "list[tuple[TurnRecord, str]] | None":
    """None if it is no run of the command line."""
    from pipeline_worker.settings.load import load_settings
    from workers.local.history import open_history

    async with open_history(load_settings(env_file), None) as history:
        try:
            run = await history.get(id)
        except BadInput:
            return None
        turns = (await history.store_of(run))[1].turns
        return [turn for one in await history.family(run) for turn in await turns.of(one.run.id)]

"""The `approve`, `deny`, `continue` and `stop` commands, which work on any run of the command line."""

from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.local.options import Json, RunId, Shown
from bot.cli.options import EnvFile
from pipeline_worker.errors import BadInput

if TYPE_CHECKING:
    from workers.local.history import History
    from workers.local.local import Local
    from workers.local.outcome import Outcome
    from workers.local.place import Place

UNFINISHED = ("interrupted", "parked", "waiting", "deciding", "running")


def approve(run: RunId = "", *, shown: Shown = "", json: Json = False, env_file: EnvFile = None) -> None:
    """Say yes at the gate where a run waits, and go on with it."""
    _decide(run, shown, None, json, env_file)


def deny(
    run: RunId = "",
    *,
    reason: Annotated[str, Parameter(help="What is wrong. It is the instruction for the next attempt.")],
    shown: Shown = "",
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Say no at the gate where a run waits, and go on with it."""
    _decide(run, shown, reason, json, env_file)


def continue_(run: RunId = "", *, json: Json = False, env_file: EnvFile = None) -> None:
    """Go on with a run that was interrupted, is paused or has failed."""
    states = (*UNFINISHED, "failed")
    _steer(run, states, "unfinished", lambda local, found: local.resume(found.run.id), json, env_file)


def stop(run: RunId = "", *, json: Json = False, env_file: EnvFile = None) -> None:
    """End an unfinished run, even one that another command is at work on."""

    async def act(local: "Local", found: "Outcome") -> None:
        await local.stop(found.run.id)

    _steer(run, UNFINISHED, "unfinished", act, json, env_file)


def _decide(run: str, shown: str, reason: str | None, json: bool, env_file: Path | None) -> None:
    from workers.local.outcome import Decision

    async def act(local: "Local", found: "Outcome") -> "Outcome":
        if found.gate is None:
            raise BadInput(f"The run {found.run.id} is not waiting for a decision: it is {found.state}.")
        offer = found.gate.offer
        if not offer.digest.startswith(shown.strip().lower()):
            raise BadInput(
                "That is no longer what waits for a decision. `pipeline-worker status` shows what is."
            )
        if reason is not None and not reason.strip():
            raise BadInput("Give --reason some words: they are the instruction for the next attempt.")
        verb = offer.verb if reason is None else "deny"
        return await local.decide(found.gate.run, Decision(verb, offer.digest, reason or ""))

    _steer(run, ["deciding"], "waiting for a decision", act, json, env_file)


def _steer(
    id: str,
    states: Collection[str],
    fitting: str,
    act: Callable[["Local", "Outcome"], Awaitable["Outcome | None"]],
    json: bool,
    env_file: Path | None,
) -> None:
    from bot.cli.local.command import carry_out
    from bot.cli.local.console import Console
    from bot.cli.local.stored import read_history
    from workers.local.local import folder_of

    async def find(history: "History", place: "Place") -> "Outcome":
        if id:
            named = await history.outcome(await history.get(id))
            return named if named.state == "deciding" else await history.foremost(named.run)
        for run in await history.runs():
            if (outcome := await history.foremost(run)).state in states:
                return outcome
        raise BadInput(f"No run here is {fitting}. `pipeline-worker sessions` lists them.")

    async def work(local: "Local", console: Console) -> "Outcome | None":
        if (outcome := await act(local, found)) is None:
            console.say(f"Stopped run {found.run.id}.")
            console.report({"run": found.run.id, "state": "stopped"})
        return outcome

    found = read_history(find, env_file, json=json)
    folder, in_place = folder_of(found.run)
    carry_out(work, json=json, env_file=env_file, folder=folder, in_place=in_place)

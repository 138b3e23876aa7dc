"""What `run`, `resume`, `review` and `fix` have in common at the terminal."""

import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn

from bot.cli.local.command import Work, carry_out
from bot.cli.local.console import Console
from pipeline_worker.settings.imported import import_hint
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.ship.commands import Say
from workers.ship.results import closing_lines, shipping_facts


def carry_out_with_hint(work: Work, *, json: bool, env_file: Path | None) -> NoReturn:
    if hint := import_hint():
        Console(plain=True, on_stderr=True).say(hint)
    carry_out(work, json=json, env_file=env_file)


def carry_out_shipping(
    command: Callable[[Local, Say], Awaitable[Outcome | None]], *, json: bool, env_file: Path | None
) -> NoReturn:
    async def work(local: Local, console: Console) -> Outcome | None:
        console.resume_with = "pipeline-worker resume"
        outcome = await command(local, console.say)
        if outcome is None:
            console.report({"result": "nothing"})
            return None
        facts = shipping_facts(local.settings, outcome.run)
        console.report(facts)
        if facts["branch"]:
            console.resume_with += f" --branch {shlex.quote(facts['branch'])}"
        for line in closing_lines(local.settings, outcome.run):
            console.say(line)
        return outcome

    carry_out_with_hint(work, json=json, env_file=env_file)

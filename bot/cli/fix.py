from typing import Annotated

from cyclopts import Parameter

from bot.cli.local.options import Branch, Json
from bot.cli.options import EnvFile

IncludeOwn = Annotated[bool, Parameter(negative="", help="Act on the findings that `review` posted too.")]


def fix(
    *, branch: Branch = None, include_own: IncludeOwn = False, json: Json = False, env_file: EnvFile = None
) -> None:
    from bot.cli.local.console import Console
    from bot.cli.local.shipping import carry_out_with_hint
    from workers.local.local import Local
    from workers.local.outcome import Outcome
    from workers.ship import commands
    from workers.ship.results import fix_facts

    async def work(local: Local, console: Console) -> Outcome:
        outcome = await commands.fix(local, branch=branch or "", include_own=include_own)
        console.report(facts := fix_facts(outcome.run))
        if facts["commit"] and branch in (None, local.place.branch):
            console.say("`git pull` brings the commit to your tree.")
        return outcome

    carry_out_with_hint(work, json=json, env_file=env_file)

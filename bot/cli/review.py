from bot.cli.local.options import Branch, Json
from bot.cli.options import EnvFile


def review(*, branch: Branch = None, json: Json = False, env_file: EnvFile = None) -> None:
    from bot.cli.local.console import Console
    from bot.cli.local.shipping import carry_out_with_hint
    from workers.local.local import Local
    from workers.local.outcome import Outcome
    from workers.ship import commands
    from workers.ship.picking import Menu, Picked
    from workers.ship.results import review_facts

    async def work(local: Local, console: Console) -> Outcome:
        async def pick(menu: Menu) -> Picked:
            from bot.cli.tui.picker import Picker

            with console.paused():
                return await Picker(menu).run_async() or Picked(cancelled=True)

        choosing = console.interactive and not json
        outcome = await commands.review(local, branch=branch or "", pick=pick if choosing else None)
        console.report(review_facts(outcome.run))
        return outcome

    carry_out_with_hint(work, json=json, env_file=env_file)

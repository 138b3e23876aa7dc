from functools import partial
from typing import Annotated

from cyclopts import Parameter

from bot.cli.local.options import Json
from bot.cli.options import EnvFile

Target = Annotated[
    str,
    Parameter(show_default=False, help="The branch to merge into. By default, the remote's default branch."),
]
AllowSecrets = Annotated[bool, Parameter(negative="", help="Publish even what looks like a secret.")]


def run(
    *,
    ticket: Annotated[
        str, Parameter(show_default=False, help="Fills `{ticket}` in the branch pattern.")
    ] = "",
    target: Target = "",
    branch: Annotated[
        str, Parameter(show_default=False, help="Add to this branch, or give a new one this name.")
    ] = "",
    allow_secrets: AllowSecrets = False,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    from bot.cli.local.shipping import carry_out_shipping
    from workers.ship import commands

    command = partial(commands.run, ticket=ticket, target=target, branch=branch, allow_secrets=allow_secrets)
    carry_out_shipping(command, json=json, env_file=env_file)

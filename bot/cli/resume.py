from functools import partial

from bot.cli.local.options import Branch, Json
from bot.cli.options import EnvFile
from bot.cli.run import AllowSecrets, Target


def resume(
    *,
    branch: Branch = None,
    target: Target = "",
    allow_secrets: AllowSecrets = False,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    from bot.cli.local.shipping import carry_out_shipping
    from workers.ship import commands

    command = partial(commands.resume, branch=branch or "", target=target, allow_secrets=allow_secrets)
    carry_out_shipping(command, json=json, env_file=env_file)

"""The `serve` command."""

from typing import Annotated

from cyclopts import Parameter

from bot.cli.options import DEFAULT_HOST, DEFAULT_PORT, EnvFile, Host, Port

Repositories = Annotated[
    str, Parameter(help="With --poll: each as owner/name, in place of `poll.repositories`.")
]
Poll = Annotated[
    bool, Parameter(negative="", help="Poll the forge for events, so that no public address is needed.")
]


def serve(
    *repositories: Repositories,
    poll: Poll = False,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    env_file: EnvFile = None,
) -> None:
    """Run the receiver, a worker and, with no Redis URL, a persistent embedded Redis."""
    import asyncio
    import os

    from bot.cli.signals import until_stopped
    from bot.serving import serve_all
    from bot.setup.keeper import Keeper
    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings
    from workers.polling.settings import usual_credentials, with_polling

    usual = asyncio.run(usual_credentials(load_settings(env_file), poll))
    keeper = Keeper(
        lambda saved: with_polling(load_settings(env_file, saved=saved), poll, repositories, usual),
        os.environ,
    )
    configure_logging()
    asyncio.run(until_stopped(serve_all(keeper, host, port)))

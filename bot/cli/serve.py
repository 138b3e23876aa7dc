"""The `serve` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.options import DEFAULT_HOST, DEFAULT_PORT, EnvFile, Host, Port
from pipeline_worker.errors import BadInput

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings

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

    keeper = Keeper(
        lambda saved: _with_polling(load_settings(env_file, saved=saved), poll, repositories), os.environ
    )
    configure_logging()
    asyncio.run(until_stopped(serve_all(keeper, host, port)))


def _with_polling(settings: "Settings", poll: bool, repositories: tuple[str, ...]) -> "Settings":
    enabled = poll or settings.poll.enabled
    if repositories and not enabled:
        raise BadInput(f"`{repositories[0]}` would be a repository to poll. Add --poll, or leave it out.")
    chosen = [name for written in repositories for name in written.split(",") if name]
    update = {"enabled": enabled, "repositories": chosen or settings.poll.repositories}
    return settings.model_copy(update={"poll": settings.poll.model_copy(update=update)})

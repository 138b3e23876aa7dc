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

    from bot.cli.signals import until_stopped
    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings

    settings = _with_polling(load_settings(env_file), poll, repositories)
    configure_logging()
    asyncio.run(until_stopped(_serve(settings, host, port)))


def _with_polling(settings: "Settings", poll: bool, repositories: tuple[str, ...]) -> "Settings":
    enabled = poll or settings.poll.enabled
    if repositories and not enabled:
        raise BadInput(f"`{repositories[0]}` would be a repository to poll. Add --poll, or leave it out.")
    chosen = [name for written in repositories for name in written.split(",") if name]
    update = {"enabled": enabled, "repositories": chosen or settings.poll.repositories}
    return settings.model_copy(update={"poll": settings.poll.model_copy(update=update)})


async def _serve(settings: "Settings", host: str, port: int) -> None:
    from bot.service import open_service, receiver_needs, work, worker_needs
    from bot.web.webhooks import hooks
    from pipeline_worker.sandbox import Sandbox

    sandbox = await (Sandbox.for_user if settings.poll.as_user else Sandbox.create)(settings)
    async with open_service(settings, sandbox, host, port) as service:
        needs = [*await worker_needs(service.services), *receiver_needs(service.services)]
        public = settings.public_url.rstrip("/") or service.url
        addresses = ", ".join(public + hook.path for hook in hooks(settings))
        lines = [
            f"pipeline-worker is listening on {service.url}",
            service.poller.describe() if service.poller else f"Webhooks: {addresses}",
            f"Data: {settings.data_dir}{'' if settings.redis_url else ', with an embedded Redis'}",
            sandbox.describe(),
            *["Shadow mode: nothing is written to a forge. `pipeline-worker activity` shows what would be."]
            * settings.shadow,
        ]
        print("\n".join(lines), flush=True)
        await work(
            service.services, service.redis_url, lambda problems: _announce(problems + needs), service.poller
        )


def _announce(needs: list[str]) -> None:
    listed = "".join(f"\n  - {need}" for need in needs)
    print(f"\nStill to be configured:{listed}" if needs else "Ready.", flush=True)

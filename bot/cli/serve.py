"""The `serve` command."""

from typing import TYPE_CHECKING

from bot.cli.options import DEFAULT_HOST, DEFAULT_PORT, EnvFile, Host, Port

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings


def serve(*, host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT, env_file: EnvFile = None) -> None:
    """Run the receiver, a worker and, with no Redis URL, a persistent embedded Redis."""
    import asyncio

    from bot.cli.signals import until_stopped
    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings

    settings = load_settings(env_file)
    configure_logging()
    asyncio.run(until_stopped(_serve(settings, host, port)))


async def _serve(settings: "Settings", host: str, port: int) -> None:
    from bot.service import open_service, receiver_needs, work, worker_needs
    from bot.web.webhooks import hooks
    from pipeline_worker.sandbox import Sandbox

    sandbox = await Sandbox.create(settings)
    async with open_service(settings, sandbox, host, port) as service:
        needs = [*await worker_needs(service.services), *receiver_needs(service.services)]
        public = settings.public_url.rstrip("/") or service.url
        lines = [
            f"pipeline-worker is listening on {service.url}",
            f"Webhooks: {', '.join(public + hook.path for hook in hooks(settings))}",
            f"Data: {settings.data_dir}{'' if settings.redis_url else ', with an embedded Redis'}",
            sandbox.describe(),
            *["Shadow mode: nothing is written to a forge. `pipeline-worker activity` shows what would be."]
            * settings.shadow,
        ]
        print("\n".join(lines), flush=True)
        await work(service.services, service.redis_url, lambda problems: _announce(problems + needs))


def _announce(needs: list[str]) -> None:
    listed = "".join(f"\n  - {need}" for need in needs)
    print(f"\nStill to be configured:{listed}" if needs else "Ready.", flush=True)

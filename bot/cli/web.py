"""The `web` command."""

from typing import TYPE_CHECKING

from bot.cli.options import DEFAULT_HOST, DEFAULT_PORT, EnvFile, Host, Port
from pipeline_worker.errors import BadInput

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings


def web(*, host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT, env_file: EnvFile = None) -> None:
    """Run only the webhook receiver, the dashboard and the API."""
    import structlog
    import uvloop

    from bot.cli.signals import until_stopped
    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings

    settings = load_settings(env_file, bare_redis_url=True)
    if not settings.redis_url:
        raise BadInput(
            "`web` needs the Redis that the workers use. Set PIPELINE_WORKER_REDIS_URL, "
            "or run `pipeline-worker serve`, which brings its own."
        )
    configure_logging()
    uvloop.run(until_stopped(_receive(settings, settings.redis_url.get_secret_value(), host, port)))
    structlog.get_logger().info("stopped")


async def _receive(settings: "Settings", redis_url: str, host: str, port: int) -> None:
    import asyncio

    import structlog

    from bot.web.server import listening
    from bot.web.webhooks import hooks

    log = structlog.get_logger()
    async with listening(settings, redis_url, host, port) as url:
        accepting = [hook.path for hook in hooks(settings) if hook.configured]
        log.info("listening", url=url, accepting=accepting)
        if not accepting:
            variables = " or ".join(hook.secret_variable for hook in hooks(settings))
            log.warning("every webhook will be refused", remedy=f"Set {variables}.")
        await asyncio.Event().wait()

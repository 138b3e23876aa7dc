"""The `worker` command."""

from typing import TYPE_CHECKING

from bot.cli.options import EnvFile
from pipeline_worker.errors import BadInput

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings


def worker(*, env_file: EnvFile = None) -> None:
    """Run only a worker."""
    import asyncio

    from bot.cli.signals import until_stopped
    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings

    settings = load_settings(env_file, bare_redis_url=True)
    if not settings.redis_url:
        raise BadInput(
            "`worker` needs the Redis that the receiver uses. Set PIPELINE_WORKER_REDIS_URL, "
            "or run `pipeline-worker serve`, which brings its own."
        )
    configure_logging()
    asyncio.run(until_stopped(_work(settings, settings.redis_url.get_secret_value())))


async def _work(settings: "Settings", redis_url: str) -> None:
    import structlog

    from bot.service import work, worker_needs
    from pipeline_worker.sandbox import Sandbox
    from workers.services import open_services

    log, sandbox = structlog.get_logger(), await Sandbox.create(settings)
    async with open_services(settings, redis_url, sandbox) as services:
        needs = await worker_needs(services)

        def announce(problems: list[str]) -> None:
            for need in problems + needs:
                log.warning("still to be configured", remedy=need)
            log.info("working", sandbox=sandbox.describe(), shadow=settings.shadow)

        await work(services, redis_url, announce)

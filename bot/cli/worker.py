"""The `worker` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.options import DEFAULT_HOST, EnvFile, Host
from pipeline_worker.errors import BadInput

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings


ProbePort = Annotated[int | None, Parameter(help="Answer /healthz and /readyz on this port of --host.")]


def worker(*, env_file: EnvFile = None, probe_port: ProbePort = None, host: Host = DEFAULT_HOST) -> None:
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
    asyncio.run(until_stopped(_work(settings, settings.redis_url.get_secret_value(), host, probe_port)))


async def _work(settings: "Settings", redis_url: str, host: str, probe_port: int | None) -> None:
    from contextlib import nullcontext

    import structlog
    from aiohttp import web

    from bot.service import work, worker_needs
    from bot.web.probes import add_probes
    from bot.web.server import serving
    from pipeline_worker.sandbox import Sandbox
    from workers.services import open_services

    log, sandbox = structlog.get_logger(), await Sandbox.create(settings)
    async with open_services(settings, redis_url, sandbox) as services:
        needs = await worker_needs(services)

        def announce(problems: list[str]) -> None:
            for need in problems + needs:
                log.warning("still to be configured", remedy=need)
            log.info("working", sandbox=sandbox.describe(), shadow=settings.shadow)

        # On the jobs' own event loop, so that a worker which is stuck does not answer.
        probes = add_probes(web.Application(), services.redis)
        async with nullcontext() if probe_port is None else serving(probes, host, probe_port):
            await work(services, redis_url, announce)

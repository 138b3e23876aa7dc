"""Starts the parts of the service together, and says what they still need."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from bot.web.server import listening
from bot.web.webhooks import hooks
from pipeline_worker.agents.roster import ROLES
from pipeline_worker.errors import BadInput
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.store.connection import redis_problem
from pipeline_worker.store.embedded import embedded_redis
from workers.polling.poller import Poller
from workers.queue.worker import run_worker
from workers.services import Services, open_services
from workers.upkeep.catch_up.rounds import keep_caught_up
from workers.upkeep.chores import keep_enrolled

BEGINNING_SECONDS = 2
CREDENTIALS = {
    "github": "PIPELINE_WORKER_GITHUB__APP_ID and PIPELINE_WORKER_GITHUB__PRIVATE_KEY",
    "gitlab": "PIPELINE_WORKER_GITLAB__TOKEN",
}


@dataclass(frozen=True)
class Service:
    url: str
    redis_url: str
    services: Services


@asynccontextmanager
async def open_redis(settings: Settings) -> AsyncIterator[str]:
    """Gives the URL of the configured one, or else of an embedded one."""
    if settings.redis_url:
        yield settings.redis_url.get_secret_value()
    else:
        async with embedded_redis(settings.data_dir / "redis") as url:
            yield url


@asynccontextmanager
async def open_service(settings: Settings, sandbox: Sandbox, host: str, port: int) -> AsyncIterator[Service]:
    """Redis and the receiver, and what a worker needs. The caller runs the worker."""
    async with (
        open_redis(settings) as redis_url,
        open_services(settings, redis_url, sandbox) as services,
        listening(settings, redis_url, host, port) as url,
    ):
        yield Service(url, redis_url, services)


async def work(
    services: Services, redis_url: str, announce: Callable[[list[str]], None], poller: Poller | None = None
) -> None:
    """Work, and meanwhile try Redis and the forges. A fault stops nothing, since it may pass."""
    gc.freeze()  # or each full collection walks every imported library, and delays a job
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(run_worker(services))
        redis, forges = await asyncio.gather(redis_problem(redis_url), services.forges.problems())
        if poller:
            await poller.poll()  # before anyone is told that we are ready, since the first ignores history
            forges = forges or poller.problems
            tasks.create_task(poller.keep_polling())
        tasks.create_task(keep_enrolled(services))
        await _begin_catching_up(services, tasks)
        announce([redis, *forges] if redis else forges)


async def _begin_catching_up(services: Services, tasks: asyncio.TaskGroup) -> None:
    """A first start ignores history, so it is given a moment to note where that ends before we are ready."""
    begun = asyncio.Event()
    tasks.create_task(keep_caught_up(services, begun))
    with suppress(TimeoutError):
        async with asyncio.timeout(BEGINNING_SECONDS):
            await begun.wait()


async def worker_needs(services: Services) -> list[str]:
    """What is still to be configured. Raises `BadInput` for an agent program that has no sandbox."""
    mode = services.sandbox.mode
    needs = await asyncio.to_thread(services.agents.problems, mode)
    if mode == "no-execution" and any(services.agents.settings_for(role).name != "builtin" for role in ROLES):
        raise BadInput(" ".join([*needs, services.sandbox.describe()]))
    if not services.forges.configured:
        choices = ", or ".join(CREDENTIALS.values())
        needs.insert(0, f"No forge is configured. Set {choices}; docs/forges.md walks through both.")
    return needs


def receiver_needs(services: Services) -> list[str]:
    needs = []
    for hook in [] if services.settings.poll.enabled else hooks(services.settings):
        forge = hook.forge
        if forge in services.forges.configured and not hook.configured:
            needs.append(f"{hook.path} refuses everything. Set {hook.secret_variable}.")
        elif hook.configured and services.forges.configured and forge not in services.forges.configured:
            needs.append(f"{hook.path} takes events that cannot be acted on. Set {CREDENTIALS[forge]}.")
    return needs

"""Starts the parts of the service together, and says what they still need."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from bot.web.server import listening
from bot.web.webhooks import hooks
from pipeline_worker.agents.roster import ROLES
from pipeline_worker.errors import BadInput
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.store.connection import redis_problem
from pipeline_worker.store.embedded import embedded_redis
from workers.polling.poller import Poller, open_poller
from workers.queue.worker import run_worker
from workers.services import Services, open_services

CREDENTIALS = {
    "github": "PIPELINE_WORKER_GITHUB__APP_ID and PIPELINE_WORKER_GITHUB__PRIVATE_KEY",
    "gitlab": "PIPELINE_WORKER_GITLAB__TOKEN",
}


@dataclass(frozen=True)
class Service:
    url: str
    redis_url: str
    services: Services
    poller: Poller | None = None


@asynccontextmanager
async def open_service(settings: Settings, sandbox: Sandbox, host: str, port: int) -> AsyncIterator[Service]:
    """Redis and the receiver, and what a worker needs. The caller runs the worker."""
    async with AsyncExitStack() as stack:
        if settings.redis_url:
            redis_url = settings.redis_url.get_secret_value()
        else:
            redis_url = await stack.enter_async_context(embedded_redis(settings.data_dir / "redis"))
        services = await stack.enter_async_context(open_services(settings, redis_url, sandbox))
        poller = await stack.enter_async_context(open_poller(services)) if settings.poll.enabled else None
        url = await stack.enter_async_context(listening(settings, redis_url, host, port))
        yield Service(url, redis_url, services, poller)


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
        announce([redis, *forges] if redis else forges)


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
        forge = hook.path.rpartition("/")[2]
        if forge in services.forges.configured and not hook.configured:
            needs.append(f"{hook.path} refuses everything. Set {hook.secret_variable}.")
        elif hook.configured and services.forges.configured and forge not in services.forges.configured:
            needs.append(f"{hook.path} takes events that cannot be acted on. Set {CREDENTIALS[forge]}.")
    return needs

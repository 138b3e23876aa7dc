"""Everything that a worker's jobs share."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline_worker.agents import Agents
from pipeline_worker.forge.forges import Forges
from pipeline_worker.git.cache import GitCache
from pipeline_worker.sandbox.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.store.storage import Storage

if TYPE_CHECKING:
    from arq import ArqRedis


@dataclass(frozen=True)
class Services(Storage):
    settings: Settings
    now: Callable[[], float]
    forges: Forges
    agents: Agents
    sandbox: Sandbox
    git: GitCache

    @property
    def redis(self) -> "ArqRedis":
        """For the service's queues. A job must not use it, since the command line has none."""
        from pipeline_worker.store.redis.shelf import RedisShelf

        assert isinstance(self.shelf, RedisShelf)
        return self.shelf.redis

    def secrets(self) -> list[str]:
        """Every credential that we hold, so that none is ever published."""
        return [*self.forges.secrets(), *self.agents.secrets()]


@asynccontextmanager
async def open_services(
    settings: Settings, redis_url: str, sandbox: Sandbox, now: Callable[[], float] = time.time
) -> AsyncIterator[Services]:
    # Here, since the command line has no use for Redis, whose client is slow to import.
    from pipeline_worker.store.connection import connect
    from pipeline_worker.store.redis import redis_storage

    async with (
        connect(redis_url) as redis,
        services_over(settings, redis_storage(redis, now, settings.worker), sandbox, now) as services,
    ):
        await services.agents.warm()  # now, since importing a model's library holds up the event loop
        yield services


@asynccontextmanager
async def services_over(
    settings: Settings,
    storage: Storage,
    sandbox: Sandbox,
    now: Callable[[], float] = time.time,
    *,
    forges: Forges | None = None,
) -> AsyncIterator[Services]:
    git = GitCache(settings.data_dir / "git", settings.sandbox.git_cache_mb << 20)
    try:
        async with forges or Forges(settings, clock=now) as forges, Agents(settings) as agents:
            yield Services(
                **vars(storage),
                settings=settings,
                now=now,
                forges=forges,
                agents=agents,
                sandbox=sandbox,
                git=git,
            )
    finally:
        await sandbox.close()
        await git.close()

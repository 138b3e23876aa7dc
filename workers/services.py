"""Everything that a worker's jobs share."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from arq import ArqRedis

from pipeline_worker.agents import Agents
from pipeline_worker.forge.forges import Forges
from pipeline_worker.git.cache import GitCache
from pipeline_worker.sandbox.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.journal import Journal
from pipeline_worker.store.lanes import Lanes
from pipeline_worker.store.ledger import Ledger
from pipeline_worker.store.records import Records


@dataclass(frozen=True)
class Services:
    settings: Settings
    now: Callable[[], float]
    redis: ArqRedis
    lanes: Lanes
    records: Records
    journal: Journal
    ledger: Ledger
    forges: Forges
    agents: Agents
    sandbox: Sandbox
    git: GitCache

    def secrets(self) -> list[str]:
        """Every credential that we hold, so that none is ever published."""
        return [*self.forges.secrets(), *self.agents.secrets()]


@asynccontextmanager
async def open_services(
    settings: Settings, redis_url: str, sandbox: Sandbox, now: Callable[[], float] = time.time
) -> AsyncIterator[Services]:
    redis, git = connect(redis_url), GitCache(settings.data_dir / "git", settings.sandbox.git_cache_mb << 20)
    try:
        async with Forges(settings, clock=now) as forges, Agents(settings) as agents:
            await agents.warm()  # now, since importing a model's library holds up the event loop
            yield Services(
                settings=settings,
                now=now,
                redis=redis,
                lanes=Lanes(redis, now, settings.worker),
                records=Records(redis),
                journal=Journal(redis, now),
                ledger=Ledger(redis, now),
                forges=forges,
                agents=agents,
                sandbox=sandbox,
                git=git,
            )
    finally:
        await sandbox.close()
        await git.close()
        await redis.aclose(close_connection_pool=True)

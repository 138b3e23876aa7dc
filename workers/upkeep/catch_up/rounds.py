"""When to catch up: at each start, then at intervals. Each source is read by whichever worker comes first."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import structlog

from pipeline_worker.errors import Problem, cause_of
from pipeline_worker.model import Repo
from pipeline_worker.store.intake import Intake
from pipeline_worker.store.shelf import DAY
from workers.polling.poller import AT_ONCE, BURST, REQUESTS_A_SECOND
from workers.queue.consumer import OUTAGES, every
from workers.services import Services
from workers.upkeep.catch_up.deliveries import DELIVERIES, read_deliveries
from workers.upkeep.catch_up.lists import expects_webhooks, read_lists
from workers.upkeep.catch_up.sources import NEWLY_HOOKED, turn_at

log = structlog.get_logger()

TICK_SECONDS = 1.0


class CatchUp:
    def __init__(self, services: Services, intake: Intake) -> None:
        self._services, self._intake = services, intake
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._requests = 0
        self._troubled: set[str] = set()
        self._last = 0.0

    async def tick(self) -> None:
        services = self._services
        due = services.now() - services.settings.catch_up.seconds
        [hooked] = await services.shelf.counters([NEWLY_HOOKED], clear=True)
        if self._last <= due:
            await self.round(due if self._last else None)
        elif hooked:  # their history ends now
            await self._read_repositories([one for one in await self._polled() if one.key in hooked], due)

    async def round(self, due: float | None = None) -> None:
        """Read the sources that nobody has read since `due`, or else all."""
        services, self._requests = self._services, 0
        self._last = services.now()
        due = self._last if due is None else due
        readings = [self._read_repositories(await self._polled(), due)]
        if deliveries := services.forges.delivery_log():
            read = partial(read_deliveries, services, self._intake, deliveries, due)
            readings.append(self._read("deliveries", "the GitHub App", read))
        await asyncio.gather(*readings)

    async def _polled(self) -> list[Repo]:
        services = self._services
        repos = [one for one in await services.runs.repositories() if one.forge in services.forges.configured]
        return [one for one in repos if not one.installation and await expects_webhooks(services, one)]

    async def _read_repositories(self, repos: list[Repo], due: float) -> None:
        async def read(repo: Repo) -> None:
            requests = await read_lists(self._services, self._intake, repo, due)
            self._requests += requests
            if self._requests > BURST:
                await asyncio.sleep(requests * AT_ONCE / REQUESTS_A_SECOND)

        await asyncio.gather(*(self._read(one.key, one.path, partial(read, one)) for one in repos))

    async def _read(self, source: str, name: str, read: Callable[[], Awaitable[None]]) -> None:
        try:
            async with self._slots, turn_at(self._services, source) as ours:
                if ours:
                    await read()
        except (Problem, TimeoutError, *OUTAGES) as problem:
            if source not in self._troubled:
                cause = (
                    cause_of(problem)
                    if isinstance(problem, Problem)
                    else "Redis did not hear from us in time."
                )
                log.warning("could not look for missed webhooks; trying again", source=name, problem=cause)
            self._troubled.add(source)
        except Exception as error:  # one source's trouble must not end the worker
            log.error("could not look for missed webhooks", source=name, exc_info=error)
        else:
            self._troubled.discard(source)


async def keep_caught_up(services: Services, begun: asyncio.Event) -> None:
    """Until cancelled. `begun` is set after the first round."""
    if services.settings.poll.enabled or not services.settings.catch_up.enabled:
        begun.set()
        # What happens from now on is not to be made up for, should catching up be switched on again.
        await every(DAY, partial(services.shelf.delete, DELIVERIES))
        return
    async with open_catch_up(services) as catch_up:

        async def tick() -> None:
            await catch_up.tick()
            begun.set()

        await every(TICK_SECONDS, tick)


@asynccontextmanager
async def open_catch_up(services: Services) -> AsyncIterator[CatchUp]:
    intake = Intake(services.redis)
    try:
        yield CatchUp(services, intake)
    finally:
        await intake.aclose()

"""Polls repositories, and queues what it finds as the receiver does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field

import msgspec
import structlog

from pipeline_worker.errors import BadInput, NeedsPerson, Problem, RetryLater, cause_of
from pipeline_worker.forge.polling.cursor import Cursor
from pipeline_worker.model import Repo
from pipeline_worker.store.intake import Intake
from workers.polling.targets import Target, targets_in
from workers.queue.consumer import OUTAGES
from workers.repository import why_not_served
from workers.services import Services

log = structlog.get_logger()

AT_ONCE = 4
REQUESTS_A_SECOND = 5
"""A third of GitHub's secondary limit, which counts a 304 too."""
BURST = 300
"""A round makes this many at full speed."""
RESERVE = 0.1
"""The share of a rate limit that is left to the runs."""
REFUSED_SECONDS = 60


@dataclass
class Watched:
    target: Target
    repo: Repo | None = None
    not_before: float = 0
    problem: str = ""
    warned: set[str] = field(default_factory=set)


class Poller:
    def __init__(self, services: Services, intake: Intake) -> None:
        self._services, self._intake = services, intake
        self._watched = [Watched(one) for one in targets_in(services.settings, services.forges.configured)]
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._requests = 0

    def describe(self) -> str:
        paths = [one.target.path for one in self._watched]
        listed = ", ".join(paths[:5]) + f" and {len(paths) - 5} more" * (len(paths) > 5)
        return f"Polling {listed} every {self._services.settings.poll.seconds:g} s or more."

    @property
    def problems(self) -> list[str]:
        return [f"Cannot poll {one.target.path}: {one.problem}" for one in self._watched if one.problem]

    async def keep_polling(self) -> None:
        while True:
            owed = min(self._requests, BURST) / REQUESTS_A_SECOND
            await asyncio.sleep(max(self._services.settings.poll.seconds, owed))
            await self.poll()

    async def poll(self) -> int:
        """Once round the repositories. Returns how many events it found."""
        self._requests = 0
        return sum(await asyncio.gather(*map(self._try, self._watched)))

    async def _try(self, watched: Watched) -> int:
        now = self._services.now
        async with self._slots:
            if now() < watched.not_before:
                return 0
            try:
                found = await self._poll(watched)
            except Exception as error:  # one repository's trouble must not end the others' polling
                wait = error.after or 0 if isinstance(error, RetryLater) else REFUSED_SECONDS
                watched.not_before = now() + (0 if isinstance(error, OUTAGES) else wait)
                self._complain(watched, error)
                return 0
        if watched.problem:
            log.info("polling again", repo=watched.target.path)
        watched.problem = ""
        return found

    def _complain(self, watched: Watched, error: Exception) -> None:
        """Once for each spell of trouble, unless it turns into one that needs a person."""
        problem = "Redis does not answer." if isinstance(error, OUTAGES) else cause_of(error)
        if not isinstance(error, (Problem, *OUTAGES)):
            log.error("could not poll", repo=watched.target.path, exc_info=error)
        elif not watched.problem or (isinstance(error, NeedsPerson) and problem != watched.problem):
            log.warning("could not poll", repo=watched.target.path, problem=problem)
        watched.problem = problem

    async def _poll(self, watched: Watched) -> int:
        services = self._services
        repo = watched.repo = watched.repo or await self._find(watched.target)
        spare_requests(services, repo, RESERVE)
        key = f"pw:poll:1:{repo.key}"
        stored = await services.shelf.get(key)
        cursor = None if stored is None else msgspec.json.decode(stored, type=Cursor)
        polled = await services.forges.poll(repo, cursor)
        self._requests += polled.requests
        for warning in set(polled.warnings) - watched.warned:
            log.warning("a list is not polled in full", repo=repo.path, problem=warning)
        watched.warned = set(polled.warnings) | (watched.warned if len(watched.warned) < 100 else set())
        # The cursor goes last. After a crash the events are found again, and the intake knows them.
        await asyncio.gather(*map(self._intake.store, polled.events))
        if polled.cursor != cursor:
            await services.shelf.put(key, msgspec.json.encode(polled.cursor), None)
        if self._requests > BURST:
            await asyncio.sleep(polled.requests * AT_ONCE / REQUESTS_A_SECOND)
        return len(polled.events)

    async def _find(self, target: Target) -> Repo:
        repo = await self._services.forges.find(*target)
        if reason := await why_not_served(self._services.settings, self._services.forges.open(repo)):
            raise BadInput(f"{reason}.")
        return repo


def spare_requests(services: Services, repo: Repo, share: float) -> None:
    """Raises `RetryLater` while less than this share of the rate limit is left."""
    if (quota := services.forges.quota(repo)) and quota.left < quota.size * share:
        raise RetryLater(
            f"The last {quota.left} requests of the rate limit are kept for runs.", quota.seconds
        )


@asynccontextmanager
async def open_poller(services: Services) -> AsyncIterator[Poller]:
    """Raises `BadInput` unless the settings say what to poll."""
    async with aclosing(Intake(services.redis)) as intake:
        yield Poller(services, intake)

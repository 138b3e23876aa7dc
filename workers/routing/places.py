"""Which changes and branches an event is about, in as few requests as will do."""

import asyncio
from dataclasses import dataclass

from pipeline_worker.events import Event
from pipeline_worker.forge.memo import Memo
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Value
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Subject
from workers.custom.shelf import look_for_workflows
from workers.routing.situation import subject_for
from workers.services import Services

SHARED_SECONDS = 10


class News(Value):
    """The latest event other than CI in a repository. It outdates what any worker read before it."""

    delivery: str


@dataclass(frozen=True)
class Reading:
    delivery: str
    """The event that it was made for."""
    at: float
    config: bytes | None
    places: list[tuple[Change | None, Subject]]


class Places:
    """A failure comes as an event for each job, check, suite and run. Those share one reading."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._readings = Memo[Reading](services.now)

    async def notice(self, event: Event) -> None:
        if event.kind != "ci":
            await self._services.records.remember(event.repo, "", News(event.delivery), 6 * SHARED_SECONDS)

    async def read(self, forge: Forge, event: Event) -> Reading:
        if event.kind != "ci":
            return await self._read(forge, event)
        news = await self._services.records.recall(event.repo, "", News)
        key = (event.repo.key, news, event.branch, event.source or event.repo.id, event.sha, event.queue)
        try:
            return await self._readings.get(key, lambda: self._read(forge, event), SHARED_SECONDS)
        finally:
            asyncio.get_running_loop().call_later(SHARED_SECONDS, self._readings.forget, key)

    async def _read(self, forge: Forge, event: Event) -> Reading:
        began = self._services.now()
        config, changes, branch, _ = await asyncio.gather(
            forge.read_file(CONFIG_FILE),
            changes_of(forge, event),
            _default_branch_at(forge, event),
            look_for_workflows(self._services, forge),
        )
        places: list[tuple[Change | None, Subject]] = [(c, subject_for(event.repo, c)) for c in changes]
        if branch:
            places.append((None, Subject(event.repo, branch, event.repo.id)))
        return Reading(event.delivery, began, config, places)


async def changes_of(forge: Forge, event: Event) -> list[Change]:
    if event.number and (event.kind != "ci" or event.queue):
        return [await forge.change(event.number)]
    if event.branch:
        return await forge.changes_from(event.branch, event.source, event.source_owner)
    return await forge.changes_at(event.sha)


async def _default_branch_at(forge: Forge, event: Event) -> str:
    """The default branch's name, if the event is about its CI."""
    if event.kind != "ci" or event.queue:
        return ""
    default = await forge.default_branch()
    if event.branch:
        return default if event.branch == default and event.source in (None, event.repo.id) else ""
    branch = await forge.branch(default)
    return default if branch and branch.head == event.sha else ""

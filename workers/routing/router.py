"""Turns an event into signals for lanes, or into a recorded reason for doing nothing."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary

import structlog
from arq import Retry

from pipeline_worker.engine.walk import backoff
from pipeline_worker.errors import BadInput, NeedsPerson, Problem
from pipeline_worker.events import Event
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Signal, Subject
from workers.catalogue import Catalogue
from workers.queue.consumer import OUTAGES
from workers.repository import Repository, why_not_served
from workers.routing.comments import route_comment
from workers.routing.messages import bad_config
from workers.routing.situation import Situation, subject_for
from workers.services import Services
from workers.trust import is_writer

log = structlog.get_logger()

MAX_TRIES = 150
"""About a day of forge outage."""


class Router:
    def __init__(self, services: Services, catalogue: Catalogue) -> None:
        self._services, self._catalogue = services, catalogue
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def route(self, event: Event, job: str, tries: int) -> None:
        # One person's commands keep their order, however long each takes to read.
        turn = self._turns.setdefault(
            (event.repo.key, event.number) if event.comment else job, asyncio.Lock()
        )
        try:
            async with turn:
                await self._services.lanes.send(await self._signals(event, tries > 1), ack=job)
        except OUTAGES:
            raise Retry(defer=1) from None
        except Exception as error:
            if not isinstance(error, Problem):
                log.error("could not route an event", repo=event.repo.path, exc_info=error)
            if not isinstance(error, NeedsPerson) and tries < MAX_TRIES:
                raise Retry(defer=backoff(tries, error)) from None
            cause = str(error) if isinstance(error, Problem) else "a fault of my own; see the operator's log."
            await self._record(event, f"Could not act on {_describe(event)}: {cause}")

    async def _signals(self, event: Event, retry: bool) -> list[Signal]:
        forge = self._services.forges.open(event.repo)
        if reason := await why_not_served(self._services.settings, forge):
            await self._record(event, f"Ignored {_describe(event)} in this repository: {reason}.")
            return []
        if event.kind == "comment":
            return await route_comment(self._services, self._catalogue.verbs, event, retry)
        if event.kind == "branch" or (event.kind == "ci" and not event.failed):
            return await self._wakings(forge, event)
        file, changes, branch = await asyncio.gather(
            forge.read_file(CONFIG_FILE), _changes(forge, event), _default_branch_at(forge, event)
        )
        places: list[tuple[Change | None, Subject]] = [(c, subject_for(event.repo, c)) for c in changes]
        if branch:
            places.append((None, Subject(event.repo, branch, event.repo.id)))
        if not places:
            await self._record(
                event, f"Ignored {_describe(event)}: no open change has that branch or commit."
            )
        signals = []
        for change, subject in places:
            repository = Repository(self._services, event.repo, subject.number, file)
            signals += await self._consider(Situation(event, repository, change, subject, retry))
        return signals

    async def _wakings(self, forge: Forge, event: Event) -> list[Signal]:
        """Good news starts nothing, so it usually costs no request."""
        if event.branch and not event.queue:
            subjects = [Subject(event.repo, event.branch, event.source or event.repo.id)]
        else:
            subjects = [subject_for(event.repo, change) for change in await _changes(forge, event)]
        for subject in subjects:
            await self._services.lanes.wake_followers(subject)
        return [Signal("wake", subject, event.received_at) for subject in subjects]

    async def _consider(self, situation: Situation) -> list[Signal]:
        event, change = situation.event, situation.change
        if event.kind in ("pushed", "closed"):
            situation.signal("moved", renews=event.kind == "pushed" and await _by_writer(situation))
            await self._services.lanes.wake_followers(situation.subject)
        else:
            situation.signal("wake")
        if change is None or change.state == "open":
            for trigger in self._catalogue.triggers:
                try:
                    await trigger(situation)
                except BadInput as error:
                    await situation.ignore(_describe(event), str(error).rstrip("."))
                    if change and not change.fork and (event.failed or event.labels or event.reviewers):
                        writes = situation.repository.writes(situation.retry)
                        await writes.ensure_comment(change.number, "config", bad_config(str(error)))
        return situation.signals

    async def _record(self, event: Event, text: str) -> None:
        await self._services.journal.add("decision", event.repo, event.number, text)


async def _changes(forge: Forge, event: Event) -> list[Change]:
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


async def _by_writer(situation: Situation) -> bool:
    actor, forge = situation.event.actor, situation.repository.forge
    return (
        actor is not None and actor.id != (await forge.identity()).user.id and await is_writer(forge, actor)
    )


def _describe(event: Event) -> str:
    if event.kind == "ci":
        return f"{'failed' if event.failed else 'finished'} CI on {event.sha[:7]}"
    return {"comment": "a comment", "pushed": "a push", "branch": "a push"}.get(event.kind, "an update")

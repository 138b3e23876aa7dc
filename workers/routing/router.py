"""Turns an event into signals for lanes, or into a recorded reason for doing nothing."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary

import structlog
from arq import Retry

from pipeline_worker.engine.walk import backoff
from pipeline_worker.errors import BadInput, NeedsPerson, Problem, cause_of
from pipeline_worker.events import Event
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.store.journal import overhearing
from pipeline_worker.store.lane import Signal, Subject
from workers.catalogue import FEATURES, Catalogue
from workers.polling.authors import why_not_allowed
from workers.polling.own_doing import persons_part
from workers.queue.consumer import OUTAGES, ClaimLost
from workers.repository import Repository, why_not_served
from workers.routing.commands import mentions_us
from workers.routing.comments import route_comment
from workers.routing.deliveries import describe, log_delivery
from workers.routing.issues import issue_situation
from workers.routing.messages import bad_config
from workers.routing.places import Places, changes_of
from workers.routing.situation import Situation, subject_for
from workers.routing.suspects import SetAside, Suspects
from workers.routing.twins import untold_part
from workers.services import Services
from workers.trust import is_writer
from workers.upkeep.catch_up.sources import note_hooked
from workers.upkeep.enrolment import on_installation

log = structlog.get_logger()

MAX_TRIES = 150
"""About a day of forge outage."""


class Router:
    def __init__(self, services: Services, catalogue: Catalogue) -> None:
        self._services, self._catalogue = services, catalogue
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._places, self._suspects = Places(services), Suspects(services.shelf)

    async def route(self, event: Event, job: str, tries: int) -> None:
        try:
            with structlog.contextvars.bound_contextvars(delivery=event.delivery), overhearing() as heard:
                try:
                    signals = await self._route(event, job, tries)
                except Retry:
                    if tries == 1:
                        await log_delivery(self._services, event, heard, [])
                    raise
                if signals is not None:
                    await log_delivery(self._services, event, heard, signals)
        except ClaimLost:
            log.warning("lost an event to another worker", delivery=event.delivery)
            raise Retry from None
        except OUTAGES:
            raise Retry(defer=1) from None

    async def _route(self, event: Event, job: str, tries: int) -> list[Signal] | None:
        """None if it has been routed already, having come both by webhook and by catching up."""
        # One person's commands keep their order, however long each takes to read.
        turn = self._turns.setdefault(
            Subject.named_by(event).key if event.comment or event.issue else job, asyncio.Lock()
        )
        try:
            async with turn, self._suspects.trying(job, tries):
                untold = await untold_part(self._services.records, event)
                signals = await self._signals(untold, tries > 1) if untold else None
                await self._services.lanes.send(signals or [], ack=job)
                return signals
        except (ClaimLost, *OUTAGES):
            raise
        except Exception as error:
            if isinstance(error, Problem):
                log.warning("could not route an event", repo=event.repo.path, problem=str(error))
            else:
                log.error("could not route an event", repo=event.repo.path, exc_info=error)
            failure = f"Could not act on {describe(event)}"
            if isinstance(error, SetAside) or tries >= MAX_TRIES:
                await self._services.tallies.add_to_totals({"set-aside": 1})
                await self._record(
                    event, f"Set aside {describe(event)}, which I will not try again: {cause_of(error)}"
                )
                return []
            if isinstance(error, NeedsPerson):
                await self._record(event, f"{failure}: {cause_of(error)}")
                return []
            if tries == 1:
                await self._record(event, f"{failure} yet, and will try again: {cause_of(error)}")
            raise Retry(defer=backoff(tries, error)) from None

    async def _signals(self, event: Event, retry: bool) -> list[Signal]:
        if event.kind == "installation":
            await self._record(event, await on_installation(self._services, event))
            return []
        forge = self._services.forges.open(event.repo)
        if reason := await why_not_served(self._services.settings, forge):
            await self._record(event, f"Ignored {describe(event)} in this repository: {reason}.")
            return []
        if not (event.repo.installation or self._services.settings.poll.enabled):
            await note_hooked(self._services, event.repo)
        await self._places.notice(event)
        if (theirs := await persons_part(forge, self._services.records, event)) is None:
            return []
        return await self._interpret(forge, theirs, retry)

    async def _interpret(self, forge: Forge, event: Event, retry: bool) -> list[Signal]:
        if event.reason:
            await self._explain(forge, event)
        if event.kind == "comment":
            if event.reason:
                return []
            return await route_comment(self._services, self._catalogue.verbs, event, retry)
        if event.issue:
            situation = await issue_situation(self._services, event, event.issue, retry)
            return await self._consider(situation) if situation else []
        if event.kind == "branch" or (event.kind == "ci" and not event.failed):
            return await self._wakings(forge, event)
        reading = await self._places.read(forge, event)
        read_at = None if reading.delivery == event.delivery else reading.at
        if not reading.places and read_at is None:
            await self._record(event, f"Ignored {describe(event)}: no open change has that branch or commit.")
        signals = []
        for change, subject in reading.places:
            repository = Repository(self._services, subject, reading.config)
            signals += await self._consider(Situation(event, repository, change, subject, retry, read_at))
        return signals

    async def _explain(self, forge: Forge, event: Event) -> None:
        """Put on record, for `why`, what the payload alone has ruled out."""
        if event.kind == "comment":
            us = (await forge.identity()).user
            named = mentions_us(event.text, us)
            if not named or (event.actor and event.actor.id == us.id and (us.bot or event.ours)):
                return
        subjects = [Subject.named_by(event)]
        if not subjects[0].thread:
            subjects = [subject_for(event.repo, change) for change in await changes_of(forge, event)]
        for subject in subjects:
            text = f"Started nothing for {describe(event)}: {event.reason}."
            await self._services.journal.add("decision", subject, text)

    async def _wakings(self, forge: Forge, event: Event) -> list[Signal]:
        """Good news starts nothing, so it usually costs no request."""
        if event.branch and not event.queue:
            subjects = [Subject(event.repo, event.branch, event.source or event.repo.id)]
        else:
            subjects = [subject_for(event.repo, change) for change in await changes_of(forge, event)]
        for subject in subjects:
            await self._services.lanes.wake_followers(subject)
        return [Signal("wake", subject, event.received_at) for subject in subjects]

    async def _consider(self, situation: Situation) -> list[Signal]:
        event, change = situation.event, situation.change
        if reason := await why_not_allowed(situation):
            await situation.ignore(describe(event), reason)
            return []
        if event.kind in ("pushed", "closed"):
            situation.signal("moved", renews=event.kind == "pushed" and await _by_writer(situation))
        else:
            situation.signal("wake")
        if event.kind != "opened":
            await self._services.lanes.wake_followers(situation.subject)
        if change is None or change.state == "open":
            for trigger in self._catalogue.issue_triggers if situation.issue else self._catalogue.triggers:
                try:
                    await trigger(situation)
                except BadInput as error:
                    await situation.ignore(describe(event), str(error).rstrip("."))
                    asked = event.failed or event.labels or event.reviewers
                    if asked and (situation.issue or (change and not change.fork)):
                        situation.notice("config", bad_config(str(error)))
        elif event.kind == "closed":
            for after_close in filter(None, (feature.after_close for feature in FEATURES)):
                await after_close(situation)
        return situation.signals

    async def _record(self, event: Event, text: str) -> None:
        await self._services.journal.add("decision", Subject.named_by(event), text)


async def _by_writer(situation: Situation) -> bool:
    return await is_writer(situation.repository.forge, situation.event.actor)

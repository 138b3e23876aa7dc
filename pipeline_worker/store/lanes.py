"""Lanes: inboxes, timers, and the lease that lets one process at a time change a lane."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping

from msgspec import json

from pipeline_worker.engine.walk import Abandon
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.lane import Lane, Signal, Subject
from pipeline_worker.store.parts import Parts, decode_lane
from pipeline_worker.store.shelf import DAY, Shelf

IDLE_LANE_SECONDS = 180 * DAY

Inbox = dict[str, str]
"""Signals as JSON, by slot."""


class LeaseLost(Abandon):
    """Another worker may have the lane by now."""


class Lease(ABC):
    """The right to change one lane. Its methods raise `LeaseLost` once that has lapsed."""

    def __init__(self, key: str, state: bytes | None, inbox: Inbox, held: bool | None) -> None:
        """`held` is None if the previous holder finished, False if it let go in mid-step, else True."""
        self.key, self.lane = key, decode_lane(state)
        self.cut_short = held is not None
        """Whether the previous holder ended in mid-step, so that a write of theirs may yet land."""
        self.crashed = bool(held)
        """Whether the previous holder vanished without letting go."""
        self._inbox = inbox
        self._handled: Inbox = {}
        self._parts, self._saving = Parts(), asyncio.Lock()

    @property
    def inbox(self) -> list[Signal]:
        """As of the last save or beat, oldest first."""
        waiting = (body for slot, body in self._inbox.items() if self._handled.get(slot) != body)
        return sorted((json.decode(body, type=Signal) for body in waiting), key=lambda signal: signal.at)

    def handled(self, signal: Signal) -> None:
        """The next save removes it from the inbox, unless a newer one has taken its slot."""
        body = self._inbox.get(signal.slot)
        if body is not None and json.decode(body, type=Signal) == signal:
            self._handled[signal.slot] = body

    async def beat(self) -> None:
        self._inbox = await self._renew()

    async def save(self) -> None:
        async with self._saving:  # steps side by side each save, and the later must land later
            parts, self._parts = self._parts, Parts()  # after a save that fails, the next is whole
            self._inbox = await self._save(*parts.next(self.lane), dict(self._handled))
            self._parts = parts

    @abstractmethod
    async def ask_for_long_turn(self, wake: Signal, per_repository: int) -> bool:
        """Held until the release. If refused, the lane is in line and gets `wake` when its turn comes."""

    @abstractmethod
    async def release(self, due: float | None, *, in_mid_step: bool = False) -> None: ...

    @abstractmethod
    async def _renew(self) -> Inbox: ...

    @abstractmethod
    async def _save(self, number: int, part: bytes, handled: Mapping[str, str]) -> Inbox:
        """Part 0 takes the place of all the others."""


class Lanes(ABC):
    outages: tuple[type[Exception], ...] = (ConnectionError,)
    """The store's errors that will pass."""

    def __init__(self, shelf: Shelf, now: Callable[[], float], limits: WorkerSettings) -> None:
        self._shelf, self._now, self._limits = shelf, now, limits
        self.lease_seconds = limits.lease_seconds

    @abstractmethod
    async def send(self, signals: Iterable[Signal], *, ack: str = "") -> None:
        """Append to inboxes and, in the same step, finish the routing job `ack`."""

    @abstractmethod
    async def acquire(self, lane: str) -> Lease | None:
        """None when it is taken, or its repository has its share of workers. It is offered again later."""

    @abstractmethod
    async def peek(self, subject: Subject) -> Lane:
        """The lane as last saved, to read only."""

    @abstractmethod
    async def delete(self, lane: str) -> None:
        """With its runs. Whoever holds it loses the lease."""

    @abstractmethod
    async def sweep(self) -> None:
        """Queue the lanes whose timer has come, whose worker has died, or whose job was lost."""

    @abstractmethod
    async def is_idle(self, horizon: float) -> bool:
        """Whether nothing is queued or running, and no timer is due within `horizon` seconds."""

    async def follow(self, follower: Subject, followed: Subject) -> None:
        """Have `follower` woken once, at the next news of `followed`."""
        await self._shelf.assign(
            _followers(followed), json.encode(follower).decode(), time.time(), IDLE_LANE_SECONDS
        )

    async def wake_followers(self, followed: Subject) -> None:
        """They are forgotten only once they have been woken, so that a crash between the two loses none."""
        keys = _followers(followed)
        if any(known := await self._shelf.counters(keys)):
            await self._wake({follower for row in known for follower in row})
            rows = zip(known, await self._shelf.counters(keys, clear=True), strict=True)
            await self._wake({one for before, now in rows for one in now if now[one] != before.get(one)})

    async def _wake(self, followers: set[str]) -> None:
        if followers:
            await self.send(Signal("wake", json.decode(one, type=Subject), self._now()) for one in followers)


def _followers(subject: Subject) -> list[str]:
    """An event may name only the branch, or only the change."""
    return [f"pw:followers:1:{subject.lane}", *[f"pw:followers:1:of:{subject.key}"] * bool(subject.number)]

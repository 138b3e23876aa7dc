"""Staying inside a forge's rate limits. Asking again while limited can get an account banned."""

import asyncio
from collections import deque
from typing import NamedTuple

from pipeline_worker.errors import RetryLater
from pipeline_worker.forge.memo import Clock

MINUTE = 60.0
MAX_PACING_WAIT = 10.0


class Quota(NamedTuple):
    """A rate limit, as the forge's last answer gave it."""

    size: int
    left: int
    seconds: float
    """Until it is renewed."""


class Throttle:
    """The limits on one account or installation, as this process has seen them."""

    def __init__(self, forge: str, clock: Clock, writes_per_minute: int | None = None) -> None:
        self._forge = forge
        self._clock = clock
        self._writes: deque[float] = deque(maxlen=writes_per_minute or 0)
        self._closed_until: dict[str, float] = {}
        self._quota, self._noted_at = Quota(0, 0, 0), 0.0

    def note(self, quota: Quota) -> None:
        self._quota, self._noted_at = quota, self._clock()

    @property
    def quota(self) -> Quota | None:
        """None if it is unknown, or has been renewed since."""
        seconds = self._quota.seconds - (self._clock() - self._noted_at)
        return self._quota._replace(seconds=seconds) if seconds > 0 else None

    def close(self, budget: str, seconds: float) -> None:
        self._closed_until[budget] = self._clock() + seconds

    async def admit(self, budget: str) -> None:
        """Let one request through. Writes may burst up to a minute's allowance, and are then spaced."""
        now = self._clock()
        if (wait := self._closed_until.get(budget, now) - now) > 0:
            raise RetryLater(f"{self._forge}'s rate limit is spent for another {wait:.0f} s.", after=wait)
        if budget != "write" or not self._writes.maxlen:
            return
        if len(self._writes) == self._writes.maxlen:
            wait = self._writes[0] + MINUTE - now
        if wait > MAX_PACING_WAIT:
            raise RetryLater(f"{self._forge} allows {self._writes.maxlen} writes a minute.", after=wait)
        self._writes.append(now + max(wait, 0))
        await asyncio.sleep(max(wait, 0))

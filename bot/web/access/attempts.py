"""Counting wrong credentials by address, in this process, for a minute at a time."""

from collections import Counter
from collections.abc import Callable

from aiohttp import web

MAX_FAILURES = 30
WINDOW_SECONDS = 60


class Attempts:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now, self._since = now, now()
        self._failures = Counter[str | None]()

    def check(self, address: str | None) -> None:
        if self._now() - self._since >= WINDOW_SECONDS:
            self._failures, self._since = Counter(), self._now()
        if self._failures[address] >= MAX_FAILURES:
            raise web.HTTPTooManyRequests(
                text="Too many failed attempts from this address. Wait a minute.",
                headers={"Retry-After": str(WINDOW_SECONDS)},
            )

    def failed(self, address: str | None) -> None:
        self.check(address)
        self._failures[address] += 1

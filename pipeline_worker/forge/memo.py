"""A bounded cache in which callers that want the same thing share one request."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Clock = Callable[[], float]

MAX_ENTRIES = 10_000


class Memo(Generic[T]):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._kept: dict[Hashable, tuple[float, T]] = {}
        self._fetching: dict[Hashable, asyncio.Task[T]] = {}

    async def get(
        self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, T]], max_age: float = math.inf
    ) -> T:
        """The kept value if it is young enough, else a new one. A failure is never kept."""
        if key in self._kept and self._clock() - self._kept[key][0] < max_age:
            return self._kept[key][1]
        if key not in self._fetching:
            self._fetching[key] = asyncio.create_task(fetch())
            self._fetching[key].add_done_callback(lambda task: self._fetched(key, task, max_age > 0))
        # One caller's cancellation must not fail the others.
        return await asyncio.shield(self._fetching[key])

    def peek(self, key: Hashable) -> T | None:
        return self._kept[key][1] if key in self._kept else None

    def put(self, key: Hashable, value: T) -> None:
        self.forget(key)
        self._kept[key] = (self._clock(), value)
        if len(self._kept) > MAX_ENTRIES:
            self.forget(next(iter(self._kept)))

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    def _fetched(self, key: Hashable, task: asyncio.Task[T], keep: bool) -> None:
        del self._fetching[key]
        if not task.cancelled() and task.exception() is None and keep:
            self.put(key, task.result())


class Flags(Memo[bool]):
    async def confirm(
        self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, bool]], max_age: float
    ) -> bool:
        """Keeps only a yes: whoever has just turned a no into one expects it to count at once."""
        if not (answer := await self.get(key, fetch, max_age)):
            self.forget(key)
        return answer

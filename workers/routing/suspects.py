"""Finding the event that crashes routing, or kills its worker, each time that it is tried."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from pipeline_worker.errors import NeedsPerson, Problem
from pipeline_worker.store.shelf import DAY, Shelf
from workers.queue.consumer import OUTAGES, ClaimLost

MAX_CRASHES = 3
"""The first try, which is not on record, comes on top."""


class SetAside(NeedsPerson):
    pass


class Suspects:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._alone = asyncio.Lock()

    @asynccontextmanager
    async def trying(self, job: str, tries: int) -> AsyncIterator[None]:
        """A try counts as a crash until it ends in a way that we know. Raises `SetAside` after too many."""
        if tries == 1:
            yield
            return
        key = f"pw:crashes:1:{job}"
        crashes = int(await self._shelf.get(key) or 0)
        if crashes >= MAX_CRASHES:
            raise SetAside(f"it crashed me {crashes + 1} times. The operator's log has the details.")
        # One at a time, or the events that died beside the culprit would share its blame.
        async with self._alone if crashes else nullcontext():
            await self._shelf.put(key, b"%d" % (crashes + 1), 2 * DAY)
            try:
                yield
            except (Problem, ClaimLost, asyncio.CancelledError, *OUTAGES):
                await asyncio.shield(self._shelf.delete(key))
                raise
            await self._shelf.delete(key)

"""One task that reads the runs whose traces are open, however many pages show each."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import structlog
from aiohttp import web
from redis import RedisError

from bot.web.pages.trace import Trace, stamp_of
from pipeline_worker.errors import RetryLater
from pipeline_worker.store.runs import Runs

log = structlog.get_logger()

ROUND_SECONDS = 0.4
SHARE = 0.03
"""Of the process's time that it aims to take. With more to watch, traces lag, and webhooks do not."""
MAX_REST_SECONDS = 0.05
MAX_STREAMS = 500
MAX_FOR_A_PERSON = 100


@dataclass
class Watch:
    trace: Trace | None = None
    """None until the run has been read."""
    gone: bool = False
    stamp: tuple[object, ...] = ()
    listeners: set[asyncio.Event] = field(default_factory=set)

    def announce(self) -> None:
        for listener in self.listeners:
            listener.set()


class Watcher:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._watches: dict[str, Watch] = {}
        self._streams = Counter[str]()
        self._task: asyncio.Task[None] | None = None
        self.closed = False

    @contextmanager
    def watching(self, run: str, person: str) -> Iterator[tuple[Watch, asyncio.Event]]:
        """The event is set when there is news. A slow reader misses states, and nothing queues up for it."""
        if self._streams.total() >= MAX_STREAMS or self._streams[person] >= MAX_FOR_A_PERSON:
            raise RetryLater("Too many live traces are open. Close some pages, or reload this one for news.")
        watch, news = self._watches.setdefault(run, Watch()), asyncio.Event()
        watch.listeners.add(news)
        self._streams[person] += 1
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_looking())
        try:
            yield watch, news
        finally:
            self._streams -= Counter([person])
            watch.listeners.remove(news)
            if not watch.listeners:
                del self._watches[run]

    async def aclose(self, _app: web.Application) -> None:
        """Ends every stream, so that none holds up a shutdown."""
        self.closed = True
        for watch in self._watches.values():
            watch.announce()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=1)

    async def _keep_looking(self) -> None:
        while self._watches and not self.closed:
            next_round = time.monotonic() + ROUND_SECONDS
            for id, watch in list(self._watches.items()):
                began = time.thread_time()
                try:
                    await self._look(id, watch)
                except (RedisError, OSError):
                    pass  # the next round tries again
                except Exception as error:  # one run that cannot be read must not end the others' traces
                    log.error("could not follow a run", run=id, exc_info=error)
                    watch.gone = True
                    watch.announce()
                # That includes whatever else the loop did meanwhile, so a busy receiver makes us rest longer.
                await asyncio.sleep(min((time.thread_time() - began) / SHARE, MAX_REST_SECONDS))
            await asyncio.sleep(max(next_round - time.monotonic(), 0))

    async def _look(self, id: str, watch: Watch) -> None:
        run = await self._runs.get(id)
        if run is None:
            watch.gone = True
        elif (stamp := stamp_of(run)) != watch.stamp:
            watch.stamp, watch.trace = stamp, Trace.of(run)
        else:
            return
        watch.announce()


WATCHER = web.AppKey("watcher", Watcher)

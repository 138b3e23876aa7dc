"""Ending a long-running command cleanly."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

from pipeline_worker.stopping import Finisher, finishers

TIDYING_SECONDS = 7
"""Container runtimes kill after ten."""


async def until_stopped(work: Coroutine[Any, Any, None]) -> bool:
    """Ctrl-C or SIGTERM cancels the work, and lets it tidy up. Gives whether it ran to its end.

    SIGTERM first lets it finish what is in hand, until any further signal.
    """
    finishers.set(asked := list[Finisher]())
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    news, own = asyncio.Queue[object](), asyncio.all_tasks()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(stop_signal, news.put_nowait, stop_signal)
    task.add_done_callback(news.put_nowait)
    if await news.get() == signal.SIGTERM:
        finishing = asyncio.gather(*(finish() for finish in asked))
        finishing.add_done_callback(news.put_nowait)
        await news.get()
        finishing.cancel()
    task.cancel()
    await asyncio.wait([task], timeout=TIDYING_SECONDS)
    # Tidying can wait for a Redis that is away. Leases lapse without it.
    while (others := asyncio.all_tasks() - own) or not task.done():
        for other in others:
            other.cancel()
        await asyncio.wait(others or [task], timeout=0.1)
    if not task.cancelled():
        task.result()
    return not task.cancelled()

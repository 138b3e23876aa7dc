"""Ending a long-running command cleanly."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

TIDYING_SECONDS = 7
"""Container runtimes kill after ten."""


async def until_stopped(work: Coroutine[Any, Any, None]) -> bool:
    """Ctrl-C or SIGTERM cancels the work, and lets it tidy up. Gives whether it ran to its end."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    stopping, own = asyncio.Event(), asyncio.all_tasks()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(stop_signal, stopping.set)
    task.add_done_callback(lambda _: stopping.set())
    await stopping.wait()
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

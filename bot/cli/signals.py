"""Ending a long-running command cleanly."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C or SIGTERM cancels the work once, and lets it tidy up."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(stop_signal, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task

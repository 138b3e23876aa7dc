"""Ends an unconfined command, and all that it started, when we are killed. Bubblewrap does so itself."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psutil

# Its input closes without a line only if we die. Until then it costs a shell, and no interpreter.
_WATCHER = 'read _ || exec "$0" -P "$1" "$2"'


@asynccontextmanager
async def tethered(pid: int) -> AsyncIterator[None]:
    """`pid` leads a process group."""
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, sys.executable, __file__, str(pid)],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        await asyncio.shield(asyncio.to_thread(watcher.communicate, b"\n"))


def _end(pid: int) -> None:
    # Agents start their shells in sessions of their own, which the group does not reach.
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    _end(int(sys.argv[1]))

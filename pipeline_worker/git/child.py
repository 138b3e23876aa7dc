"""A child process whose output is bounded and whose whole group ends with it."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Self


class Child:
    """Use as `async with`: leaving the block kills whatever still runs, and completes the output.

    The event loops' own subprocesses do not fit. asyncio's wait for every grandchild to close the pipes, and
    uvloop's get sockets for pipes, on which a script cannot open /dev/stdout.
    """

    def __init__(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, stdin: bytes, max_output: int
    ) -> None:
        self._loop = asyncio.get_running_loop()
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self.pid = self._process.pid
        self.stdout, self.stderr = bytearray(), bytearray()
        self.overflowed = False
        self.on_output: Callable[[bytes], None] | None = None
        self._room = max_output
        self._ended = asyncio.Event()
        waiter = ThreadPoolExecutor(1)
        self.exited = self._loop.run_in_executor(waiter, self._process.wait)
        self.exited.add_done_callback(lambda _: self._ended.set())
        waiter.shutdown(wait=False)

        assert self._process.stdin
        assert self._process.stdout
        assert self._process.stderr
        self._stdin, self._unsent = self._process.stdin, memoryview(stdin)
        self._outputs = {self._process.stdout: self.stdout, self._process.stderr: self.stderr}
        for stream in (self._stdin, *self._outputs):
            os.set_blocking(stream.fileno(), False)
        self._loop.add_writer(self._stdin.fileno(), self._send)
        for stream in self._outputs:
            self._loop.add_reader(stream.fileno(), self._receive, stream)

    async def ended(self, timeout: float) -> bool:
        """Wait until it exits or overflows. False if the time ran out first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._ended.wait()
        return self._ended.is_set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._close_stdin()
        for stream in self._outputs:
            while self._receive(stream):
                pass
            self._loop.remove_reader(stream.fileno())
            stream.close()
        await asyncio.shield(self.exited)

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._close_stdin()

    def _close_stdin(self) -> None:
        if not self._stdin.closed:
            self._loop.remove_writer(self._stdin.fileno())
            self._stdin.close()

    def _receive(self, stream: IO[bytes]) -> bool:
        """Take what is waiting, and say whether more may be."""
        try:
            chunk = os.read(stream.fileno(), 1 << 16)
        except BlockingIOError:
            return False
        self._outputs[stream] += chunk[: self._room]
        if chunk and self.on_output and stream is self._process.stdout:
            self.on_output(chunk)
        if len(chunk) > self._room:
            self.overflowed = True
            self._ended.set()
        self._room = max(0, self._room - len(chunk))
        if chunk and not self.overflowed:
            return True
        self._loop.remove_reader(stream.fileno())
        return False

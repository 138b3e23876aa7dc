"""A receiver, three workers and a Redis, each a process that can be killed, frozen or starved of disk."""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from benchmarks.service import Process, free_port, until
from pipeline_worker.store.connection import redis_problem
from pipeline_worker.store.embedded import embedded_redis

WORKERS = 3
SMALL_DISK_MB = 256
# The mount is seen only by this worker, and goes with it.
ON_SMALL_DISK = ("unshare", "--map-root-user", "--mount", "sh", "-c")
MOUNTING = f'mount -t tmpfs -o size={SMALL_DISK_MB}m none "$PIPELINE_WORKER_DATA_DIR" && exec "$0" "$@"'


class Fleet:
    """The first worker has a small disk of its own. The others share one."""

    def __init__(self, folder: Path, settings: dict[str, str], stack: AsyncExitStack) -> None:
        self.folder, self._settings, self._stack = folder, settings, stack
        self.port = free_port()
        # Not in `folder`: a socket's path may have only about 100 characters.
        self.temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._settings["TMPDIR"] = str(self.temporary)
        self.workers: dict[int, Process] = {}
        self.receiver: Process | None = None
        self.died: list[Process] = []
        """With no help from us."""

    async def _start(self, data: str, *arguments: str, ready: str, through: tuple[str, ...] = ()) -> Process:
        (self.folder / data).mkdir(exist_ok=True)
        settings = self._settings | {"PIPELINE_WORKER_DATA_DIR": str(self.folder / data)}
        process = await Process.start(self.folder, settings, *arguments, ready=ready, through=through)
        self._stack.push_async_callback(process.end, signal.SIGKILL)
        return process

    async def _end(self, process: Process | None, how: signal.Signals) -> None:
        if process and process.handle.returncode is not None:
            self.died.append(process)
        elif process:
            await process.end(how)

    async def replace_receiver(self, how: signal.Signals = signal.SIGKILL) -> None:
        await self._end(self.receiver, how)
        self.receiver = await self._start("shared", "web", "--port", str(self.port), ready="listening")

    async def replace_worker(self, number: int, how: signal.Signals = signal.SIGKILL) -> None:
        await self._end(self.workers.get(number), how)
        data, through = ("shared", ()) if number else ("small", (*ON_SMALL_DISK, MOUNTING))
        self.workers[number] = await self._start(data, "worker", ready='"working"', through=through)

    async def freeze(self, number: int, seconds: float) -> None:
        handle = self.workers[number].handle
        handle.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            handle.send_signal(signal.SIGCONT)

    async def kill_redis(self) -> None:
        """It is started again within a second, from its append-only file."""
        record, url = self.folder / "redis/server.lock", self._settings["PIPELINE_WORKER_REDIS_URL"]
        killed = record.read_text()
        os.kill(int(killed), signal.SIGKILL)

        async def back() -> bool:
            return record.read_text() not in ("", killed) and not await redis_problem(url)

        await until(back)

    @property
    def disks(self) -> list[Path]:
        return [Path(f"/proc/{self.workers[0].handle.pid}/root{self.folder}/small"), self.folder / "shared"]

    async def fill_disk(self, seconds: float) -> None:
        ballast = self.disks[0] / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            for _ in range(SMALL_DISK_MB + 1):
                file.write(bytes(1 << 20))
        await asyncio.sleep(seconds)
        ballast.unlink()

    async def stop(self) -> None:
        await asyncio.gather(
            *(self._end(one, signal.SIGTERM) for one in (self.receiver, *self.workers.values()))
        )


@asynccontextmanager
async def open_fleet(folder: Path, settings: dict[str, str]) -> AsyncIterator[tuple[Fleet, str]]:
    """Also gives the URL of its Redis."""
    async with embedded_redis(folder / "redis") as url, AsyncExitStack() as stack:
        fleet = Fleet(folder, settings | {"PIPELINE_WORKER_REDIS_URL": url}, stack)
        await asyncio.gather(fleet.replace_receiver(), *map(fleet.replace_worker, range(WORKERS)))
        yield fleet, url

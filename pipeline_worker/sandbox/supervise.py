"""Runs a command to its end, or stops it at its timeout or at a limit."""

import asyncio
import shutil
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

from pipeline_worker.errors import BadInput
from pipeline_worker.git.child import Child
from pipeline_worker.git.folders import disk_use
from pipeline_worker.sandbox.launch import JobFolders, Launch
from pipeline_worker.sandbox.protocol import Command, Finished, Limit
from pipeline_worker.sandbox.tether import tethered
from pipeline_worker.settings.sandbox import SandboxSettings

_LOOK_EVERY = 0.25
_WEIGH_EVERY = 30
_KILLED = 137
_SETTING: dict[Limit, str] = {
    "memory": "memory_mb",
    "processes": "processes",
    "disk": "disk_mb",
    "output": "output_mb",
}


class Supervisor:
    """Watches one job's commands. The kernel's own limits hold for each process; these are for the total."""

    def __init__(self, job: JobFolders, limits: SandboxSettings) -> None:
        self._job = job
        self._limits = limits
        self._disk = _DiskGauge(job.root, limits.disk_mb << 20)

    async def run(self, launch: Launch, command: Command) -> Finished:
        try:
            child = Child(
                launch.argv,
                env=launch.env,
                cwd=self._job.checkout,
                stdin=command.stdin,
                max_output=self._limits.output_mb << 20,
            )
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot start {command.argv[0][:200]!r}: {error}. Check the command.") from error
        child.on_output = command.on_output
        try:
            async with child, tethered(child.pid) if launch.tethered else nullcontext():
                limit, timed_out = await self._watch(child, command.timeout)
        except asyncio.CancelledError:
            if command.if_cancelled:
                command.if_cancelled(Finished(_KILLED, bytes(child.stdout), bytes(child.stderr)))
            raise
        if child.overflowed:
            limit = "output"
        elif not limit and self._disk.worth_weighing() and await asyncio.to_thread(self._disk.exceeded):
            limit = "disk"
        if limit:
            note = f"\nStopped at the {limit} limit. The operator can raise sandbox.{_SETTING[limit]}.\n"
            child.stderr += note.encode()
        status = child.exited.result()
        status = _KILLED if limit or timed_out else status if status >= 0 else 128 - status
        return Finished(status, bytes(child.stdout), bytes(child.stderr), timed_out, limit)

    async def _watch(self, child: Child, timeout: float) -> tuple[Limit | None, bool]:
        """Until it has ended. Gives the limit that it reached, and whether its time ran out."""
        deadline = time.monotonic() + timeout
        limit: Limit | None = None
        try:
            while not await child.ended(min(_LOOK_EVERY, deadline - time.monotonic())):
                limit = await asyncio.to_thread(self._exceeded, child.pid)
                if limit or time.monotonic() >= deadline:
                    break
            return limit, not (limit or child.overflowed or child.exited.done())
        finally:
            await _stop(child)

    def _exceeded(self, pid: int) -> Limit | None:
        processes = _descendants(pid)
        threads = resident = 0
        for process in processes:
            with suppress(psutil.Error):
                threads += process.num_threads()
                resident += process.memory_info().rss
        if threads > self._limits.processes:
            return "processes"
        allowed = self._limits.memory_mb << 20
        if resident > allowed and sum(map(_own_share, processes)) > allowed:
            return "memory"
        return "disk" if self._disk.worth_weighing() and self._disk.exceeded() else None


class _DiskGauge:
    """Adding up a folder is slow, so it waits until the disk's free space has fallen far enough to matter."""

    def __init__(self, folder: Path, allowed: int) -> None:
        self._folder = folder
        self._allowed = allowed
        self._note(0)

    def _note(self, used: int) -> None:
        self._alarm = shutil.disk_usage(self._folder).free - (self._allowed - used) // 2
        self._due = time.monotonic() + _WEIGH_EVERY

    def worth_weighing(self) -> bool:
        return shutil.disk_usage(self._folder).free < self._alarm or time.monotonic() > self._due

    def exceeded(self) -> bool:
        used = disk_use(self._folder)
        self._note(used)
        return used > self._allowed


def _own_share(process: psutil.Process) -> int:
    """Resident memory, with pages that processes share counted once. Slow to read."""
    with suppress(psutil.Error):
        with suppress(psutil.AccessDenied, AttributeError):
            return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    return 0


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


async def _stop(child: Child) -> None:
    """Kill from the inside, so that bubblewrap's exit proves that nothing is left."""
    if child.exited.done():
        return
    processes = await asyncio.to_thread(_descendants, child.pid)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    if processes:
        await asyncio.wait([child.exited], timeout=5)

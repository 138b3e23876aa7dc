"""What a command costs in a process of its own."""

import asyncio
import resource
import statistics
import subprocess
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.service import COMMAND


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    """Of every child process that ended meanwhile, so a simulator's git counts too."""
    printed: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu:.2f} s of CPU)"


@dataclass(frozen=True)
class Terminal:
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)

    async def call(self, *argv: str | Path, ok: Collection[int] = (0,)) -> Cost:
        began, used = time.perf_counter(), _children_cpu()
        ended = await asyncio.to_thread(
            subprocess.run,
            argv,
            cwd=self.folder,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
        )
        if ended.returncode not in ok:
            raise RuntimeError(f"{argv} exited with {ended.returncode}:\n{ended.stdout}{ended.stderr}")
        return Cost(time.perf_counter() - began, _children_cpu() - used, ended.stdout)

    async def run(self, *arguments: str, ok: Collection[int] = (0,)) -> Cost:
        return await self.call(COMMAND, *arguments, ok=ok)

    async def typical(self, *arguments: str, tries: int) -> Cost:
        return median_cost([await self.run(*arguments) for _ in range(tries)])


def median_cost(costs: Collection[Cost]) -> Cost:
    return Cost(statistics.median(one.seconds for one in costs), statistics.median(one.cpu for one in costs))


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

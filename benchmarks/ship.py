"""`run`, from the command to a merged change and a tidy tree, with an instant agent, check and CI."""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.report import Options, Row
from benchmarks.service import COMMAND, FORGES, LATENCY, many_files
from pipeline_worker.model import ForgeName
from pipeline_worker.simulator.forges import SimulatedForge, simulate

ROUNDS = 3
CONFIG = {".pipeline-worker.yml": "checks: [{name: test, run: 'true'}]"}


async def call(argv: list[str], folder: Path, environment: dict[str, str]) -> None:
    await asyncio.to_thread(
        subprocess.run, argv, cwd=folder, env=environment, capture_output=True, check=True
    )


async def time_run(
    forge: SimulatedForge, folder: Path, environment: dict[str, str]
) -> tuple[float, float, int]:
    """Seconds, seconds of CPU (the simulator's git included), and requests."""
    (folder / "notes.txt").write_text(f"{time.time()}\n")
    began, earlier = time.monotonic(), len(forge.requests)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    await call([str(COMMAND), "run"], folder, environment)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return time.monotonic() - began, used, len(forge.requests) - earlier


async def measure_one(name: ForgeName, size: int, root: Path) -> Row:
    folder = root / "shop"
    folder.mkdir(parents=True)
    async with simulate(name, root, personal_token=True) as forge:
        repo = await forge.create_repository(
            "acme/shop", many_files(size) | CONFIG, {"test": lambda: (0, "")}
        )
        repo.grant(user := forge.add_user("author"), "write")
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            f"PIPELINE_WORKER_{name.upper()}__URL": forge.url,
            f"PIPELINE_WORKER_{name.upper()}__TOKEN": forge.token_for(user),
            "PIPELINE_WORKER_AGENT__COMMAND": json.dumps(["echo", '{"subject": "docs: add a note"}']),
        }
        await call(["git", "clone", "--no-local", str(repo.git.folder), "."], folder, environment)
        await call(["git", "remote", "set-url", "origin", f"{repo.url}.git"], folder, environment)
        forge.latency = LATENCY
        first, *later = [await time_run(forge, folder, environment) for _ in range(1 + ROUNDS)]
        assert [change.state for change in repo.changes] == ["merged"] * (1 + ROUNDS)
    seconds, used, requests = map(statistics.median, zip(*later, strict=True))
    figure = f"{seconds:.1f} s, {used:.1f} s of CPU, {requests:g} requests; the first run {first[0]:.1f} s"
    return Row(f"`run` → merged and tidied, {name}, {size:,} files", figure)


async def measure(options: Options) -> list[Row]:
    cases = [*((name, 3000) for name in FORGES), (FORGES[0], 30_000)]
    return [await measure_one(name, size, options.folder / f"{name}-{size}") for name, size in cases]

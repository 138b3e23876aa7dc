"""`run`, from the command to a merged change and a tidy tree, with an instant agent, check and CI."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.report import Options, Row
from benchmarks.service import FORGES, LATENCY, environment_of, many_files
from benchmarks.timing import Cost, Terminal
from pipeline_worker.model import ForgeName
from pipeline_worker.simulator.forges import Repository, simulate

CONFIG = {".pipeline-worker.yml": "checks: [{name: test, run: 'true'}]"}
AGENT = ["echo", '{"subject": "docs: add a note"}']


@asynccontextmanager
async def cloned(
    name: ForgeName, size: int, root: Path, agent: list[str]
) -> AsyncIterator[tuple[Repository, Terminal]]:
    """A repository on a slow forge, and a terminal in its author's clone."""
    (root / "shop").mkdir(parents=True)
    async with simulate(name, root, personal_token=True) as forge:
        repo = await forge.create_repository(
            "acme/shop", many_files(size) | CONFIG, {"test": lambda: (0, "")}
        )
        repo.grant(user := forge.add_user("author"), "write")
        settings = {
            f"PIPELINE_WORKER_{name.upper()}__URL": forge.url,
            f"PIPELINE_WORKER_{name.upper()}__TOKEN": forge.token_for(user),
            "PIPELINE_WORKER_DATA_DIR": str(root / "data"),
            "PIPELINE_WORKER_AGENT__COMMAND": json.dumps(agent),
        }
        terminal = Terminal(root / "shop", environment_of(root, settings))
        await terminal.call("git", "clone", "--no-local", repo.git.folder, ".")
        await terminal.call("git", "remote", "set-url", "origin", f"{repo.url}.git")
        forge.latency = LATENCY
        yield repo, terminal


async def time_run(repo: Repository, terminal: Terminal) -> tuple[Cost, int]:
    """Also gives the requests made."""
    (terminal.folder / "notes.txt").write_text(f"{time.time()}\n")
    earlier = len(repo.forge.requests)
    return await terminal.run("run"), len(repo.forge.requests) - earlier


async def measure_one(name: ForgeName, size: int, options: Options) -> Row:
    async with cloned(name, size, options.folder / f"{name}-{size}", AGENT) as (repo, terminal):
        (first, _), (cost, requests) = [await time_run(repo, terminal) for _ in range(2)]
        assert [change.state for change in repo.changes] == ["merged"] * 2
    figure = f"{cost}, {requests} requests; the first run {first.seconds:.1f} s"
    return Row(f"`run` → merged and tidied, {name}, {size:,} files", figure)


async def measure(options: Options) -> list[Row]:
    cases = [*((name, 3000) for name in FORGES), (FORGES[0], 30_000)]
    return [await measure_one(*case, options) for case in cases]

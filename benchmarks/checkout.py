"""From a newly pushed commit to its files on disk, beside a depth-1 clone of the same commit."""

import asyncio
import base64
import os
import random
import statistics
import sysconfig
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.report import Options, Row
from benchmarks.service import LATENCY, many_files, until
from pipeline_worker.git import Clone, GitCache, folders
from pipeline_worker.model import Remote
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.simulator.gitstore import Files

ROUNDS = 5
TARGET = 2.5


@dataclass
class Ways:
    """Each gives the seconds until the work is usable. Clearing up afterwards is not counted for any."""

    folder: Path
    remote: Remote
    cache: GitCache
    sandbox: Sandbox

    def _open(self) -> AbstractAsyncContextManager[Clone]:
        async def remote() -> Remote:
            return self.remote

        return self.cache.open("key", remote)

    async def shallow_clone(self, branch: str) -> float:
        # The credential is sent unasked, as ours is, which spares the clone a round trip.
        basic = base64.b64encode(f"{self.remote.username}:{self.remote.password}".encode()).decode()
        argv = [
            "git",
            "-c",
            f"http.extraHeader=Authorization: Basic {basic}",
            "clone",
            "--quiet",
            "--depth=1",
        ]
        async with folders.throwaway(self.folder) as into:
            began = time.monotonic()
            git = await asyncio.create_subprocess_exec(
                *argv, f"--branch={branch}", self.remote.url, into, env={"PATH": os.environ["PATH"]}
            )
            if await git.wait():
                raise RuntimeError("git clone failed")
            return time.monotonic() - began

    async def checkout(self, commit: str) -> float:
        began = time.monotonic()
        async with self._open() as clone, self.sandbox.workspace(clone, commit) as job:
            await job.path()
            return time.monotonic() - began

    async def spare_is_ready(self) -> None:
        async with self._open() as clone:
            await until(lambda: self.sandbox.spares.ready(clone.objects.cache))

    async def diff(self, base: str, commit: str) -> tuple[float, int]:
        """Also gives the number of checkouts that exist by then."""
        began = time.monotonic()
        async with self._open() as clone, self.sandbox.workspace(clone, commit):
            await clone.diff(base, commit, attributes=base)
            return time.monotonic() - began, len(list(self.folder.glob("sandbox/jobs/*")))


def library_files(count: int = 3000) -> dict[str, bytes]:
    """Real source, from our pinned dependencies. It is larger than the generated, and compresses less."""
    root = Path(sysconfig.get_path("purelib"))
    paths = random.Random(0).sample(sorted(root.rglob("*.py")), count)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


async def measure(options: Options) -> list[Row]:
    generated = await _measure(options.folder / "generated", "generated", many_files())
    return generated + await _measure(options.folder / "real", "real", library_files())


async def _measure(folder: Path, kind: str, files: Files) -> list[Row]:
    async with simulate("gitlab", folder) as forge:
        repo = await forge.create_repository("acme/shop", files)
        name = f"{len(files):,} {kind} files ({sum(map(len, files.values())) / 1e6:.0f} MB)"
        # A forge serves from packs that are ready made.
        await repo.git.run("repack", "-adq")
        sandbox = await Sandbox.create(Settings(data_dir=folder))
        remote = Remote(f"{repo.url}.git", "oauth2", forge.bot_token())
        ways = Ways(folder, remote, GitCache(folder / "git"), sandbox)
        await ways.checkout(repo.head())
        await ways.cache.settle()

        async def push() -> str:
            return await repo.push(forge.owner, "topic", {"new.py": f"x = {time.monotonic_ns()}\n"})

        rows = []
        for forge.latency in (LATENCY, 0):
            rounds = []
            for _ in range(ROUNDS):
                await sandbox.close()
                without = await ways.checkout(await push())
                await ways.spare_is_ready()
                clone = await ways.shallow_clone("topic")
                rounds.append((await ways.checkout(await push()), without, clone))
            rows += _comparison(name, forge.latency, *map(statistics.median, zip(*rounds, strict=True)))
        await sandbox.close()
        forge.latency = LATENCY
        seconds, made = await ways.diff(repo.head(), await push())
        await ways.cache.close()
    return [
        *rows,
        Row(f"Diff of a new commit, {name}", f"{seconds:.2f} s, {made} checkouts", "none", made == 0),
    ]


def _comparison(name: str, latency: float, warm: float, without_spare: float, clone: float) -> list[Row]:
    return [
        Row(
            f"Checkout of a new commit, {name}, {latency * 1000:.0f} ms a request, {state}",
            f"{seconds:.2f} s; depth-1 clone {clone:.2f} s; {clone / seconds:.1f}x",
            f"≥ {TARGET}x",
            clone / seconds >= TARGET,
        )
        for state, seconds in (("spare ready", warm), ("no spare", without_spare))
    ]

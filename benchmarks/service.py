"""Real `web` and `worker` processes between a simulated forge and an instant scripted model."""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from arq import ArqRedis

from pipeline_worker.model import ForgeName
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.simulator.forges import Account, Repository, SimulatedForge, simulate
from pipeline_worker.simulator.model import ScriptedModel, scripted_model
from pipeline_worker.simulator.quiet import is_quiet
from pipeline_worker.store.connection import connect
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.lanes import Lanes
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.storage import Storage

FORGES: tuple[ForgeName, ...] = ("github", "gitlab")
LATENCY = 0.1
SETTLING_SECONDS = 900
COMMAND = Path(sys.executable).with_name("pipeline-worker")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def many_files(count: int = 3000) -> dict[str, str]:
    return {
        f"src/part{n % 60}/module{n}.py": "".join(
            f"def f{n}_{i}(x):\n    return x + {n * i}\n\n\n" for i in range(60)
        )
        for n in range(count)
    }


def environment_of(folder: Path, settings: dict[str, str]) -> dict[str, str]:
    """With nothing of this machine's but PATH."""
    return {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **settings}


async def until(condition: Callable[[], object], seconds: float = 120) -> None:
    async with asyncio.timeout(seconds):
        while not (await got if asyncio.iscoroutine(got := condition()) else got):
            await asyncio.sleep(0.01)


@dataclass
class Process:
    handle: asyncio.subprocess.Process
    log: Path

    @classmethod
    async def start(
        cls, folder: Path, settings: dict[str, str], *arguments: str, ready: str, through: Sequence[str] = ()
    ) -> "Process":
        """Returns once it has printed `ready`.

        `through` is a command that ends by becoming the one that follows it.
        """
        log = folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        environment = environment_of(folder, settings)
        with log.open("wb") as sink:
            handle = await asyncio.create_subprocess_exec(
                *through, COMMAND, *arguments, env=environment, cwd=folder, stdout=sink, stderr=sink
            )
        try:
            await until(lambda: ready in log.read_text() or handle.returncode is not None, SETTLING_SECONDS)
        except BaseException:
            handle.kill()
            raise
        if handle.returncode is not None:
            raise RuntimeError(log.read_text())
        return cls(handle, log)

    def megabytes(self) -> float:
        return float(psutil.Process(self.handle.pid).memory_info().rss / 1e6)

    async def end(self, how: signal.Signals = signal.SIGTERM) -> int:
        if self.handle.returncode is None:
            self.handle.send_signal(how)
        return await self.handle.wait()


@dataclass
class Served:
    forge: SimulatedForge
    model: ScriptedModel
    redis: ArqRedis
    folder: Path
    settings: dict[str, str]
    stack: AsyncExitStack
    workers: list[Process] = field(default_factory=list)
    web: Process = field(init=False)
    url: str = ""

    @property
    def author(self) -> Account:
        return self.forge.add_user("author")

    @property
    def maintainer(self) -> Account:
        return self.forge.add_user("maintainer")

    @property
    def storage(self) -> Storage:
        return redis_storage(self.redis, time.time, WorkerSettings())

    @property
    def lanes(self) -> Lanes:
        return self.storage.lanes

    async def start(self, *arguments: str, ready: str) -> Process:
        process = await Process.start(self.folder, self.settings, *arguments, ready=ready)
        self.stack.push_async_callback(process.end)
        return process

    async def add_worker(self) -> None:
        self.workers.append(await self.start("worker", ready="working"))

    async def project(
        self, files: dict[str, str], jobs: dict[str, object], path: str = "acme/shop"
    ) -> Repository:
        repo = await self.forge.create_repository(path, files, jobs)
        for user in (self.author, self.maintainer):
            repo.grant(user, "write")
        return repo

    async def crash(self) -> None:
        """`kill -9` the worker, and start another."""
        await self.workers.pop().end(signal.SIGKILL)
        await self.add_worker()

    async def settle(self) -> None:
        lanes = self.lanes
        await until(lambda: is_quiet(self.forge, lanes), SETTLING_SECONDS)


@asynccontextmanager
async def served(name: ForgeName, folder: Path, **variables: str) -> AsyncIterator[Served]:
    """The first job on a repository fills its cache, so leave that one out of a figure."""
    folder = folder / f"served-{time.monotonic_ns()}"
    folder.mkdir()
    async with AsyncExitStack() as stack:
        forge = await stack.enter_async_context(simulate(name, folder))
        model = await stack.enter_async_context(scripted_model())
        url = await stack.enter_async_context(embedded_redis(folder / "redis"))
        settings = forge.environment() | model.environment() | variables
        settings |= {"PIPELINE_WORKER_REDIS_URL": url, "PIPELINE_WORKER_DATA_DIR": str(folder / "data")}
        settings["PIPELINE_WORKER_SANDBOX__SETUP_HOSTS"] = "[]"
        service = Served(forge, model, connect(url), folder, settings, stack)
        stack.push_async_callback(service.redis.aclose, close_connection_pool=True)
        port = free_port()
        service.web, _ = await asyncio.gather(
            service.start("web", "--port", str(port), ready="listening"), service.add_worker()
        )
        service.url = f"http://127.0.0.1:{port}"
        forge.send_webhooks_to(service.url)
        yield service

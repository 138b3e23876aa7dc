"""Every page at two sizes of history, and webhook intake beside 50 live traces, on a real `web` process."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from uuid import uuid4

import aiohttp
import psutil
from msgspec import json

from benchmarks.history import made_up_run, store_runs, store_totals
from benchmarks.pickup import spread
from benchmarks.report import Options, Row
from benchmarks.service import Process, free_port
from bot.web.access.people import People
from bot.web.access.sessions import COOKIE, Sessions
from pipeline_worker.engine.run import Run
from pipeline_worker.forge.signin import Grant, Reach
from pipeline_worker.model import Repo, User
from pipeline_worker.orders import Sender
from pipeline_worker.settings import Settings
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.runs import RunQuery, RunView
from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.storage import Storage

SIZES = (10_000, 100_000)
REPOS = [Repo("gitlab", number, f"acme/project-{number}") for number in range(1, 201)]
SEEN = REPOS[::4]
TARGET_MS = 100
REQUESTS = 11
TRACES = 50
STEP_SECONDS = 5
ROUNDS = 2
ROUND_SECONDS = 3
WEBHOOKS_A_SECOND = 200
SECRET = "benchmark"
PUSH = {
    "object_kind": "push",
    "project": {"id": 1, "path_with_namespace": "acme/project-1"},
    "ref": "refs/heads/feature",
    "before": "a" * 40,
    "after": "b" * 40,
    "user_id": 1,
    "user_username": "author",
}


class Views(NamedTuple):
    """Milliseconds. The first view also compiles the template, and for the insights reads earlier days."""

    operator: float
    person: float
    first: float

    def __str__(self) -> str:
        return f"{self.operator:.0f}, {self.person:.0f} ms (first {self.first:.0f})"


async def measure(options: Options) -> list[Row]:
    (usual, _), (tenfold, under_load) = [await _measure(options.folder / str(runs), runs) for runs in SIZES]
    rows = []
    for name in usual:
        slowest = max(*usual[name][:2], *tenfold[name][:2])
        rows.append(Row(name, f"{usual[name]}; {tenfold[name]}", f"≤ {TARGET_MS} ms", slowest <= TARGET_MS))
    return rows + under_load


async def _measure(folder: Path, runs: int) -> tuple[dict[str, Views], list[Row]]:
    folder.mkdir()
    async with AsyncExitStack() as stack:
        url, port = await stack.enter_async_context(embedded_redis(folder / "redis")), free_port()
        redis, base = await stack.enter_async_context(connect(url)), f"http://127.0.0.1:{port}"
        storage = redis_storage(redis, time.time, WorkerSettings(lease_seconds=600))
        await store_runs(storage, REPOS, runs)
        await store_totals(redis, REPOS)
        given = {"REDIS_URL": url, "GITLAB__URL": base, "GITLAB__WEBHOOK_SECRET": SECRET}
        given |= {"DASHBOARD__GITLAB__CLIENT_ID": "id", "DASHBOARD__GITLAB__CLIENT_SECRET": SECRET}
        settings = {f"PIPELINE_WORKER_{name}": value for name, value in given.items()}
        web = await Process.start(folder, settings, "web", "--port", str(port), ready="listening")
        stack.push_async_callback(web.end)
        operator, person = [
            await stack.enter_async_context(
                aiohttp.ClientSession(base, cookies={COOKIE: cookie}, connector=aiohttp.TCPConnector(limit=0))
            )
            for cookie in await sessions(storage)
        ]
        pages = {
            name: await _page(path, operator, person) for name, path in (await _paths(storage, runs)).items()
        }
        if runs < max(SIZES):
            return pages, []
        rows, memory = await _intake(storage, operator, psutil.Process(web.handle.pid)), web.megabytes()
        return pages, [
            *rows,
            Row("Resident memory of `web` after that", f"{memory:.0f} MB", "≤ 100 MB", memory <= 100),
        ]


async def sessions(storage: Storage) -> list[str]:
    """The person was checked tomorrow, so that the forge, which is not there, is never asked again."""
    people = People(storage.shelf, Settings, lambda: time.time() + DAY)
    forge: Any = SimpleNamespace(forge="gitlab", secret=SECRET)
    forge.user = lambda _: asyncio.sleep(0, User(1, "maintainer"))
    forge.reach = lambda _: asyncio.sleep(0, [Reach(repo, writable=True) for repo in SEEN])
    senders = Sender(), await people.admit(forge, Grant())
    return [await Sessions(storage.shelf, people).open(sender, DAY) for sender in senders]


async def _paths(storage: Storage, runs: int) -> dict[str, str]:
    one = f"repository={SEEN[0].path}"
    old = await storage.runs.view(f"{runs // 100:016x}")
    [pipeline], _ = await storage.runs.list(RunQuery([SEEN[0].key], ["pipeline"], limit=1))
    return {
        "Runs": "/runs",
        "Runs, by kind and status": "/runs?kind=review&status=failed",
        "Runs, of one repository": f"/runs?{one}",
        "Runs, near the oldest": f"/runs?before={old and old.cursor}",
        "One run": f"/runs/{pipeline.id}",
        "Pipelines": "/pipelines",
        "One pipeline": f"/pipelines/{pipeline.id}",
        "Start work": "/pipelines/new",
        "Approvals": "/approvals",
        "Events": "/events",
        "Audit": "/audit",
        "Insights": "/insights",
        "Insights, 30 days": "/insights?days=30",
        "Repositories": "/repositories",
        "Memory": f"/repositories/memory?{one}",
        "API tokens": "/tokens",
        "`/healthz`": "/healthz",
        "`/metrics`": "/metrics",
        "API list of runs": "/api/v1/runs",
        "API list of 100 pipelines": "/api/v1/pipelines?limit=100",
    }


async def _page(path: str, *visitors: aiohttp.ClientSession) -> Views:
    times = [[await _timed(http.get(path)) for _ in range(REQUESTS)] for http in visitors]
    return Views(*map(statistics.median, times), max(own[0] for own in times))


async def _timed(request: Any, status: int = 200) -> float:
    began = time.perf_counter()
    async with request as response:
        body = await response.read()
    if response.status != status or response.history:
        raise RuntimeError(f"{response.url} answered {response.status}: {body[-500:]!r}")
    return (time.perf_counter() - began) * 1000


async def _intake(storage: Storage, http: aiohttp.ClientSession, web: psutil.Process) -> list[Row]:
    """The runs move in both conditions, which take turns. Only the open pages differ."""
    runs = [made_up_run(f"f{n:015x}", REPOS[n], "fix-ci", time.time()) for n in range(TRACES)]
    lags: list[float] = []
    times: dict[bool, list[float]] = {False: [], True: []}
    cpu = dict.fromkeys(times, 0.0)
    async with asyncio.TaskGroup() as tasks:
        workers = [tasks.create_task(_keep_stepping(storage, run, n / TRACES)) for n, run in enumerate(runs)]
        await asyncio.sleep(2)
        for watched in (False, True) * ROUNDS:
            readers = [tasks.create_task(_read_like_a_browser(http, run, lags)) for run in runs if watched]
            await asyncio.sleep(2)
            before = sum(web.cpu_times()[:2])
            times[watched] += await _send_webhooks(http)
            cpu[watched] += sum(web.cpu_times()[:2]) - before
            for reader in readers:
                reader.cancel()
        for worker in workers:
            worker.cancel()

    def row(watched: bool) -> Row:
        own, share = times[watched], cpu[watched] / (ROUNDS * ROUND_SECONDS)
        figure = f"{spread(own)}; `web` uses {share:.0%} of a core"
        return Row(f"Webhook answered, {WEBHOOKS_A_SECOND} a second, {TRACES * watched} live traces", figure)

    return [row(False), row(True), Row("Step saved → in its trace, meanwhile", spread(lags))]


async def _send_webhooks(http: aiohttp.ClientSession) -> list[float]:
    sent, began = [], time.monotonic()
    for number in range(WEBHOOKS_A_SECOND * ROUND_SECONDS):
        await asyncio.sleep(max(began + number / WEBHOOKS_A_SECOND - time.monotonic(), 0))
        headers = {"X-Gitlab-Token": SECRET, "X-Gitlab-Event": "Push Hook", "Idempotency-Key": uuid4().hex}
        sent.append(
            asyncio.create_task(_timed(http.post("/webhooks/gitlab", json=PUSH, headers=headers), 202))
        )
    return await asyncio.gather(*sent)


async def _keep_stepping(storage: Storage, run: Run, phase: float) -> None:
    run.state, subject = "running", run.all(Subject)[0]
    await storage.lanes.send([Signal("start", subject, time.time())])
    lease = await storage.lanes.acquire(subject.lane)
    assert lease
    lease.lane.runs.append(run)
    pause = phase * STEP_SECONDS
    while True:
        await lease.save()
        await storage.runs.show(RunView.of(run))
        await asyncio.sleep(pause)
        pause, run.since = STEP_SECONDS, time.time()
        run.record("done", (), run.since, "Checks pass.")


async def _read_like_a_browser(http: aiohttp.ClientSession, run: Run, lags: list[float]) -> None:
    """Which fetches the page again whenever the run has moved on."""
    async with http.get(f"/runs/{run.id}/trace", raise_for_status=True) as stream:
        async for line in stream.content:
            if line.startswith(b"data: ") and json.decode(line[6:])["keep"]:
                lags.append((time.time() - run.since) * 1000)
                await _timed(http.get(f"/runs/{run.id}"))

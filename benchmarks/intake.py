"""CPU for each stored webhook, beside servers that store nothing.

wrk posts real, signed GitHub payloads, each under a new delivery id. The servers take turns, and each figure
is the median of the rounds. CPU is the server process's own, user and system; Redis's is given apart.
"""

import asyncio
import hmac
import os
import re
import shutil
import statistics
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from redis.asyncio import Redis

from benchmarks.report import Options, Row
from pipeline_worker.forge.webhooks import github
from pipeline_worker.forge.webhooks.payload import Ignored
from pipeline_worker.store.connection import connect
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.jobs import ROUTING_QUEUE

PROBOT = "probot@14.3.2"
SECRET = "benchmark"
PAYLOAD_BYTES = range(13_000, 24_000)
ROUNDS = 5
ROUND_SECONDS = 1

BARE_SERVER = """
import asyncio, hmac, os, sys, uvloop
from aiohttp import web
secret = os.environ["SECRET"].encode()
async def receive(request):
    expected = "sha256=" + hmac.digest(secret, await request.read(), "sha256").hex()
    authentic = hmac.compare_digest(expected, request.headers["X-Hub-Signature-256"])
    return web.Response(status=202 if authentic else 401)
async def main():
    app = web.Application()
    app.router.add_post("/webhooks/github", receive)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", file=sys.stderr, flush=True)
    await asyncio.Event().wait()
(uvloop.run if "uvloop" in sys.argv else asyncio.run)(main())
"""
PROBOT_SERVER = """
import { createServer } from "node:http";
import { createNodeMiddleware, Probot } from "probot";
const probot = new Probot({
  appId: 1, privateKey: process.env.KEY, secret: process.env.SECRET,
  logLevel: "error", baseUrl: "http://forge.invalid",
});
const receive = await createNodeMiddleware(
  (app) => app.onAny(async () => {}), { probot, webhooksPath: "/webhooks/github" });
const server = createServer(receive).listen(
  0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}`));
"""
LOAD_SCRIPT = """
local heads, tails, sent, run = {}, {}, 0, ""
function init(args)
  run = args[1]
  for i = 2, #args, 3 do
    local text = wrk.format("POST", nil, {
      ["Content-Type"] = "application/json", ["X-GitHub-Delivery"] = "<id>",
      ["X-GitHub-Event"] = args[i + 1], ["X-Hub-Signature-256"] = args[i + 2],
    }, io.open(args[i], "rb"):read("*a"))
    heads[#heads + 1], tails[#tails + 1] = text:match("^(.-)<id>(.*)$")
  end
end
function request()
  sent = sent + 1
  local turn = sent % #heads + 1
  return heads[turn] .. run .. sent .. tails[turn]
end
"""


@dataclass(frozen=True)
class Server:
    pid: int
    url: str


@dataclass(frozen=True)
class Sample:
    cpu: float
    """Microseconds a request, as is `redis_cpu`."""
    redis_cpu: float
    per_second: float


@dataclass(frozen=True)
class Load:
    script: Path
    payloads: list[str]
    redis: Redis

    async def sample(self, server: Server, connections: int, *, stores: bool) -> Sample:
        await self.redis.flushall()
        redis_pid = (await self.redis.info("server"))["process_id"]
        before, redis_before = _cpu_seconds(server.pid), _cpu_seconds(redis_pid)
        shape = ["-t1", f"-c{connections}", f"-d{ROUND_SECONDS}", f"-s{self.script}"]
        url = f"{server.url}/webhooks/github"
        _, report = await _run("wrk", *shape, url, "--", uuid4().hex, *self.payloads)
        counted = re.search(r"([1-9]\d*) requests in", report)
        if not counted or "Non-2xx" in report:
            raise RuntimeError(f"{url} did not accept every request:\n{report}")
        answered = int(counted[1])
        if stores and await self.redis.zcard(ROUTING_QUEUE) < answered:
            raise RuntimeError("Some webhooks were answered but not stored.")
        return Sample(
            (_cpu_seconds(server.pid) - before) / answered * 1e6,
            (_cpu_seconds(redis_pid) - redis_before) / answered * 1e6,
            answered / ROUND_SECONDS,
        )


async def measure(options: Options) -> list[Row]:
    if options.data is None or not shutil.which("wrk") or sys.platform != "linux":
        return [Row("CPU per stored webhook", "not measured: needs Linux, wrk and the real payloads")]
    script = options.folder / "load.lua"
    script.write_text(LOAD_SCRIPT)
    async with AsyncExitStack() as stack:
        redis_url = await stack.enter_async_context(embedded_redis(options.folder / "redis"))
        load = Load(script, _payloads(options.data), await stack.enter_async_context(connect(redis_url)))
        servers = {
            name: await stack.enter_async_context(_running(command, variables, options.folder))
            for name, (command, variables) in (await _programs(options.folder, redis_url)).items()
        }
        for name, server in [*servers.items()] * 2:
            await load.sample(server, 32, stores=name == "web")  # warms up caches and Node's compiler
        rows = []
        for connections in (32, 1):
            samples: dict[str, list[Sample]] = {name: [] for name in servers}
            for _ in range(ROUNDS):
                for name, server in servers.items():
                    samples[name].append(await load.sample(server, connections, stores=name == "web"))
            rows += _rows(samples, connections)
        memory = _resident_megabytes(servers["web"].pid)
        beside = (
            f" (Probot {_resident_megabytes(servers['Probot'].pid):.0f} MB)" if "Probot" in servers else ""
        )
        return [*rows, Row("Resident memory of `web`", f"{memory:.0f} MB{beside}", "≤ 100 MB", memory <= 100)]


def _rows(samples: dict[str, list[Sample]], connections: int) -> list[Row]:
    ours = samples["web"]
    work = f"CPU per stored webhook, {connections} connection{'s' if connections > 1 else ''}"
    rows = [
        Row(
            work,
            f"{statistics.median(each.cpu for each in ours):.0f} µs, "
            f"and {statistics.median(each.redis_cpu for each in ours):.0f} µs in Redis; "
            f"{statistics.median(each.per_second for each in ours):,.0f} a second",
        )
    ]
    for name, limit in (
        ("bare aiohttp + HMAC", 1.4),
        ("bare aiohttp + HMAC on uvloop", None),
        ("Probot", 0.6),
    ):
        if name not in samples:
            rows.append(Row(f"{work}, against {name}", f"not measured: needs node, and npm to get {PROBOT}"))
            continue
        ratio = statistics.median(we.cpu / they.cpu for we, they in zip(ours, samples[name], strict=True))
        figure = f"{ratio:.2f}x of {statistics.median(each.cpu for each in samples[name]):.0f} µs"
        verdict = (f"≤ {limit}x", ratio <= limit) if limit and connections > 1 else ("", None)
        rows.append(Row(f"{work}, against {name}", figure, *verdict))
    return rows


def _payloads(data: Path) -> list[str]:
    """File, event name and signature of each payload of a usual size that the receiver stores."""
    arguments: list[str] = []
    for file in sorted(data.glob("forges/github/*.json")):
        body, event = file.read_bytes(), file.name.partition(".")[0]
        if len(body) in PAYLOAD_BYTES:
            with suppress(Ignored):
                github.reduce({"X-GitHub-Event": event}, body, 0)
                arguments += (
                    str(file),
                    event,
                    "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex(),
                )
    return arguments


async def _programs(folder: Path, redis_url: str) -> dict[str, tuple[list[str], dict[str, str]]]:
    python = [sys.executable, "-Pc"]
    ours = {"PIPELINE_WORKER_REDIS_URL": redis_url, "PIPELINE_WORKER_GITHUB__WEBHOOK_SECRET": SECRET}
    programs = {
        "web": ([*python, "from bot.cli import main; main()", "web", "--port", "0"], ours),
        "bare aiohttp + HMAC": ([*python, BARE_SERVER], {"SECRET": SECRET}),
        "bare aiohttp + HMAC on uvloop": ([*python, BARE_SERVER, "uvloop"], {"SECRET": SECRET}),
    }
    node = shutil.which("node")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder), PROBOT]
    if node and shutil.which("npm") and (await _run(*install))[0] == 0:
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        variables = {"SECRET": SECRET, "KEY": key.decode(), "NODE_ENV": "production"}
        programs["Probot"] = ([node, "--input-type=module", "--eval", PROBOT_SERVER], variables)
    return programs


@asynccontextmanager
async def _running(command: list[str], variables: dict[str, str], folder: Path) -> AsyncIterator[Server]:
    log = folder / f"{uuid4().hex}.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, env={"HOME": str(folder), **variables}, stdout=output, stderr=output
        )
    try:
        while not (url := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            if process.returncode is not None:
                raise RuntimeError(f"A server did not start:\n{log.read_text()}")
            await asyncio.sleep(0.05)
        yield Server(process.pid, url[0])
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def _run(*command: str) -> tuple[int | None, str]:
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode(errors="replace")


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

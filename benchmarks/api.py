"""Every API call, MCP tool and command that reads the service's store, with 1,000 runs and with 10,000."""

import json
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import msgspec

from benchmarks.history import store_runs
from benchmarks.pages import REPOS, sessions
from benchmarks.report import Options, Row, at_both_sizes
from benchmarks.scripts import script_everything
from benchmarks.service import Served, environment_of, served
from benchmarks.timing import Terminal
from bot.web.access.sessions import COOKIE
from bot.web.access.viewer import SCOPES
from bot.web.operations.catalogue import OPERATIONS

SIZES = (1000, 10_000)
READS = 7
ACTIONS = 3
KEEP_EVERYTHING = {"PIPELINE_WORKER_RETENTION__RUN_DAYS": "60"}
SHOP = "acme/shop"


@dataclass
class Client:
    http: aiohttp.ClientSession
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    async def api(self, name: str, *, expect: int = 200, **given: object) -> Any:
        [operation] = [one for one in OPERATIONS if one.name == name]
        path = "/api/v1" + operation.path.format(**given)
        rest = {key: value for key, value in given.items() if f"{{{key}}}" not in operation.path}
        sent = {"params" if operation.read_only else "json": rest}
        label = f"`{operation.method} {operation.path}`" + ", refused" * (expect != 200)
        return await self.send(label, operation.method, path, expect, **sent)

    async def tool(self, name: str, *, expect: int = 200, **given: object) -> Any:
        call = {"name": name.replace(".", "__"), "arguments": given}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        result = (await self.send(f"MCP `{call['name']}`", "POST", "/mcp", 200, json=body))["result"]
        if result.get("isError", False) != (expect != 200):
            raise RuntimeError(f"{name} answered {result}")
        return result.get("structuredContent")

    async def send(self, label: str, method: str, path: str, expect: int, **sent: Any) -> Any:
        began = time.perf_counter()
        async with self.http.request(method, path, **sent) as response:
            body = await response.read()
        self.times[label].append((time.perf_counter() - began) * 1000)
        if response.status not in ((200, 202) if expect == 200 else (expect,)):
            raise RuntimeError(f"{method} {path} answered {response.status}: {body[:500]!r}")
        return json.loads(body) if response.content_type == "application/json" else body


async def act(service: Served, client: Client, call: Any) -> dict[str, str]:
    """Takes a pipeline through every action, by `call`, and leaves another waiting at its gate."""

    async def done(action: Any) -> Any:
        answer = await action
        await service.settle()
        return answer

    first = (await done(call("pipelines.start", repository=SHOP, request="Add a status page")))["id"]
    gate = await client.api("gates.get", id=first)
    await done(client.api("gates.decide", id=first, digest=gate["digest"], decision="approve"))
    await done(call("pipelines.advance", id=first, expect=409))
    await done(call("runs.stop", id=first))
    second = (await done(call("runs.retry", id=first)))["id"]
    await done(call("pipelines.abandon", id=second))
    last: dict[str, str] = await done(call("pipelines.start", repository=SHOP, request="Add a help page"))
    return last


async def read(client: Client, answer: dict[str, str]) -> None:
    known = {"id": answer["id"], "order": answer["order"], "repository": SHOP}
    for operation in (one for one in OPERATIONS if one.read_only):
        fields = msgspec.structs.fields(operation.takes)
        given = {one.name: known[one.name] for one in fields if one.required}
        for call in (client.api, client.tool)[: 1 + operation.tool] * READS:
            await call(operation.name, **given)
    for _ in range(READS):
        await client.send("`GET /openapi.json`", "GET", "/api/v1/openapi.json", 200)


async def view_pages(service: Served, client: Client, run: str) -> None:
    """Those that need a worker, a real turn or the operator."""
    pages = {
        "Configuration": f"/repositories/configuration?repository={SHOP}",
        "One turn": f"/runs/{run}/turns/1",
        "Doctor": "/doctor",
    }
    operator, _ = await sessions(service.storage)
    async with aiohttp.ClientSession(service.url, cookies={COOKIE: operator}) as http:
        for name, path in [*pages.items()] * READS:
            await Client(http, client.times).send(f"Page: {name}", "GET", path, 200, allow_redirects=False)


async def commands(terminal: Terminal, run: str) -> dict[str, object]:
    named = ("token list", "token link", "token revoke bench", "activity", "export runs", "doctor")
    costs: dict[str, object] = {
        f"`{words}`": await terminal.run(*words.split(), ok=(0, 1) if words == "doctor" else (0,))
        for words in named
    }
    return costs | {"`transcript`": await terminal.run("transcript", run)}


async def start_ups(service: Served) -> dict[str, object]:
    figures: dict[str, object] = {}
    for words, ready in (("web --port 0", "listening"), ("worker", "working"), ("serve --port 0", "Ready.")):
        began = time.perf_counter()
        process = await service.start(*words.split(), ready=ready)
        figures[f"`{words.split()[0]}`, until it is ready"] = f"{time.perf_counter() - began:.2f} s"
        await process.end()
    return figures


async def measure_one(options: Options, runs: int) -> tuple[dict[str, object], float]:
    """Also gives the memory of `web`."""
    async with served("github", options.folder, **KEEP_EVERYTHING) as service:
        script_everything(service.model)
        await service.project({"README.md": "Shop\n"}, {}, SHOP)
        await store_runs(service.storage, REPOS, runs)
        terminal = Terminal(service.folder, environment_of(service.folder, service.settings))
        created = await terminal.run("token", "create", "bench", "--scope", ",".join(SCOPES))
        headers = {
            "Authorization": f"Bearer {created.printed.strip()}",
            "Accept": "application/json, text/event-stream",
        }
        async with aiohttp.ClientSession(service.url, headers=headers) as http:
            client = Client(http)
            for call in (client.api, client.tool) * ACTIONS:
                answer = await act(service, client, call)
                await client.api("memory.edit", repository=SHOP, text=f"The run {answer['id']} waits.")
            await read(client, answer)
            await view_pages(service, client, answer["id"])
        figures: dict[str, object] = {
            label: f"{statistics.median(times):.0f} ms"
            for label, times in sorted(client.times.items(), key=lambda one: one[0].startswith("MCP"))
        }
        figures["The first MCP call, which loads the SDK"] = (
            f"{client.times['MCP `pipelines__start`'][0]:.0f} ms"
        )
        figures |= {"`token create`": created} | await commands(terminal, answer["id"])
        return figures | await start_ups(service), service.web.megabytes()


async def measure(options: Options) -> list[Row]:
    (usual, _), (tenfold, memory) = [await measure_one(options, runs) for runs in SIZES]
    resident = Row("Resident memory of `web`, with MCP in use", f"{memory:.0f} MB", "≤ 100 MB", memory <= 100)
    return [*at_both_sizes(usual, tenfold), resident]

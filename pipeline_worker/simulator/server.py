"""The HTTP server: records each request, applies latency and faults, and finds its handler."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from pipeline_worker.simulator import smart_http
from pipeline_worker.simulator.routing import Answer, Call, Refusal
from pipeline_worker.simulator.site import SimulatedForge
from pipeline_worker.simulator.traffic import Request

Work = Callable[[], Awaitable[Answer]]
MUTATION_ACTIONS = {
    "resolveReviewThread": "resolve",
    "addPullRequestReviewThreadReply": "reply",
    "addReaction": "react",
    "enablePullRequestAutoMerge": "merge",
    "enqueuePullRequest": "merge",
    "createCommitOnBranch": "commit",
}


def _parse_body(request: Request, body: bytes) -> None:
    try:
        request.json = json.loads(body) if body else None
    except ValueError:
        if "x-www-form-urlencoded" not in request.headers.get("content-type", ""):
            raise Refusal(400, "Problems parsing JSON") from None
        request.json = dict(parse_qsl(body.decode(errors="replace")))


def _classify(request: Request, action: str) -> None:
    fields = request.json if isinstance(request.json, dict) else {}
    request.action = "approve" if fields.get("event") == "APPROVE" else action
    if request.path.endswith("/api/graphql"):
        request.kind = "graphql"
        names = re.findall(r"(\w+)\s*\(", str(fields.get("query")))
        request.action = next((MUTATION_ACTIONS[n] for n in names if n in MUTATION_ACTIONS), "graphql")
    elif action == "download":
        request.kind = "download"


async def _call(call: Call[Any]) -> Answer:
    try:
        call.forge.admit(call)
        call.request.user = getattr(call, "user", None)
        result = await call.route.handler(call)
    except Refusal as refusal:
        result = call.forge.error(refusal.status, refusal.message)
        result.body |= refusal.details
    answer = result if isinstance(result, Answer) else Answer(result)
    answer.headers |= call.headers
    return answer


async def _give(answer: Answer) -> Answer:
    return answer


def _find_work(forge: SimulatedForge, request: Request, body: bytes) -> Work:
    if work := smart_http.find_work(forge, request, body):
        return work
    try:
        _parse_body(request, body)
    except Refusal as refusal:
        return partial(_give, forge.error(refusal.status, refusal.message))
    for route in (route for group in forge.routes() for route in group.routes):
        if route.method == request.method and (match := route.pattern.fullmatch(request.path)):
            _classify(request, route.action)
            parts = {name: unquote(value) for name, value in match.groupdict().items() if value}
            return partial(_call, Call(forge, request, route, parts))
    forge.unknown_requests.append(request)
    return partial(_give, forge.error(404))


async def _do(forge: SimulatedForge, work: Work) -> Answer:
    try:
        return await work()
    except Exception as error:  # raised again by `settle`, or on leaving `simulate`
        forge.crashes.append(error)
        return forge.error(500)


async def _answer(forge: SimulatedForge, request: Request, work: Work) -> Answer | None:
    """None drops the connection."""
    fault = forge.take_fault(request)
    await asyncio.sleep(forge.latency)
    if not fault:
        return await _do(forge, work)
    answer = await _do(forge, work) if fault.effect in ("drop", "hold_answer") else None
    fault.reached.set()
    if fault.effect in ("hold", "hold_answer"):
        await fault.released.wait()
        return answer or await _do(forge, work)
    request.injected = True
    if fault.effect == "drop":
        return None
    return forge.error(fault.status) if fault.effect == "status" else forge.rate_limited(fault)


async def _handle(forge: SimulatedForge, incoming: web.BaseRequest) -> web.StreamResponse:
    path, prefix = incoming.rel_url.raw_path, forge.options.prefix
    headers = {name.lower(): value for name, value in incoming.headers.items()}
    path = path.removeprefix(prefix) if path.startswith(prefix) else f"(outside {prefix}){path}"
    request = Request(incoming.method, path, list(incoming.query.items()), headers, time.monotonic())
    forge.requests.append(request)
    answer = await _answer(forge, request, _find_work(forge, request, await incoming.content.read()))
    request.finished = time.monotonic()
    if answer is None:
        if incoming.transport:
            incoming.transport.close()
        return web.Response()
    request.status = answer.status
    if answer.body is None or isinstance(answer.body, bytes):
        return web.Response(body=answer.body, status=answer.status, headers=answer.headers)
    request.answer = answer.body
    # GitLab names no charset, and python-gitlab compares the whole header.
    kind = "application/json" + ("; charset=utf-8" if forge.name == "github" else "")
    body = json.dumps(answer.body).encode()
    if (request.method, answer.status) == ("GET", 200):
        answer.headers["ETag"] = f'W/"{hashlib.sha256(body).hexdigest()[:32]}"'
        if headers.get("if-none-match") == answer.headers["ETag"]:
            request.status, request.answer = 304, None
            forge.not_modified += 1
            return web.Response(status=304, headers=answer.headers)
    return web.Response(body=body, status=answer.status, headers={"Content-Type": kind, **answer.headers})


@asynccontextmanager
async def serving(forge: SimulatedForge) -> AsyncIterator[None]:
    runner = web.ServerRunner(web.Server(partial(_handle, forge), access_log=None), shutdown_timeout=0.05)
    await runner.setup()
    try:
        for port in (forge.options.port, 0):
            await web.TCPSite(runner, "127.0.0.1", port).start()
        origin, forge.storage_url = (f"http://{host}:{port}" for host, port in runner.addresses)
        forge.url = origin + forge.options.prefix
        yield
    finally:
        await runner.cleanup()

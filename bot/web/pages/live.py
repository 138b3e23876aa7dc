"""A run's trace as server-sent events: replayed, then followed until the run ends."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web
from msgspec import json
from redis import RedisError

from bot.web.access.guard import HEADERS, site_of, viewer_of
from bot.web.access.sessions import COOKIE
from bot.web.operations.finding import visible_view
from bot.web.pages.trace import Trace
from bot.web.pages.watcher import WATCHER, Watch
from pipeline_worker.errors import Problem

HEARTBEAT_SECONDS = 15
"""Also how often the reader's session and access are checked again."""
STREAM = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}

routes = web.RouteTableDef()


@routes.get("/runs/{id}/trace", allow_head=False)
async def follow(request: web.Request) -> web.StreamResponse:
    viewer = viewer_of(request)
    view = await visible_view(site_of(request), viewer, request.match_info["id"])
    with request.app[WATCHER].watching(view.id, viewer.sender.key) as (watch, news):
        response = web.StreamResponse(headers={**HEADERS, **STREAM})
        # The reader has left or lost access, or Redis is away. A browser asks again, and is told which.
        with suppress(Problem, RedisError, OSError):
            await response.prepare(request)
            await _stream(request, response, watch, news)
    return response


async def _stream(request: web.Request, out: web.StreamResponse, watch: Watch, news: asyncio.Event) -> None:
    site, sent, checked = site_of(request), None, time.monotonic()
    while not (watch.gone or request.app[WATCHER].closed):
        news.clear()
        if time.monotonic() - checked >= HEARTBEAT_SECONDS:
            viewer, checked = await site.sessions.viewer(request.cookies[COOKIE]), time.monotonic()
            await visible_view(site, viewer, request.match_info["id"])
        trace = watch.trace
        async with asyncio.timeout(HEARTBEAT_SECONDS):
            await out.write(_event(sent, trace) if trace and trace != sent else b":\n\n")
        if trace and trace.ended:
            return
        sent = trace
        with suppress(TimeoutError):
            await asyncio.wait_for(news.wait(), HEARTBEAT_SECONDS)


def _event(sent: Trace | None, trace: Trace) -> bytes:
    """Keep so many rows and add these. A run that restarts, or joins its children, rewrites earlier rows."""
    pairs = list(zip(sent.rows if sent else (), trace.rows, strict=False))
    keep = next((at for at, (old, new) in enumerate(pairs) if old != new), len(pairs))
    news = {"keep": keep, "rows": "".join(trace.rows[keep:]), "version": trace.version, "ended": trace.ended}
    return b"data: %b\n\n" % json.encode(news)

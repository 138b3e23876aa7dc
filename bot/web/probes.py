"""The two probes that a receiver and a worker both answer."""

import asyncio

from aiohttp import web
from arq import ArqRedis
from redis import RedisError

from pipeline_worker.store.intake import PATIENCE_SECONDS


def add_probes(app: web.Application, redis: ArqRedis) -> web.Application:
    async def health(_request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readiness(_request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await redis.ping()
        except (RedisError, OSError):
            return web.Response(status=503, text="Redis is not reachable.")
        return web.Response(text="ok")

    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", readiness)
    return app

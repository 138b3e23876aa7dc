"""The receiver's routes."""

import time
from collections.abc import Callable, Sequence

from aiohttp import web
from arq import ArqRedis

from bot.web.access.guard import MAX_BODY
from bot.web.bodies import BodyReader
from bot.web.dashboard import add_dashboard
from bot.web.metrics import Metrics
from bot.web.probes import add_probes
from bot.web.site import Site
from bot.web.webhooks import Endpoint, hooks
from pipeline_worker.settings import Settings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.intake import Intake

REDIS = web.AppKey("redis", ArqRedis)


def create_app(
    settings: Settings,
    redis_url: str,
    now: Callable[[], float] = time.time,
    tables: Sequence[web.RouteTableDef] = (),
) -> web.Application:
    """Redis need not be up yet. `tables` are more pages."""
    # A forge does not compress, and a stranger's small upload must not swell before it is verified.
    app = web.Application(handler_args={"auto_decompress": False}, client_max_size=MAX_BODY)
    # One retry replaces a connection that a restart broke; a forge will not wait for more.
    app[REDIS] = connect(redis_url, retries=1)
    bodies, intake, site = BodyReader(), Intake(app[REDIS]), Site(settings, app[REDIS], now)
    for hook in hooks(settings):
        app.router.add_post(hook.path, Endpoint(hook, site, bodies, intake).receive)
    add_probes(app, app[REDIS])
    app.router.add_get("/metrics", Metrics(settings, app[REDIS]).serve)
    add_dashboard(app, site, tables)

    async def close(_app: web.Application) -> None:
        await intake.aclose()
        await app[REDIS].aclose()

    app.on_cleanup.append(close)
    return app

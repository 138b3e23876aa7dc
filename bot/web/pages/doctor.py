"""`doctor` as a page. A worker runs the checks, since only it has the credentials and the sandbox."""

from aiohttp import web
from msgspec import json

from bot.web.access.guard import redirect, site_of, viewer_of
from bot.web.pages.render import only_operator, page
from pipeline_worker.health import Observation
from pipeline_worker.model import Value
from pipeline_worker.orders import Examine
from pipeline_worker.store.shelf import DAY

LATEST = "pw:checkup:1"
PATIENCE_SECONDS = 55
WORST_FIRST = ("failure", "warning", "ok")

routes = web.RouteTableDef()


class Checkup(Value):
    at: float
    found: list[Observation]


@routes.get("/doctor")
async def show(request: web.Request) -> web.Response:
    only_operator(request)
    stored = await site_of(request).storage.shelf.get(LATEST)
    return page(request, "doctor", checkup=stored and json.decode(stored, type=Checkup))


@routes.post("/doctor")
async def check(request: web.Request) -> web.Response:
    only_operator(request)
    site = site_of(request)
    receipt = await site.orders.place(viewer_of(request), Examine(), None, seconds=PATIENCE_SECONDS)
    found = sorted(receipt.read(list[Observation]), key=lambda one: WORST_FIRST.index(one.state))
    await site.storage.shelf.put(LATEST, json.encode(Checkup(site.now(), found)), DAY)
    return redirect("/doctor")

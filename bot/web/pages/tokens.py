"""Making and revoking API tokens."""

from aiohttp import web

from bot.web.access.guard import redirect, site_of, viewer_of
from bot.web.access.tokens import DEFAULT_DAYS
from bot.web.access.viewer import Scope
from bot.web.pages.forms import posted
from bot.web.pages.render import page
from pipeline_worker.errors import BadInput

MEANINGS: dict[Scope, str] = {
    "pipelines:read": "View runs, pipelines and their stages",
    "pipelines:write": "Start and steer pipelines, and stop and retry runs",
    "approvals:decide": "Decide gates and patches, and edit the memory",
}

routes = web.RouteTableDef()


@routes.get("/tokens")
async def show(request: web.Request) -> web.Response:
    return await _page(request)


@routes.post("/tokens")
async def create(request: web.Request) -> web.Response:
    typed = await posted(request, "name", "repositories", "days")
    typed["scopes"] = [str(scope) for scope in (await request.post()).getall("scope", [])]
    try:
        secret, _ = await site_of(request).tokens.create(
            viewer_of(request),
            typed.get("name", ""),
            typed["scopes"],
            [typed.get("repositories", "")],
            typed.get("days") or DEFAULT_DAYS,
        )
    except BadInput as problem:
        return await _page(request, 400, problem=str(problem), typed=typed)
    return await _page(request, secret=secret)  # a redirect would have to store it, or put it in an address


@routes.post("/tokens/{id}/revoke")
async def revoke(request: web.Request) -> web.Response:
    await site_of(request).tokens.revoke(viewer_of(request), request.match_info["id"])
    return redirect("/tokens")


async def _page(request: web.Request, status: int = 200, **news: object) -> web.Response:
    tokens = await site_of(request).tokens.listed(viewer_of(request))
    values = {"secret": "", "problem": "", "typed": {"scopes": ["pipelines:read"]}, **news}
    return page(
        request, "tokens", status=status, tokens=tokens, meanings=MEANINGS, days=DEFAULT_DAYS, **values
    )

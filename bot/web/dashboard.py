"""Adds the pages, the API and MCP to the receiver, each route behind the guard."""

from collections.abc import Sequence

from aiohttp import web

from bot.web import api
from bot.web.access import routes as access
from bot.web.access.guard import guarded
from bot.web.mcp import McpEndpoint
from bot.web.pages.tables import PAGES, prepare_pages
from bot.web.site import SITE, Site
from pipeline_worker.errors import NotFound

TABLES = (access.routes, api.routes, *PAGES)


def add_dashboard(app: web.Application, site: Site, more: Sequence[web.RouteTableDef]) -> None:
    app[SITE], mcp = site, McpEndpoint(site)
    prepare_pages(app, site)
    routes = [route for table in (*TABLES, *more) for route in table if isinstance(route, web.RouteDef)]
    routes.append(web.post("/mcp", mcp.handle))
    app.add_routes(web.route(one.method, one.path, guarded(one.handler), **one.kwargs) for one in routes)
    known = list(app.router.resources())

    async def nowhere(request: web.Request) -> web.Response:
        allowed = {method for resource in known for method in (await resource.resolve(request))[1]}
        if allowed:
            takes = ", ".join(sorted(allowed))
            raise web.HTTPMethodNotAllowed(request.method, allowed, text=f"This address takes only {takes}.")
        raise NotFound("There is nothing at this address.")

    app.router.add_route("*", "/{anything:.*}", guarded(nowhere, admits=False))

    async def close(_app: web.Application) -> None:
        await mcp.aclose()
        await site.people.aclose()

    app.on_cleanup.append(close)

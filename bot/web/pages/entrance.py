"""The pages that need no session: signing in, and errors."""

from http import HTTPStatus

from aiohttp import web

from bot.web.access.guard import local_path, public, site_of
from bot.web.pages.render import page

routes = web.RouteTableDef()


@routes.get("/signin")
@public
async def choose(request: web.Request) -> web.Response:
    back = local_path(request.query.get("next", "/"))
    return page(request, "signin", sign_ins=site_of(request).sign_ins(), back=back)


def error_page(request: web.Request, status: int, message: str) -> web.Response:
    return page(
        request, "error", status=status, code=status, phrase=HTTPStatus(status).phrase, message=message
    )

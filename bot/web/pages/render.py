"""From a template to a response, and the files that every page links to."""

import asyncio
import hashlib
import mimetypes
import secrets
from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING

from aiohttp import web

from bot.web.access.guard import VIEWER, public, site_of
from bot.web.pages import words
from bot.web.pages.forms import choice_of
from bot.web.pages.links import repository_url, thread_link
from pipeline_worker.errors import NotFound, Refused

if TYPE_CHECKING:
    from jinja2 import Environment

routes = web.RouteTableDef()


@cache
def _assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}


@cache
def asset_url(name: str) -> str:
    """It changes with the content, so a browser may keep the file for good."""
    return f"/static/{name}?v={hashlib.sha256(_assets()[name]).hexdigest()[:10]}"


@routes.get("/static/{name}")
@public
async def asset(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _assets():
        raise NotFound("There is no such file.")
    kept = {"Cache-Control": "public, max-age=31536000, immutable"}
    return web.Response(body=_assets()[name], content_type=mimetypes.guess_type(name)[0], headers=kept)


@cache
def templates() -> "Environment":
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    from bot.web.pages import markup

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("bot.setup")]),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=asset_url, fresh_key=secrets.token_hex, zip=zip, STATUSES=words.STATUSES)
    filters = (
        *(markup.markdown, markup.diff, markup.ticks, markup.plain, markup.web_address, choice_of),
        *(words.span, words.ago, words.moment, words.money, words.tone, words.status_of, words.result_of),
    )
    environment.filters.update({function.__name__: function for function in filters})
    return environment


def page(request: web.Request, template: str, *, status: int = 200, **values: object) -> web.Response:
    common = {
        "viewer": request.get(VIEWER),
        "path": request.path,
        "can_set_up": "setup" in request.app.router,
        "now": site_of(request).now(),
        "query": request.query,
        "here": request.rel_url.without_query_params("order"),
        "thread_link": partial(thread_link, site_of(request).settings),
        "repository_url": partial(repository_url, site_of(request).settings),
    }
    html = templates().get_template(f"{template}.html").render(**common, **values)
    return web.Response(text=html, status=status, content_type="text/html")


async def long_page(request: web.Request, template: str, **values: object) -> web.Response:
    """For one whose size we do not choose. A thread renders it, so that webhooks are answered meanwhile."""
    return await asyncio.to_thread(lambda: page(request, template, status=200, **values))


def only_operator(request: web.Request) -> None:
    if not request[VIEWER].operator:
        raise Refused("This page is the operator's. `pipeline-worker token link` prints their way in.")

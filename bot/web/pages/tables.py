"""All the pages, and what they need of the application."""

from aiohttp import web

from bot.web.pages import (
    approvals,
    doctor,
    entrance,
    insights,
    live,
    pipelines,
    render,
    repositories,
    runs,
    tokens,
    trails,
)
from bot.web.pages.watcher import WATCHER, Watcher
from bot.web.site import Site

MODULES = (render, entrance, runs, live, pipelines, approvals, trails, insights, repositories, tokens, doctor)
PAGES: tuple[web.RouteTableDef, ...] = tuple(module.routes for module in MODULES)


def prepare_pages(app: web.Application, site: Site) -> None:
    site.error_page = entrance.error_page
    app[WATCHER], app[insights.KEPT] = Watcher(site.storage.runs), {}
    app.on_shutdown.append(app[WATCHER].aclose)

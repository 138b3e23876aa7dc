"""The two logs: events that reached us, and the audit trail."""

from collections.abc import Collection, Iterable

from aiohttp import web

from bot.web.access.guard import site_of, viewer_of
from bot.web.pages.forms import chosen
from bot.web.pages.render import long_page

LIMITS = (50, 200, 1000)

routes = web.RouteTableDef()


@routes.get("/events")
async def events(request: web.Request) -> web.Response:
    found = await site_of(request).storage.deliveries.newest(await _scope(request), _limit(request))
    return await _show(request, "events", found, (run for delivery in found for run in delivery.runs))


@routes.get("/audit")
async def audit(request: web.Request) -> web.Response:
    found = await site_of(request).storage.audit.trail.newest(await _scope(request), _limit(request))
    return await _show(request, "audit", found, (deed.run for deed in found if deed.run))


async def _show(
    request: web.Request, name: str, found: Collection[object], ids: Iterable[str]
) -> web.Response:
    site, viewer, limit = site_of(request), viewer_of(request), _limit(request)
    views = await site.storage.runs.views(set(ids))
    runs = {id: view for id, view in views.items() if viewer.sees(view.subject.repo)}
    more = next((one for one in LIMITS if one > limit), None) if len(found) == limit else None
    repositories = await site.repositories(viewer)
    return await long_page(request, name, found=found, runs=runs, more=more, repositories=repositories)


async def _scope(request: web.Request) -> Collection[str] | None:
    """Not only repositories with runs: one whose every event is ignored most needs explaining."""
    repo = await chosen(request)
    return {repo.key} if repo else viewer_of(request).reach


def _limit(request: web.Request) -> int:
    return next((one for one in LIMITS if str(one) == request.query.get("limit")), LIMITS[0])

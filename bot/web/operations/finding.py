"""The only ways from a request to stored runs, so that what may not be seen looks absent."""

import asyncio
from dataclasses import replace

from bot.web.access.viewer import Viewer
from bot.web.operations.shapes import Listing, Outcome
from bot.web.site import Site
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import NeedsPerson, NotFound
from pipeline_worker.orders import Advance, Decide, Retry, Stop
from pipeline_worker.store.runs import Page, RunQuery, RunView
from pipeline_worker.text.legible import legible
from pipeline_worker.text.secrets import redact


async def visible_page(site: Site, viewer: Viewer, listing: Listing, query: RunQuery) -> Page:
    repos = await site.visible(viewer)
    if listing.repository:
        repos = {(await site.repository(viewer, listing.repository, listing.forge)).key}
    elif listing.forge:
        known = await site.storage.runs.repositories()
        repos = {repo.key for repo in known if repo.forge == listing.forge and viewer.sees(repo)}
    if repos == set():
        return Page([], "")
    return await site.storage.runs.list(
        replace(query, repos=repos, before=listing.before, limit=listing.limit)
    )


async def visible_view(site: Site, viewer: Viewer, id: str, noun: str = "run") -> RunView:
    view = await site.storage.runs.view(id.strip().lower())
    if view is None or not viewer.sees(view.subject.repo):
        raise absent(noun)
    return view


async def visible_run(site: Site, viewer: Viewer, id: str, noun: str = "run") -> Run:
    run = await site.storage.runs.get((await visible_view(site, viewer, id, noun)).id)
    if run is None:
        raise absent(noun)
    return run


def absent(noun: str) -> NotFound:
    return NotFound(f"No {noun} that you can see has that id.")


async def steer(site: Site, viewer: Viewer, wish: Stop | Retry | Advance | Decide, key: str) -> Outcome:
    view = await visible_view(site, viewer, wish.run)
    return Outcome.of(await site.orders.place(viewer, wish, view.subject.repo, key), view.id)


async def patch_text(site: Site, key: str) -> str | None:
    """None if there is none, or it has expired. It is spelled out and masked as in a comment."""
    try:
        content = await site.storage.records.blob(key) if key else None
    except NeedsPerson:
        return None
    return None if content is None else await asyncio.to_thread(lambda: redact(legible(content)))

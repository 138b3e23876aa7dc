"""Repositories, with each one's effective configuration and its memory."""

from collections.abc import Iterator
from typing import Any

from aiohttp import web
from msgspec import json

from bot.web.access.guard import explained, site_of, viewer_of
from bot.web.operations import repositories
from bot.web.pages.forms import after, answer_to_order, choice_of, chosen, posted
from bot.web.pages.render import page
from pipeline_worker.errors import NotFound, Problem
from pipeline_worker.memory import MAX_FACT_CHARS
from pipeline_worker.model import Repo

MAX_LISTED = 200

routes = web.RouteTableDef()


@routes.get("/repositories")
async def search(request: web.Request) -> web.Response:
    known, word = await site_of(request).repositories(viewer_of(request)), request.query.get("q", "")
    found = [repo for repo in known if word.strip().casefold() in repo.path.casefold()]
    return page(request, "repositories", found=found[:MAX_LISTED], unlisted=len(found[MAX_LISTED:]))


@routes.get("/repositories/configuration")
async def configuration(request: web.Request) -> web.Response:
    repo = await _repository(request)
    place = repositories.Place(repo.path, repo.forge)
    found = await repositories.configuration(site_of(request), viewer_of(request), place)
    return page(request, "configuration", repo=repo, found=found, settings=list(_flat(found.settings or {})))


@routes.get("/repositories/memory")
async def memory(request: web.Request) -> web.Response:
    return await _memory(request, await answer_to_order(request))


@routes.post("/repositories/memory")
async def edit_memory(request: web.Request) -> web.Response:
    repo, given = await _repository(request), await posted(request, "text", "fact", "idempotency_key")
    try:
        edit = repositories.edit_memory.parse({**given, "repository": repo.path, "forge": repo.forge})
        outcome = await repositories.edit_memory(site_of(request), viewer_of(request), edit)
    except Problem as problem:
        status, message = explained(problem)
        return await _memory(request, ("failure", message), status, given.get("text", ""))
    return after(outcome, request.path, repository=choice_of(repo))


async def _memory(request: web.Request, answer: object, status: int = 200, typed: str = "") -> web.Response:
    repo = await _repository(request)
    place = repositories.Place(repo.path, repo.forge)
    facts = (await repositories.memory(site_of(request), viewer_of(request), place)).facts
    return page(
        request,
        "memory",
        status=status,
        repo=repo,
        facts=facts,
        answer=answer,
        typed=typed,
        most=MAX_FACT_CHARS,
    )


async def _repository(request: web.Request) -> Repo:
    if repo := await chosen(request):
        return repo
    raise NotFound("Choose a repository on the Repositories page.")


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting under its dotted name, as the docs and our messages write it."""
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from _flat({f"{name}[{at}]": item for at, item in enumerate(value)}, prefix)
        else:
            written = value if value and isinstance(value, str) else json.format(json.encode(value), indent=0)
            yield f"{prefix}{name}", written if isinstance(written, str) else written.decode()

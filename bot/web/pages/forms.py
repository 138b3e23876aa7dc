"""What pages read from a query or a form, and how they answer a form."""

from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from bot.web.access.guard import redirect, site_of, viewer_of
from bot.web.operations.shapes import Outcome
from pipeline_worker.errors import BadInput, NotFound, Problem
from pipeline_worker.model import FORGE_TITLES, Repo


def choice_of(repo: Repo) -> str:
    """How a form or a query names a repository. A bare path does too, unless both forges have it."""
    return f"{repo.forge}:{repo.path}"


def asked(request: web.Request, *names: str) -> dict[str, Any]:
    """Arguments for an operation. Other parameters, such as a tracker's, do no harm."""
    return _with_forge({name: value for name in names if (value := request.query.get(name))})


async def posted(request: web.Request, *names: str) -> dict[str, Any]:
    if request.content_type != "application/x-www-form-urlencoded":
        raise BadInput("This address takes a form. The API is under /api/v1.")
    form = await request.post()
    # A browser sends every line end as CRLF.
    return _with_forge({name: str(form[name]).replace("\r\n", "\n") for name in names if name in form})


async def chosen(request: web.Request) -> Repo | None:
    """The repository that the query names."""
    given = asked(request, "repository")
    if not given:
        return None
    return await site_of(request).repository(viewer_of(request), given["repository"], given.get("forge"))


def after(outcome: Outcome, path: str, **query: str) -> web.Response:
    """The address names the order and not its answer, so that no link can put words on our page."""
    return redirect(f"{path}?{urlencode({**query, 'order': outcome.order})}")


async def answer_to_order(request: web.Request) -> tuple[str, str] | None:
    """A tone and a message, on the page that `after` led to."""
    if not (order := request.query.get("order")):
        return None
    try:
        receipt = await site_of(request).orders.receipt(viewer_of(request), order)
    except NotFound:
        return None
    except Problem as problem:
        return "failure", str(problem)
    return "ok" if receipt.status == "done" else "warning", receipt.message


def _with_forge(given: dict[str, Any]) -> dict[str, Any]:
    forge, colon, path = given.get("repository", "").partition(":")
    return given | {"forge": forge, "repository": path} if colon and forge in FORGE_TITLES else given

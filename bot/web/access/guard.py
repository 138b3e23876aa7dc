"""What every request to the dashboard passes: credentials, CSRF, limits, errors and headers.

It wraps each route. aiohttp's middleware, even a sub-application's, would add work to every webhook.
"""

import asyncio
import hmac
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlencode

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from redis import RedisError

from bot.web.access.sessions import COOKIE, csrf_for
from bot.web.access.viewer import Viewer
from bot.web.bodies import UPLOAD_SECONDS
from bot.web.site import SITE, Site
from pipeline_worker.errors import Problem, Refused
from pipeline_worker.forge.signin import SignedOut
from pipeline_worker.orders import failure_of

log = structlog.get_logger()

H = TypeVar("H", bound=Handler)

VIEWER = web.RequestKey("viewer", Viewer)
MAX_BODY = 1024 * 1024
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
STATUSES = {"bad_input": 400, "forbidden": 403, "not_found": 404, "conflict": 409, "unavailable": 503}
CODES = {status: code for code, status in STATUSES.items()} | {
    401: "unauthenticated",
    413: "too_large",
    500: "internal",
}
NO_TOKEN = "Send `Authorization: Bearer TOKEN`. `pipeline-worker token create` makes a token."


def public(handler: H) -> H:
    """Opens a route to visitors who have not signed in."""
    handler.__dict__["public"] = True
    return handler


def site_of(request: web.Request) -> Site:
    return request.app[SITE]


def viewer_of(request: web.Request) -> Viewer:
    return request[VIEWER]


def is_secure(request: web.Request) -> bool:
    return request.secure or site_of(request).settings.public_url.lower().startswith("https:")


def local_path(wanted: str) -> str:
    """`wanted` if it stays on this site, so that no link of ours can lead elsewhere."""
    plain = len(wanted) < 1000 and all("!" <= character <= "~" for character in wanted)
    return wanted if plain and wanted.startswith("/") and wanted[1:2] != "/" and "\\" not in wanted else "/"


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def explained(error: Exception) -> tuple[int, str]:
    """The status, and what the caller may be told."""
    if isinstance(error, web.HTTPException):
        return error.status, error.text or error.reason
    if isinstance(error, Problem):
        return 401 if isinstance(error, SignedOut) else STATUSES[failure_of(error)], str(error)
    if isinstance(error, RedisError | OSError):
        return 503, "Redis is not answering. Try again shortly."
    log.error("could not answer a request", exc_info=error)
    return 500, "A fault of my own; see the operator's log."


def guarded(handler: Handler, *, admits: bool = True) -> Handler:
    """Without `admits` it only adds headers and explains errors, for a handler that does nothing."""
    is_public = getattr(handler, "public", False)

    async def guard(request: web.Request) -> web.StreamResponse:
        try:
            if admits:
                await _admit(request, is_public)
            response = await handler(request)
        except Exception as error:
            if request.writer.output_size:  # a stream has begun, so it is too late for an answer
                raise
            response = _failure(request, error, is_public)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        if is_secure(request):
            response.headers["Strict-Transport-Security"] = "max-age=31536000"
        return response

    return guard


def _for_programs(request: web.Request) -> bool:
    return request.path.strip("/").partition("/")[0] in ("api", "mcp")


async def _admit(request: web.Request, is_public: bool) -> None:
    by_token = _for_programs(request) and ("Authorization" in request.headers or request.path == "/mcp")
    session = "" if by_token else request.cookies.get(COOKIE, "")
    try:
        request[VIEWER] = await (_bearer(request) if by_token else _visitor(request, session))
    except (Problem, RedisError, OSError):
        # An outage must not keep anybody from signing out, nor hide the page that explains it.
        if not is_public:
            raise
    if request.method not in ("GET", "HEAD"):
        await _read_body(request)
        if not by_token:
            await _check_csrf(request, session)


async def _bearer(request: web.Request) -> Viewer:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise SignedOut(NO_TOKEN)
    try:
        return await site_of(request).bearer(secret.strip())
    except SignedOut:
        # A good token always works: behind a proxy, everybody has the address of whoever is guessing.
        site_of(request).attempts.failed(request.remote)
        raise


async def _visitor(request: web.Request, session: str) -> Viewer:
    if not session:
        raise SignedOut(NO_TOKEN if _for_programs(request) else "Sign in first.")
    return await site_of(request).sessions.viewer(session)


async def _read_body(request: web.Request) -> None:
    too_large = web.HTTPRequestEntityTooLarge(MAX_BODY, text="The body is larger than 1 MiB.")
    if (request.content_length or 0) > MAX_BODY:
        raise too_large
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise web.HTTPBadRequest(text=f"The body did not arrive whole within {UPLOAD_SECONDS} s.") from None


async def _check_csrf(request: web.Request, session: str) -> None:
    given = request.headers.get("X-CSRF-Token", "")
    if not given and request.content_type == "application/x-www-form-urlencoded":
        try:
            given = str((await request.post()).get("csrf", ""))
        except (ValueError, LookupError):
            raise web.HTTPBadRequest(text="The form is not UTF-8 text.") from None
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if foreign or not session or not (given.isascii() and hmac.compare_digest(given, csrf_for(session))):
        raise Refused("This request did not come from a current page of ours. Reload the page and try again.")


def _failure(request: web.Request, error: Exception, is_public: bool) -> web.Response:
    status, message = explained(error)
    if _for_programs(request):
        code = CODES.get(status) or HTTPStatus(status).name.lower()
        response = web.json_response({"error": {"code": code, "message": message}}, status=status)
        if status == 401:
            response.headers["WWW-Authenticate"] = 'Bearer realm="pipeline-worker"'
    elif status == 401 and not is_public:
        back = request.raw_path if request.method == "GET" else "/"
        return redirect(f"/signin?{urlencode({'next': back})}")
    else:
        response = site_of(request).error_page(request, status, message)
    if isinstance(error, web.HTTPException):
        kept = ("Allow", "Location", "Retry-After")
        response.headers.update({name: error.headers[name] for name in kept if name in error.headers})
    return response

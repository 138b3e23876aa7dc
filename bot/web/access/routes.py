"""Signing in and out."""

import secrets
from urllib.parse import quote, unquote

import structlog
from aiohttp import web

from bot.web.access.guard import is_secure, local_path, public, redirect, site_of
from bot.web.access.sessions import COOKIE
from pipeline_worker.errors import NotFound
from pipeline_worker.forge.signin import SignedOut, SignIn
from pipeline_worker.orders import Sender

log = structlog.get_logger()

routes = web.RouteTableDef()

PENDING_COOKIE = "pw_signin"
PENDING_SECONDS = 600  # as long as either forge's code lasts


@routes.get("/signin/{forge}")
@public
async def set_out(request: web.Request) -> web.Response:
    """What we must remember goes in a cookie, so that strangers can store nothing with us."""
    sign_in, state, verifier = _sign_in(request), secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    response = redirect(sign_in.authorize_url(_callback(request), state, verifier))
    back = quote(local_path(request.query.get("next", "/")), safe="")
    _set_cookie(request, response, PENDING_COOKIE, f"{state}.{verifier}.{back}", PENDING_SECONDS)
    return response


@routes.get("/signin/{forge}/callback", allow_head=False)
@public
async def come_back(request: web.Request) -> web.Response:
    site, sign_in, query = site_of(request), _sign_in(request), request.query
    state, verifier, back, *_ = [*request.cookies.get(PENDING_COOKIE, "").split(".", 2), "", ""]
    if not state or state != query.get("state"):
        raise SignedOut(
            "This sign-in did not begin in this browser, or took over ten minutes. "
            f"Begin again at {_base(request)}/signin."
        )
    if "code" not in query:
        raise SignedOut(f"{sign_in.name} did not authorise the sign-in. Begin again, and allow it there.")
    site.attempts.check(request.remote)
    try:
        grant = await sign_in.redeem(query["code"], _callback(request), verifier)
    except SignedOut:
        site.attempts.failed(request.remote)
        raise
    response = await _welcome(request, await site.people.admit(sign_in, grant), unquote(back))
    _set_cookie(request, response, PENDING_COOKIE, "", 0)
    return response


@routes.get("/enter", allow_head=False)
@public
async def enter(request: web.Request) -> web.Response:
    site = site_of(request)
    try:
        operator = await site.sessions.use_link(request.query.get("code", ""))
    except SignedOut:
        site.attempts.failed(request.remote)
        raise
    return await _welcome(request, operator, request.query.get("next", "/"))


@routes.post("/signout")
@public
async def sign_out(request: web.Request) -> web.Response:
    await site_of(request).sessions.close(request.cookies[COOKIE])
    response = redirect("/signin")
    _set_cookie(request, response, COOKIE, "", 0)
    return response


async def _welcome(request: web.Request, sender: Sender, back: str) -> web.Response:
    site, response = site_of(request), redirect(local_path(back))
    if earlier := request.cookies.get(COOKIE):
        await site.sessions.close(earlier)
    seconds = max(1, round(site.settings.dashboard.session_hours * 3600))
    _set_cookie(request, response, COOKIE, await site.sessions.open(sender, seconds), seconds)
    log.info("signed in", who=sender.name, address=request.remote)
    return response


def _set_cookie(request: web.Request, response: web.Response, name: str, value: str, seconds: int) -> None:
    # Lax, or a link from a forge's comment would arrive signed out.
    response.set_cookie(
        name, value, max_age=seconds, httponly=True, samesite="Lax", secure=is_secure(request)
    )


def _sign_in(request: web.Request) -> SignIn:
    if sign_in := site_of(request).sign_ins().get(request.match_info["forge"]):
        return sign_in
    raise NotFound("Signing in with that forge is not set up. docs/api.md tells the operator how.")


def _base(request: web.Request) -> str:
    return site_of(request).settings.public_url.rstrip("/") or f"{request.scheme}://{request.host}"


def _callback(request: web.Request) -> str:
    return f"{_base(request)}/signin/{request.match_info['forge']}/callback"

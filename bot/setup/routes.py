"""The set-up page and its forms. Only the operator may use them."""

import json
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable

from aiohttp import web
from yarl import URL

from bot.setup import answers
from bot.setup.export import FILES, exported
from bot.setup.keeper import Changes, Keeper
from bot.web.access.guard import HEADERS, redirect, site_of, viewer_of
from bot.web.pages.render import only_operator, page
from pipeline_worker.agents import Agents
from pipeline_worker.errors import BadInput, NotFound, Problem
from pipeline_worker.forge.admin import webhook_url
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.github import manifest

KEEPER = web.AppKey("keeper", Keeper)
SECRET_FIELDS = ("token", "api_key", "client_secret", "csrf")
REGISTERING_SECONDS = 3600

routes = web.RouteTableDef()


def _keeper(request: web.Request) -> Keeper:
    only_operator(request)
    return request.app[KEEPER]


async def _form(request: web.Request) -> answers.Form:
    return defaultdict(str, {name: str(value).strip() for name, value in (await request.post()).items()})


@routes.get("/setup", name="setup")
async def show(request: web.Request) -> web.Response:
    return await _page(request)


async def _page(request: web.Request, part: str = "", problem: str = "") -> web.Response:
    keeper = _keeper(request)
    settings, agents = keeper.settings, Agents(keeper.settings)
    try:
        agent = agents.for_role("fix").label
    except BadInput:
        agent = ""
    typed = {name: text for name, text in (await _form(request)).items() if name not in SECRET_FIELDS}
    return page(
        request,
        "setup",
        status=400 if problem else 200,
        settings=settings,
        connected=Forges(settings).configured,
        polled={forge: answers.polled_on(settings, forge) for forge in ("github", "gitlab")},
        served=await site_of(request).storage.runs.repositories(),
        agent=agent,
        file=keeper.path,
        exports=FILES,
        problems={part: problem},
        typed={part: typed},
        saved=request.query.get("saved", ""),
    )


async def _apply(request: web.Request, part: str, changes: Callable[[], Awaitable[Changes]]) -> web.Response:
    keeper = _keeper(request)
    try:
        await keeper.save(await changes())
    except Problem as problem:
        return await _page(request, part, str(problem))
    return redirect(f"/setup?saved={part}#{part}")


@routes.post("/setup/{part:address|github|gitlab|signin|model}")
async def save(request: web.Request) -> web.Response:
    keeper, form, part = _keeper(request), await _form(request), request.match_info["part"]

    async def changes() -> Changes:
        match part:
            case "address":
                return answers.public_address(form)
            case "github" | "gitlab":
                return await answers.forge_token(keeper, part, form)
            case "signin":
                return answers.gitlab_sign_in(form)
        return await answers.model(keeper, form)

    return await _apply(request, part, changes)


@routes.post("/setup/app")
async def register_app(request: web.Request) -> web.Response:
    keeper, form, state = _keeper(request), await _form(request), secrets.token_urlsafe(24)
    settings = keeper.settings
    try:
        if not settings.public_url:
            raise BadInput("An App needs a public address. Give one above, or use a token.")
        url = answers.address(form["url"] or settings.github.url)
        target = manifest.registration_page(url, form["organisation"], state)
        # Now, since GitHub shows an App's secrets only once.
        keeper.trial(answers.github_app(settings, url, manifest.NewApp(0, "", "?", "?", "?", "?")))
    except Problem as problem:
        return await _page(request, "github", str(problem))
    await site_of(request).storage.shelf.put(_state_key(request, state), url.encode(), REGISTERING_SECONDS)
    response = page(request, "register", target=target, manifest=json.dumps(_manifest(request, form)))
    policy = HEADERS["Content-Security-Policy"]
    response.headers["Content-Security-Policy"] = policy.replace(
        "form-action 'self'", f"form-action 'self' {URL(target).origin()}"
    )
    return response


def _manifest(request: web.Request, form: answers.Form) -> dict[str, object]:
    settings = _keeper(request).settings
    public = settings.public_url.rstrip("/")
    # The operator's session belongs to the address that they are using.
    here = (
        public
        if URL(public).host == request.url.host and URL(public).scheme == "https"
        else str(request.url.origin())
    )
    base = manifest.manifest()
    return base | {
        # Names are unique on a GitHub, and at most 34 characters long.
        "name": f"{base['name']}-{form['organisation'] or secrets.token_hex(3)}"[:34],
        "url": public,
        "hook_attributes": {"url": webhook_url(settings, "github")},
        "redirect_url": f"{here}/setup/app",
        "setup_url": f"{here}/setup",
        "callback_urls": [f"{public}/signin/github/callback"],
    }


@routes.get("/setup/app")
async def app_registered(request: web.Request) -> web.Response:
    keeper, shelf = _keeper(request), site_of(request).storage.shelf
    key = _state_key(request, request.query.get("state", ""))
    if (stored := await shelf.get(key)) is None:
        return await _page(request, "github", "That App was not begun here in the last hour. Start again.")
    url = stored.decode()
    try:
        app = await manifest.convert(url, request.query.get("code", ""))
        await keeper.save(answers.github_app(keeper.settings, url, app))
    except Problem as problem:
        return await _page(request, "github", str(problem))
    await shelf.delete(key)
    return page(request, "install", name=app.slug, target=manifest.installation_page(url, app.html_url))


def _state_key(request: web.Request, state: str) -> str:
    return f"pw:registering:1:{viewer_of(request).csrf}:{state[:100]}"


@routes.post("/setup/export")
async def export(request: web.Request) -> web.Response:
    settings, file = _keeper(request).settings, (await _form(request))["file"]
    if file not in FILES:
        raise NotFound("There is no such file to export.")
    download = {"Content-Disposition": f'attachment; filename="{file}"'}
    return web.Response(text=exported(settings, file), headers=download)

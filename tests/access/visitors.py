"""A dashboard beside a `world`, and the people and programs that visit it."""

from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from aiohttp.test_utils import TestServer
from yarl import URL

from bot.web.access.sessions import COOKIE, csrf_for, operator_link
from bot.web.access.viewer import OPERATOR, SCOPES
from bot.web.app import create_app
from bot.web.site import SITE
from pipeline_worker.settings.load import load_settings


class Visitor:
    def __init__(self, url, http):
        self.url, self.http = url, http

    @property
    def cookie(self):
        return next((cookie.value for cookie in self.http.cookie_jar if cookie.key == COOKIE), None)

    async def get(self, path, **query):
        return await self._call("GET", path, params=query)

    async def post(self, path, **fields):
        headers = {"X-CSRF-Token": csrf_for(self.cookie)} if self.cookie else {}
        return await self._call("POST", path, json=fields, headers=headers)

    async def read(self, path, **query):
        status, body = await self.get(path, **query)
        assert status == 200, body
        return body

    async def _call(self, method, path, **options):
        async with self.http.request(method, f"{self.url}/api/v1{path}", **options) as response:
            return response.status, await response.json()


class Dashboard:
    def __init__(self, url, site, stack):
        self.url, self.site, self._stack = url, site, stack

    async def stranger(self, **options):
        http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True), **options)
        return Visitor(self.url, await self._stack.enter_async_context(http))

    async def callback_for(self, visitor, user, next="/"):
        """Where the forge sends the browser back to, once the user has agreed."""
        [forge] = self.site.sign_ins()
        url = URL(f"{self.url}/signin/{forge}").with_query(next=next)
        async with visitor.http.get(url, allow_redirects=False) as out:
            at_forge = URL(out.headers["Location"]).update_query(login=user.login)
        async with visitor.http.get(at_forge, allow_redirects=False) as back:
            return URL(back.headers["Location"])

    async def sign_in(self, user):
        visitor = await self.stranger()
        return await self._arrive(visitor, await self.callback_for(visitor, user))

    async def operator(self):
        return await self._arrive(
            await self.stranger(), await operator_link(self.site.storage.shelf, self.url)
        )

    async def secret(self, *scopes, by=None, repositories=(), name="robot"):
        """A token of the operator's, or of a visitor who has signed in."""
        maker = await self.site.sessions.viewer(by.cookie) if by else OPERATOR
        return (await self.site.tokens.create(maker, name, scopes or SCOPES, repositories))[0]

    async def token(self, *scopes, **options):
        secret = await self.secret(*scopes, **options)
        return await self.stranger(headers={"Authorization": f"Bearer {secret}"})

    async def _arrive(self, visitor, url):
        async with visitor.http.get(url, allow_redirects=False) as response:
            assert response.status == 303, await response.text()
        return visitor


@asynccontextmanager
async def serving(redis_url, environment=None, **options):
    app = create_app(load_settings(environment=environment or {}), redis_url, **options)
    async with TestServer(app) as server, AsyncExitStack() as stack:
        yield Dashboard(str(server.make_url("")).rstrip("/"), app[SITE], stack)


def dashboard(world, **settings):
    """It has no forge credential, as `web` has none, and it follows `world.advance`."""
    addresses = {name: url for name, url in world.forge.environment().items() if name.endswith("__URL")}
    given = {f"PIPELINE_WORKER_{name.upper()}": value for name, value in settings.items()}
    return serving(world.redis_url, addresses | world.forge.oauth.environment() | given, now=world.now)

"""Everything that the pages, the API and MCP share."""

import time
from collections.abc import Callable
from dataclasses import replace

from aiohttp import web
from arq import ArqRedis

from bot.web.access.attempts import Attempts
from bot.web.access.people import People
from bot.web.access.sessions import Sessions
from bot.web.access.tokens import Tokens
from bot.web.access.viewer import Viewer
from bot.web.orders import Orders
from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.signin import SignIn, sign_ins
from pipeline_worker.model import ForgeName, Repo
from pipeline_worker.orders import Sender, Sought
from pipeline_worker.settings import Settings
from pipeline_worker.store.redis import redis_storage


def _plain_error(_request: web.Request, status: int, message: str) -> web.Response:
    return web.Response(status=status, text=message)


class Site:
    def __init__(self, settings: Settings, redis: ArqRedis, now: Callable[[], float] = time.time) -> None:
        self.settings, self.now = settings, now
        self.storage = redis_storage(redis, now, settings.worker)
        self.people = People(self.storage.shelf, lambda: self.settings, now)
        self.sessions = Sessions(self.storage.shelf, self.people)
        self.tokens = Tokens(self.storage, now)
        self.orders = Orders(redis, self.storage.shelf)
        self.attempts = Attempts(now)
        self.error_page: Callable[[web.Request, int, str], web.Response] = _plain_error

    def sign_ins(self) -> dict[str, SignIn]:
        return sign_ins(self.settings)

    async def bearer(self, secret: str) -> Viewer:
        token = await self.tokens.find(secret)
        maker = await self.people.viewer(token.maker)
        sender = Sender(maker.sender.user, maker.sender.forge, token.name)
        return replace(maker, sender=sender, scopes=token.scopes, patterns=token.repositories)

    async def visible(self, viewer: Viewer) -> set[str] | None:
        """The keys of the repositories whose runs they may see; None for all."""
        if viewer.reach is None and not viewer.patterns:
            return None
        return {repo.key for repo in await self.storage.runs.repositories() if viewer.sees(repo)}

    async def repositories(self, viewer: Viewer) -> list[Repo]:
        """A person's, as the forge lists them. The operator's are those that have had runs."""
        if viewer.reach is None:
            known = await self.storage.runs.repositories()
        else:
            known = [one.repo for one in viewer.reach.values()]
        return sorted(filter(viewer.sees, known), key=lambda repo: (repo.path.casefold(), repo.forge))

    async def repository(self, viewer: Viewer, path: str, forge: ForgeName | None = None) -> Repo:
        found = [
            repo
            for repo in await self.repositories(viewer)
            if repo.path.casefold() == _tidy(path).casefold() and forge in (None, repo.forge)
        ]
        if not found:
            raise NotFound(f"No repository that you can see has the path {path!r}. Write it as acme/shop.")
        if len({repo.forge for repo in found}) > 1:
            raise BadInput(f"Both forges have {path!r}. Give `forge` as well.")
        return found[0]

    async def target(self, viewer: Viewer, path: str, forge: ForgeName | None = None) -> Repo | Sought:
        """For an order. A worker looks up what the operator names, which need not have had a run."""
        if viewer.reach is None and viewer.covers(_tidy(path)):
            return Sought(_tidy(path), forge)
        return await self.repository(viewer, path, forge)


def _tidy(path: str) -> str:
    return path.strip().strip("/")


SITE = web.AppKey("site", Site)

"""Signing a person in with a forge, and asking it with their own token which repositories they can read."""

import base64
import hashlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from pipeline_worker.errors import BadInput, NeedsPerson, NotFound, RetryLater
from pipeline_worker.forge.api import MAX_PAGES, PAGE_SIZE, SILENCE_SECONDS, USER_AGENT, Payload
from pipeline_worker.model import ForgeName, Repo, User, Value
from pipeline_worker.network import private_trust, proxy_for
from pipeline_worker.settings import Settings
from pipeline_worker.settings.dashboard import OAuthClient

T = TypeVar("T")

REPORTER, DEVELOPER = 20, 30


class SignedOut(NeedsPerson):
    """A credential is missing, or no longer good."""


class Grant(Value):
    access_token: str = ""
    refresh_token: str = ""
    error: str = ""

    def __repr__(self) -> str:
        return "Grant()"


class Reach(Value):
    """A repository that a person can read."""

    repo: Repo
    writable: bool = False


class SignIn(ABC):
    forge: ForgeName
    name: str
    authorize_path: str
    token_path: str
    extra_query: dict[str, str] = {}
    headers: dict[str, str] = {}

    def __init__(self, client: OAuthClient, web: str, api: str) -> None:
        self._client_id, self._web, self._api = client.client_id, web, api
        self.secret = client.client_secret.get_secret_value() if client.client_secret else ""

    def authorize_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
        query = {"client_id": self._client_id, "redirect_uri": redirect_uri, "state": state}
        query |= {"code_challenge": challenge.decode(), "code_challenge_method": "S256"}
        return str(URL(self._web + self.authorize_path).with_query(query | self.extra_query))

    async def redeem(self, code: str, redirect_uri: str, verifier: str) -> Grant:
        return await self._grant(
            grant_type="authorization_code", code=code, redirect_uri=redirect_uri, code_verifier=verifier
        )

    async def refresh(self, grant: Grant) -> Grant:
        """Both old tokens stop working."""
        return await self._grant(grant_type="refresh_token", refresh_token=grant.refresh_token)

    async def user(self, grant: Grant) -> User:
        account = (await self._get(_Account, grant, "/user", {}))[0]
        return User(account.id, account.login or account.username, account.bot)

    @abstractmethod
    async def reach(self, grant: Grant) -> list[Reach]:
        """Those where the person has a role. That a repository is public is not enough."""

    async def _grant(self, **form: str) -> Grant:
        form |= {"client_id": self._client_id, "client_secret": self.secret}
        response, body = await self._send("POST", self._web + self.token_path, {}, data=form)
        # GitHub refuses with 200, and GitLab with 400 or 401.
        grant = self._decode(Grant, response, body, (200, 400, 401))
        if grant.error in ("incorrect_client_credentials", "invalid_client"):
            raise BadInput(
                f"{self.name} does not accept this service's OAuth client. The operator must correct "
                f"PIPELINE_WORKER_DASHBOARD__{self.forge.upper()}__CLIENT_ID and __CLIENT_SECRET."
            )
        if grant.error == "unverified_user_email":
            raise SignedOut(f"Verify your primary email address on {self.name}, then sign in again.")
        if not grant.access_token:
            raise SignedOut(f"{self.name} did not accept the sign-in ({grant.error[:60]}). Sign in again.")
        return grant

    async def _pages(self, kind: type[T], grant: Grant, path: str, **query: str | int) -> AsyncIterator[T]:
        for number in range(1, MAX_PAGES + 1):
            page, more = await self._get(kind, grant, path, {**query, "per_page": PAGE_SIZE, "page": number})
            yield page
            if not more:
                return

    async def _get(self, kind: type[T], grant: Grant, path: str, query: dict[str, Any]) -> tuple[T, bool]:
        """The answer, and whether it has another page."""
        headers = {"Authorization": f"Bearer {grant.access_token}", **self.headers}
        response, body = await self._send("GET", self._api + path, headers, params=query)
        limited = "retry-after" in response.headers or response.headers.get("x-ratelimit-remaining") == "0"
        if response.status == 401:
            raise SignedOut(f"{self.name} no longer accepts this sign-in. Sign in again.")
        if response.status in (403, 404) and not limited:
            raise NotFound(f"{self.name} refused to show {path} to this account ({response.status}).")
        return self._decode(kind, response, body, (200,)), "next" in response.links

    async def _send(
        self, method: str, url: str, headers: dict[str, str], **options: Any
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        headers = {"User-Agent": USER_AGENT, "Accept": "application/json", **headers}
        options |= {"proxy": proxy_for(url), "ssl": private_trust() or True}
        timeout = aiohttp.ClientTimeout(SILENCE_SECONDS)
        try:
            async with aiohttp.request(
                method, url, headers=headers, timeout=timeout, allow_redirects=False, **options
            ) as response:
                return response, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RetryLater(f"{self.name} did not answer ({type(error).__name__}). Try again.") from None

    def _decode(
        self, kind: type[T], response: aiohttp.ClientResponse, body: bytes, expected: tuple[int, ...]
    ) -> T:
        unusable = RetryLater(f"{self.name} gave no usable answer (status {response.status}). Try again.")
        if response.status not in expected:
            raise unusable
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError:
            raise unusable from None


class _Account(Payload):
    id: int
    login: str = ""
    username: str = ""
    bot: bool = False


class _Installation(Payload):
    id: int


class _Installations(Payload):
    installations: list[_Installation]


class _Repository(Payload):
    id: int
    full_name: str
    permissions: dict[str, bool] = {}


class _Repositories(Payload):
    repositories: list[_Repository]


class _Project(Payload):
    id: int
    path_with_namespace: str


class GitHubSignIn(SignIn):
    forge, name = "github", "GitHub"
    authorize_path, token_path = "/login/oauth/authorize", "/login/oauth/access_token"

    def __init__(self, client: OAuthClient, url: str) -> None:
        # Here, since it brings in gidgethub, which receiving webhooks does without.
        from pipeline_worker.forge.github.host import API_VERSION, Addresses

        super().__init__(client, Addresses.of(url).web, Addresses.of(url).rest)
        self.headers = {"X-GitHub-Api-Version": API_VERSION}

    async def reach(self, grant: Grant) -> list[Reach]:
        found = []
        async for page in self._pages(_Installations, grant, "/user/installations"):
            for installation in page.installations:
                found += await self._installed(grant, installation.id)
        return found

    async def _installed(self, grant: Grant, installation: int) -> list[Reach]:
        path = f"/user/installations/{installation}/repositories"
        try:
            return [
                Reach(Repo("github", one.id, one.full_name, installation), one.permissions.get("push", False))
                async for page in self._pages(_Repositories, grant, path)
                for one in page.repositories
            ]
        except NotFound:  # one organisation's rules must not hide the others
            return []


class GitLabSignIn(SignIn):
    forge, name = "gitlab", "GitLab"
    authorize_path, token_path = "/oauth/authorize", "/oauth/token"
    extra_query = {"response_type": "code", "scope": "read_api"}

    async def reach(self, grant: Grant) -> list[Reach]:
        # A guest cannot read a private project's code, which patches and transcripts quote.
        readable, writable = await self._projects(grant, REPORTER), await self._projects(grant, DEVELOPER)
        return [Reach(Repo("gitlab", id, path), id in writable) for id, path in readable.items()]

    async def _projects(self, grant: Grant, level: int) -> dict[int, str]:
        pages = self._pages(list[_Project], grant, "/projects", min_access_level=level, simple="true")
        return {project.id: project.path_with_namespace async for page in pages for project in page}


def sign_ins(settings: Settings) -> dict[str, SignIn]:
    """By forge, for those that have an OAuth client."""
    clients, found = settings.dashboard, dict[str, SignIn]()
    if clients.github.client_id and clients.github.client_secret:
        found["github"] = GitHubSignIn(clients.github, settings.github.url)
    if clients.gitlab.client_id and clients.gitlab.client_secret:
        web = settings.gitlab.url.removesuffix("/api/v4")
        found["gitlab"] = GitLabSignIn(clients.gitlab, web, f"{web}/api/v4")
    return found

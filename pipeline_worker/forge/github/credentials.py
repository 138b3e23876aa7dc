"""Who we are to GitHub: an App, with a short-lived token for each repository, or a person's token."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from gidgethub.apps import get_jwt

from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.api import Answer, Api, Request
from pipeline_worker.forge.github.host import Host
from pipeline_worker.forge.github.payloads import App, Grant, Numbered, Repository
from pipeline_worker.forge.memo import Clock, Memo
from pipeline_worker.forge.throttle import Throttle
from pipeline_worker.model import Repo

KEY_SETTING = "PIPELINE_WORKER_GITHUB__PRIVATE_KEY"
JWT_REUSE_SECONDS = 300
JWT_LIFE_SECONDS = 600
TOKEN_MARGIN_SECONDS = 600
"""A token that we hand to git must outlast a slow clone."""


def read_pem(setting: str) -> str:
    """The key itself, also with its line breaks written as `\\n`, or the path of its file."""
    if "-----BEGIN" in setting:
        return setting.replace("\\n", "\n").strip()
    try:
        return Path(setting).expanduser().read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError, RuntimeError):
        # The setting is not shown: it may be a damaged key.
        raise BadInput(f"{KEY_SETTING} is neither a PEM key nor the path of a readable file.") from None


def load_key(pem: str) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise BadInput(f"{KEY_SETTING} is not an RSA private key. Generate one on the App's settings page.")
    return key


def _not_installed(path: str) -> NotFound:
    return NotFound(f"The GitHub App is not installed on {path}. Install it from the App's settings page.")


class AppApi(Api):
    """The requests that an App makes as itself."""

    forge = "GitHub"
    remedies = {401: f"Check PIPELINE_WORKER_GITHUB__APP_ID, {KEY_SETTING} and this machine's clock."}

    def __init__(
        self, host: Host, app_id: str, private_key: str, facts: Memo[Repository], clock: Clock
    ) -> None:
        self._host, self._app_id, self._facts, self._clock = host, app_id, facts, clock
        self._pem = read_pem(private_key)
        self._key = load_key(self._pem)
        self._throttle = Throttle(self.forge, clock)
        self._jwt = Memo[str](clock)
        self._app = Memo[App](clock)
        self._grants = Memo[Grant](clock)
        self._live_until: dict[str, float] = {}

    async def exchange(self, request: Request) -> Answer:
        jwt = await self._jwt.get("jwt", self._sign, JWT_REUSE_SECONDS)
        answer, _ = await self._host.exchange(request, jwt=jwt)
        return answer

    def throttle(self) -> Throttle:
        return self._throttle

    def secrets(self) -> Collection[str]:
        now = self._clock()
        return [self._pem, *(secret for secret, until in self._live_until.items() if until > now)]

    async def app(self) -> App:
        return await self._app.get("app", lambda: self.get(App, "/app"), max_age=3600)

    async def repo(self, path: str) -> Repo:
        installation = await self._installation(path)
        grant = await self._grant(installation, {"repositories": [path.partition("/")[2]]}, path)
        if not grant.repositories:
            raise _not_installed(path)
        found = grant.repositories[0]
        self._grants.put(found.id, grant)
        return Repo("github", found.id, found.full_name, installation)

    async def token(self, repo: Repo) -> str:
        kept = self._grants.peek(repo.id)
        if kept and kept.expires_at.timestamp() - self._clock() < TOKEN_MARGIN_SECONDS:
            self._grants.forget(repo.id)
        return (await self._grants.get(repo.id, lambda: self._mint(repo))).token

    def discard(self, repo: Repo, token: str) -> None:
        """GitHub refused this token. Another request may have replaced it already."""
        if (kept := self._grants.peek(repo.id)) and kept.token == token:
            self._grants.forget(repo.id)

    def may_write_workflows(self, repo: Repo) -> bool:
        kept = self._grants.peek(repo.id)
        return kept is not None and kept.permissions.get("workflows") == "write"

    async def _sign(self) -> str:
        # PyJWT takes the loaded key too, which saves checking it again for every signature.
        jwt = get_jwt(app_id=self._app_id, private_key=cast(str, self._key))
        self._note(jwt, self._clock() + JWT_LIFE_SECONDS)
        return jwt

    async def _mint(self, repo: Repo) -> Grant:
        scope = {"repository_ids": [repo.id]}
        if repo.installation:
            # Reinstalling the App, or moving the repository, changes the installation.
            with suppress(NotFound):
                return await self._grant(repo.installation, scope, repo.path)
        return await self._grant(await self._installation(repo.path), scope, repo.path)

    async def _installation(self, path: str) -> int:
        if found := await self.find(Numbered, f"/repos/{path}/installation"):
            return found.id
        raise _not_installed(path)

    async def _grant(self, installation: int, scope: dict[str, Any], path: str) -> Grant:
        request = Request("POST", f"/app/installations/{installation}/access_tokens", body=scope)
        # Unlike other writes this one is retried: a spare token does no harm.
        answer = await self.call_retrying(request, tolerate=(404, 422))
        if not answer.ok:
            raise _not_installed(path)
        grant = self.shaped(Grant, answer.data)
        self._note(grant.token, grant.expires_at.timestamp())
        for one in grant.repositories:
            if one.owner and one.default_branch:
                self._facts.put(one.id, Repository(one.id, one.full_name, one.owner, one.default_branch))
        return grant

    def _note(self, secret: str, until: float) -> None:
        now = self._clock()
        self._live_until = {kept: end for kept, end in self._live_until.items() if end > now} | {
            secret: until
        }

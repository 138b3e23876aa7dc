"""The way in: one `Forges` to a process, which holds the connections, tokens and caches."""

import asyncio
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol, Self, cast

from pydantic import SecretStr

from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.forge.memo import Clock
from pipeline_worker.forge.polling.allowed import for_allowed_authors
from pipeline_worker.forge.polling.cursor import Cursor, Polled
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.throttle import Quota
from pipeline_worker.model import ForgeName, Repo
from pipeline_worker.settings import Settings
from pipeline_worker.settings.patterns import matches
from pipeline_worker.settings.repository import RepoAccess

if TYPE_CHECKING:
    from pipeline_worker.forge.github.missed import DeliveryLog
    from pipeline_worker.forge.github.service import GitHub

NAMES: tuple[ForgeName, ...] = ("github", "gitlab")
TOKEN_PREFIXES = {"github": ("ghp_", "gho_", "ghu_", "ghs_", "github_pat_"), "gitlab": ("gl",)}
CHECK_SECONDS = 5
NO_CREDENTIALS = {
    "github": "GitHub has no credentials. Set PIPELINE_WORKER_GITHUB__APP_ID and "
    "PIPELINE_WORKER_GITHUB__PRIVATE_KEY, or PIPELINE_WORKER_GITHUB__TOKEN.",
    "gitlab": "GitLab has no credentials. Set PIPELINE_WORKER_GITLAB__TOKEN to a token with the `api` scope.",
}


Credential = tuple[ForgeName, SecretStr | None]
"""With a repository's own token, or None for the general credentials."""


class Service(Protocol):
    """One forge, under one credential."""

    def open(self, repo: Repo) -> Forge: ...

    async def find(self, path: str) -> Repo: ...

    async def poll(self, repo: Repo, cursor: Cursor | None, now: float) -> Polled: ...

    def quotas(self) -> list[Quota]: ...

    async def check(self) -> None:
        """Raises unless the forge accepts our credentials."""

    def secrets(self) -> Collection[str]: ...

    async def close(self) -> None: ...


class Forges:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        """`clock` gives Unix time, and decides when tokens, caches and rate limits run out."""
        self._github, self._gitlab, self._poll = settings.github, settings.gitlab, settings.poll
        self._clock = clock
        given = {"github": self._github.token or self._github.app_id or self._github.private_key}
        self._general = [name for name in NAMES if given.get(name, self._gitlab.token)]
        self._own = [
            (pattern, self._issuer(pattern, access), access.token)
            for pattern, access in settings.repositories.access.items()
            if access.token
        ]
        self._services: dict[Credential, Service] = {}
        self._unusable = dict(NO_CREDENTIALS)

    def _issuer(self, pattern: str, access: RepoAccess) -> ForgeName:
        """A pattern fits paths on both forges, and one forge's token must never reach the other."""
        token = access.token.get_secret_value() if access.token else ""
        named = [name for name in NAMES if token.startswith(TOKEN_PREFIXES[name])]
        elsewhere = [
            name
            for name, own in zip(NAMES, (self._github, self._gitlab), strict=True)
            if "url" in own.model_fields_set
        ]
        possible = [access.forge] if access.forge else named or self._general or elsewhere
        if len(possible) != 1:
            raise BadInput(
                f"It is unclear whose token `repositories.access` gives for `{pattern}`. "
                "Add `forge: github` or `forge: gitlab` beside it."
            )
        return possible[0]

    @property
    def _credentials(self) -> list[Credential]:
        general: list[Credential] = [(name, None) for name in self._general]
        return list(dict.fromkeys([*general, *((name, token) for _, name, token in self._own)]))

    async def __aenter__(self) -> Self:
        for name, token in self._credentials:
            try:
                self._services[name, token] = self._connect(name, token)
            except BadInput as problem:
                # One forge's bad key must not stop the other forge.
                self._unusable[name] = str(problem)
        return self

    async def __aexit__(self, *_: object) -> None:
        for service in self._services.values():
            await service.close()

    @property
    def configured(self) -> list[ForgeName]:
        """The forges for which credentials were given, whether or not they work."""
        return [name for name in NAMES if name in dict(self._credentials)]

    async def problems(self) -> list[str]:
        """Why a configured forge cannot be used just now, with the remedy."""
        return [
            problem for problem in await asyncio.gather(*map(self._problem, self._credentials)) if problem
        ]

    async def _problem(self, credential: Credential) -> str:
        patterns = [f"`{pattern}`" for pattern, name, token in self._own if (name, token) == credential]
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                await self._with(credential).check()
        except Problem as problem:
            return (
                f"The token for {patterns[0]} in `repositories.access`: {problem}"
                if patterns
                else str(problem)
            )
        except TimeoutError:
            variable = f"PIPELINE_WORKER_{credential[0].upper()}__URL"
            return f"No answer in {CHECK_SECONDS} s from the server at {variable}."
        return ""

    def open(self, repo: Repo) -> Forge:
        """Makes no request."""
        forge = self._service(repo.forge, repo.path).open(repo)
        return for_allowed_authors(forge, self._poll.allows) if self._poll.restricted else forge

    async def find(self, forge: ForgeName, path: str) -> Repo:
        """The repository with this path, for callers that have no event to name it."""
        return await self._service(forge, path).find(path)

    async def poll(self, repo: Repo, cursor: Cursor | None) -> Polled:
        """What has happened since `cursor`. With none, it only notes how things stand."""
        return await self._service(repo.forge, repo.path).poll(repo, cursor, self._clock())

    def delivery_log(self) -> "DeliveryLog | None":
        """Only a GitHub App has one for all its repositories."""
        github = cast("GitHub | None", self._services.get(("github", None)))
        return github.delivery_log() if github else None

    def quota(self, repo: Repo) -> Quota | None:
        """What is left of the rate limit that this repository's requests count against."""
        return min(self._service(repo.forge, repo.path).quotas(), key=lambda quota: quota.left, default=None)

    def requests_left(self) -> dict[ForgeName, int]:
        """The lowest remainder of a rate limit on each forge, where one is known."""
        known = [(quota.left, name) for (name, _), one in self._services.items() for quota in one.quotas()]
        return {name: left for left, name in sorted(known, reverse=True)}

    def secrets(self) -> Collection[str]:
        """Every credential that is live now, to keep out of whatever we write."""
        github, gitlab = self._github, self._gitlab
        given = (
            github.token,
            github.webhook_secret,
            gitlab.token,
            gitlab.webhook_secret,
            gitlab.signing_token,
        )
        minted = (secret for service in self._services.values() for secret in service.secrets())
        return {*(secret.get_secret_value() for secret in given if secret), *minted}

    def _service(self, name: ForgeName, path: str = "") -> Service:
        own = [
            token
            for pattern, issuer, token in self._own
            if issuer == name and path and matches(path, pattern)
        ]
        return self._with((name, own[-1] if own else None))

    def _with(self, credential: Credential) -> Service:
        if credential not in self._services:
            raise BadInput(self._unusable[credential[0]])
        return self._services[credential]

    def _connect(self, name: ForgeName, token: SecretStr | None) -> Service:
        # Each library costs time and memory to import, so only the ones in use are loaded.
        if name == "github":
            from pipeline_worker.forge.github.service import GitHub

            no_app = {"token": token, "app_id": "", "private_key": None}
            return GitHub(self._github.model_copy(update=no_app if token else None), self._clock)
        from pipeline_worker.forge.gitlab.service import GitLab

        return GitLab(self._gitlab.model_copy(update={"token": token} if token else None), self._clock)

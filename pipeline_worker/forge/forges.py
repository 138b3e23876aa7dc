"""The way in: one `Forges` to a process, which holds the connections, tokens and caches."""

import asyncio
import time
from collections.abc import Collection
from typing import Protocol, Self

from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.forge.memo import Clock
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import ForgeName, Repo
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings

NAMES: tuple[ForgeName, ...] = ("github", "gitlab")
CHECK_SECONDS = 5
NO_CREDENTIALS = {
    "github": "GitHub has no credentials. Set PIPELINE_WORKER_GITHUB__APP_ID and "
    "PIPELINE_WORKER_GITHUB__PRIVATE_KEY, or PIPELINE_WORKER_GITHUB__TOKEN.",
    "gitlab": "GitLab has no credentials. Set PIPELINE_WORKER_GITLAB__TOKEN to a token with the `api` scope.",
}


class ForgeSettings(Protocol):
    @property
    def github(self) -> GitHubSettings: ...

    @property
    def gitlab(self) -> GitLabSettings: ...


class Service(Protocol):
    """One forge, for all its repositories."""

    def open(self, repo: Repo) -> Forge: ...

    async def find(self, path: str) -> Repo: ...

    async def check(self) -> None:
        """Raises unless the forge accepts our credentials."""

    def secrets(self) -> Collection[str]: ...

    async def close(self) -> None: ...


class Forges:
    def __init__(self, settings: ForgeSettings, clock: Clock = time.time) -> None:
        """`clock` gives Unix time, and decides when tokens, caches and rate limits run out."""
        self._github, self._gitlab = settings.github, settings.gitlab
        self._clock = clock
        self._services: dict[ForgeName, Service] = {}
        self._unusable = dict(NO_CREDENTIALS)

    async def __aenter__(self) -> Self:
        for name in self.configured:
            try:
                self._services[name] = self._connect(name)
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
        github = self._github
        given = {"github": github.token or github.app_id or github.private_key, "gitlab": self._gitlab.token}
        return [name for name in NAMES if given[name]]

    async def problems(self) -> list[str]:
        """Why a configured forge cannot be used just now, with the remedy."""
        return [problem for problem in await asyncio.gather(*map(self._problem, self.configured)) if problem]

    async def _problem(self, name: ForgeName) -> str:
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                await self._service(name).check()
        except Problem as problem:
            return str(problem)
        except TimeoutError:
            return f"No answer in {CHECK_SECONDS} s from the server at PIPELINE_WORKER_{name.upper()}__URL."
        return ""

    def open(self, repo: Repo) -> Forge:
        """Makes no request."""
        return self._service(repo.forge).open(repo)

    async def find(self, forge: ForgeName, path: str) -> Repo:
        """The repository with this path, for callers that have no event to name it."""
        return await self._service(forge).find(path)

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

    def _service(self, name: ForgeName) -> Service:
        if name not in self._services:
            raise BadInput(self._unusable[name])
        return self._services[name]

    def _connect(self, name: ForgeName) -> Service:
        # Each library costs time and memory to import, so only the ones in use are loaded.
        if name == "github":
            from pipeline_worker.forge.github.service import GitHub

            return GitHub(self._github, self._clock)
        from pipeline_worker.forge.gitlab.service import GitLab

        return GitLab(self._gitlab, self._clock)

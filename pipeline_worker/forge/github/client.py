"""Requests about one repository, under its current name and with a token that is good now."""

import math
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.api import FACTS_SECONDS, NOT_MODIFIED, Answer, Api, Request
from pipeline_worker.forge.github.allowances import Allowances
from pipeline_worker.forge.github.credentials import KEY_SETTING, AppApi
from pipeline_worker.forge.github.host import Host
from pipeline_worker.forge.github.payloads import Repository
from pipeline_worker.forge.memo import Clock, Flags, Memo
from pipeline_worker.forge.throttle import Throttle
from pipeline_worker.model import Identity, Repo
from pipeline_worker.settings.forges import GitHubSettings

HOSTED_WRITES_PER_MINUTE = 80


class Shared:
    """What all repositories on one GitHub have in common."""

    def __init__(self, settings: GitHubSettings, clock: Clock) -> None:
        self.facts = Memo[Repository](clock)
        self.tagged = Memo[tuple[str, Repository]](clock)
        """The facts with their ETag, by path."""
        self.identity = Memo[Identity](clock)
        self.allowances = Memo[Allowances](clock)
        self.flags = Flags(clock)
        self.personal_token = settings.token.get_secret_value() if settings.token else ""
        self.host = Host(settings.url)
        self.app: AppApi | None = None
        if settings.app_id and settings.private_key:
            key = settings.private_key.get_secret_value()
            self.app = AppApi(self.host, settings.app_id, key, self.facts, clock)
        elif not self.personal_token:
            raise BadInput(f"A GitHub App needs both PIPELINE_WORKER_GITHUB__APP_ID and {KEY_SETTING}.")
        pace = HOSTED_WRITES_PER_MINUTE if self.host.addresses.hosted else None
        self.throttles: dict[int | None, Throttle] = defaultdict(lambda: Throttle("GitHub", clock, pace))

    def secrets(self) -> Collection[str]:
        return self.app.secrets() if self.app else [self.personal_token]


class RepoApi(Api):
    forge = "GitHub"
    remedies = {
        401: "The token is wrong, expired or revoked; replace it.",
        403: "Check the permissions of the App or token against docs/forges.md.",
    }

    def __init__(self, shared: Shared, repo: Repo) -> None:
        self.shared, self.repo = shared, repo

    async def exchange(self, request: Request) -> Answer:
        token = await self.token()
        relative = not request.path.startswith("/")
        if relative:
            request = replace(request, path=f"/repos/{await self.name()}/{request.path}")
        answer, moved = await self.shared.host.exchange(request, token=token)
        if answer.status == 401 and self.shared.app:
            # The token was revoked early. Nothing was done, so even a write can be sent again.
            self.shared.app.discard(self.repo, token)
            answer, moved = await self.shared.host.exchange(request, token=await self.token())
        if moved and relative:
            self.shared.facts.forget(self.repo.id)
        return answer

    def throttle(self) -> Throttle:
        return self.shared.throttles[self.repo.installation if self.shared.app else None]

    def secrets(self) -> Collection[str]:
        return self.shared.secrets()

    async def repository_exists(self, not_found: Answer) -> bool:
        # GitHub words both alike. Reading the facts raises if the repository is gone.
        return bool(await self.facts())

    async def token(self) -> str:
        return await self.shared.app.token(self.repo) if self.shared.app else self.shared.personal_token

    async def name(self) -> str:
        """`owner/name`. Another repository can take a name that ours gave up, so it is checked now and then.

        An App's token cannot write anywhere else, and brings the name with it whenever it is renewed.
        """
        known = self.shared.facts.peek(self.repo.id)
        trusted = self.shared.app and known and known.full_name == self.repo.path
        return (await self.facts(math.inf if trusted else FACTS_SECONDS)).full_name

    async def facts(self, max_age: float = FACTS_SECONDS) -> Repository:
        await self.token()  # A new token comes with the facts.
        return await self.shared.facts.get(self.repo.id, self._read_facts, max_age)

    async def query(self, document: str, *path: str, **variables: Any) -> Any:
        """Ask GraphQL about this repository, and step down to the field at `path`."""
        owner, _, name = (await self.name()).partition("/")
        data = await self.graphql(document, owner=owner, name=name, **variables)
        for step in ("repository", *path):
            if (data := data.get(step)) is None:
                raise NotFound(
                    f"GitHub has no such {step} in {self.repo.path}, or hides it from our account."
                )
        return data

    async def _facts_by_name(self) -> Repository:
        """Conditionally, or polling many repositories would spend the hourly limit on this alone."""
        path = f"/repos/{self.repo.path}"
        etag, known = self.shared.tagged.peek(path) or ("", None)
        answer = await self.call(Request("GET", path, etag=etag), tolerate=(NOT_MODIFIED,))
        if known is None or answer.ok:
            known = self.shaped(Repository, answer.data)
            self.shared.tagged.put(path, (answer.etag, known))
        return known

    async def _read_facts(self) -> Repository:
        with suppress(NotFound):
            if (found := await self._facts_by_name()).id == self.repo.id:
                return found
        # After a rename, another repository can take the old name.
        return await self.get(Repository, f"/repositories/{self.repo.id}")

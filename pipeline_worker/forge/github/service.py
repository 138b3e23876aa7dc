"""GitHub as a whole, and the adapter for one of its repositories."""

import re
from collections.abc import Collection

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.github.ci import GitHubCi
from pipeline_worker.forge.github.client import RepoApi, Shared
from pipeline_worker.forge.github.conversation import GitHubConversation
from pipeline_worker.forge.github.issues import GitHubIssues
from pipeline_worker.forge.github.missed import DeliveryLog
from pipeline_worker.forge.github.payloads import Account, Repository
from pipeline_worker.forge.memo import Clock
from pipeline_worker.forge.polling.cursor import Cursor, Polled
from pipeline_worker.forge.polling.github import GitHubPoll
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.throttle import Quota
from pipeline_worker.model import Repo
from pipeline_worker.settings.forges import GitHubSettings

PATH = re.compile(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)


class GitHubForge(GitHubConversation, GitHubCi, GitHubIssues):
    pass


def _checked(path: str) -> str:
    if not PATH.fullmatch(path):
        raise BadInput(f"{path!r} is not a GitHub repository's path. Write it as owner/name.")
    return path


class GitHub:
    def __init__(self, settings: GitHubSettings, clock: Clock) -> None:
        self._shared = Shared(settings, clock)

    def open(self, repo: Repo) -> Forge:
        _checked(repo.path)
        return GitHubForge(RepoApi(self._shared, repo))

    async def poll(self, repo: Repo, cursor: Cursor | None, now: float) -> Polled:
        return await GitHubPoll(RepoApi(self._shared, repo), self.open(repo), cursor, now).run()

    def delivery_log(self) -> DeliveryLog | None:
        return DeliveryLog(self._shared.app) if self._shared.app else None

    def quotas(self) -> list[Quota]:
        return [quota for throttle in self._shared.throttles.values() if (quota := throttle.quota)]

    async def find(self, path: str) -> Repo:
        if app := self._shared.app:
            return await app.repo(_checked(path))
        api = RepoApi(self._shared, Repo("github", 0, _checked(path)))
        found = await api.get(Repository, f"/repos/{path}")
        self._shared.facts.put(found.id, found)
        return Repo("github", found.id, found.full_name)

    async def check(self) -> None:
        if app := self._shared.app:
            await app.app()
        else:
            await RepoApi(self._shared, Repo("github", 0, "")).get(Account, "/user")

    def secrets(self) -> Collection[str]:
        return self._shared.secrets()

    async def close(self) -> None:
        await self._shared.host.close()

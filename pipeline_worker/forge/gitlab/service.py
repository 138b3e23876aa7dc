"""GitLab as a whole, and the adapter for one of its projects."""

from collections.abc import Collection

from pipeline_worker.forge.api import segment
from pipeline_worker.forge.gitlab.ci import GitLabCi
from pipeline_worker.forge.gitlab.client import ProjectApi, Shared
from pipeline_worker.forge.gitlab.issues import GitLabIssues
from pipeline_worker.forge.gitlab.payloads import Project
from pipeline_worker.forge.gitlab.reviews import GitLabReviews
from pipeline_worker.forge.memo import Clock
from pipeline_worker.forge.polling.cursor import Cursor, Polled
from pipeline_worker.forge.polling.gitlab import GitLabPoll
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.throttle import Quota
from pipeline_worker.model import Repo
from pipeline_worker.settings.forges import GitLabSettings


class GitLabForge(GitLabReviews, GitLabCi, GitLabIssues):
    pass


class GitLab:
    def __init__(self, settings: GitLabSettings, clock: Clock) -> None:
        self._shared = Shared(
            settings.url, settings.token.get_secret_value() if settings.token else "", clock
        )

    def open(self, repo: Repo) -> Forge:
        return GitLabForge(ProjectApi(self._shared, repo))

    async def poll(self, repo: Repo, cursor: Cursor | None, now: float) -> Polled:
        return await GitLabPoll(ProjectApi(self._shared, repo), self.open(repo), cursor, now).run()

    def quotas(self) -> list[Quota]:
        return [quota] if (quota := self._shared.throttle.quota) else []

    async def find(self, path: str) -> Repo:
        api = ProjectApi(self._shared, Repo("gitlab", 0, path))
        found = await api.get(Project, f"/projects/{segment(path)}")
        self._shared.facts.put(found.id, found)
        return Repo("gitlab", found.id, found.path_with_namespace)

    async def check(self) -> None:
        await self.open(Repo("gitlab", 0, "")).identity()

    def secrets(self) -> Collection[str]:
        return [self._shared.token]

    async def close(self) -> None:
        await self._shared.host.close()

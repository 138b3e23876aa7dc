"""Requests about one project. They go by its id, so a rename or transfer changes nothing."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pipeline_worker.forge.api import FACTS_SECONDS, Answer, Api, Request
from pipeline_worker.forge.gitlab.host import Host
from pipeline_worker.forge.gitlab.payloads import DiffRefs, Project
from pipeline_worker.forge.memo import Clock, Flags, Memo
from pipeline_worker.forge.throttle import Throttle
from pipeline_worker.model import Identity, Repo

HOSTED_WRITES_PER_MINUTE = 60


class Shared:
    """What all projects on one GitLab have in common."""

    def __init__(self, url: str, token: str, clock: Clock) -> None:
        self.token = token
        self.host = Host(url, token)
        hosted = self.host.web == "https://gitlab.com"
        self.throttle = Throttle("GitLab", clock, HOSTED_WRITES_PER_MINUTE if hosted else None)
        self.facts = Memo[Project](clock)
        self.identity = Memo[Identity](clock)
        self.flags = Flags(clock)
        self.diff_refs = Memo[DiffRefs](clock)
        self.first_texts = Memo[bytes](clock)
        self.test_reports = Memo[Any](clock)


class ProjectApi(Api):
    forge = "GitLab"
    remedies = {
        401: "Check that PIPELINE_WORKER_GITLAB__TOKEN is current, and that its account's role allows this.",
        403: "Our account needs the Developer role or above, and its token the `api` scope.",
    }

    def __init__(self, shared: Shared, repo: Repo) -> None:
        self.shared, self.repo = shared, repo

    async def exchange(self, request: Request) -> Answer:
        if not request.path.startswith("/"):
            request = replace(request, path=f"/projects/{self.repo.id}/{request.path}")
        return await self.shared.host.exchange(request)

    def throttle(self) -> Throttle:
        return self.shared.throttle

    def secrets(self) -> Collection[str]:
        return [self.shared.token]

    async def facts(self) -> Project:
        path = f"/projects/{self.repo.id}"
        return await self.shared.facts.get(self.repo.id, lambda: self.get(Project, path), FACTS_SECONDS)

    async def repository_exists(self, not_found: Answer) -> bool:
        return "project not found" not in not_found.message.lower()

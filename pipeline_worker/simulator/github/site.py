"""GitHub, laid out like an Enterprise server, with one App."""

import hashlib
import hmac
import time
from datetime import datetime
from http import HTTPStatus
from pathlib import Path

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import JobRun
from pipeline_worker.simulator.conversation import Comment, Thread, Topic
from pipeline_worker.simulator.github import (
    access,
    actions,
    admin,
    apps,
    feeds,
    graph,
    issues,
    oauth,
    pulls,
    repos,
    reviews,
    shapes,
)
from pipeline_worker.simulator.github.hooks import hooks_for
from pipeline_worker.simulator.gitstore import Commit
from pipeline_worker.simulator.happenings import Happening
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes
from pipeline_worker.simulator.site import Options, SimulatedForge
from pipeline_worker.simulator.traffic import Fault
from pipeline_worker.simulator.webhooks import Delivery

INSTALLATION_OFFSET = 50_000


class GitHub(SimulatedForge):
    name = "github"

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__(folder, options)
        self.bot = self.add_user(options.bot_login, bot=not options.personal_token)
        self.permissions = dict(access.PERMISSIONS if options.permissions is None else options.permissions)
        self.grants: dict[str, access.Grant] = {}
        self.token_seconds = 3600.0
        self.manifests: dict[str, Json] = {}
        """By the code that converts one into the App."""
        self.manifest: Json = {}
        self.downloads: dict[str, tuple[JobRun, datetime]] = {}

    def environment(self) -> dict[str, str]:
        values = {"URL": self.url, "WEBHOOK_SECRET": self.webhook_secret}
        if self.options.personal_token:
            values["TOKEN"] = self.token_for(self.bot)
        else:
            values |= {"APP_ID": str(access.APP_ID), "PRIVATE_KEY": access.app_key_pem()}
        return {f"PIPELINE_WORKER_GITHUB__{name}": value for name, value in values.items()}

    def installation_id(self, repo: Repository) -> int | None:
        if not repo.installed or self.options.personal_token:
            return None
        return self.add_user(repo.namespace).id + INSTALLATION_OFFSET

    def bot_token(self) -> str:
        if self.options.personal_token:
            return super().bot_token()
        installation = self.add_user(self.options.owner).id + INSTALLATION_OFFSET
        return access.mint(self, installation, None, self.permissions)

    def expire_tokens(self) -> None:
        for grant in self.grants.values():
            grant.expires_at = self.now()

    def routes(self) -> list[Routes]:
        in_repository = [module.routes for module in (repos, feeds, pulls, reviews, issues, actions)]
        return [apps.routes, admin.routes, oauth.routes, graph.routes, actions.storage, *in_repository]

    def admit(self, call: access.GitHubCall) -> None:
        access.admit(call)
        left = max(0, 5000 - len(self.requests) + self.not_modified)
        call.headers |= self._quota(remaining=left or 1, seconds=3600)

    def admit_git(self, username: str, password: str, repo: Repository, *, push: bool) -> Account | None:
        if not password and not repo.private and not push:
            return None
        user = access.holder(self, password)
        if not access.can_see(self, password, repo):
            raise Refusal(404, "Repository not found.")
        if not access.may(self, password, repo, "contents:write" if push else "contents:read"):
            raise Refusal(403, f"Permission to {repo.path}.git denied to {user.login}.")
        return user

    async def push_refusal(
        self, repo: Repository, user: Account, branch: str, commits: list[Commit], token: str
    ) -> str | None:
        protected = f"error: GH006: Protected branch update failed for refs/heads/{branch}.\n"
        declined = "\nprotected branch hook declined"
        if repo.protection(branch) or branch.startswith("gh-readonly-queue/"):
            return f"{protected}- Changes must be made through a pull request.{declined}"
        if any(change.source is repo and change.branch == branch for change in repo.queue):
            return f"{protected}- A pull request for this branch has been added to a merge queue.{declined}"
        if repo.signed_commits_only and any(commit.sha not in self.signed for commit in commits):
            return (
                f"error: GH013: Repository rule violations found for refs/heads/{branch}.\n"
                "- Commits must have verified signatures.\npush declined due to repository rule violations"
            )
        if commits and token in self.grants and not access.may(self, token, repo, "workflows:write"):
            listing = "".join(f"{commit.sha}\n" for commit in commits).encode()
            options = ("--stdin", "-r", "-c", "-z", "--root", "--name-only", "--no-commit-id")
            if paths := await repo.git.run("diff-tree", *options, "--", ".github/workflows", stdin=listing):
                path = paths.partition(b"\0")[0].decode(errors="replace")
                return (
                    f"refusing to allow a GitHub App to create or update workflow `{path}` "
                    "without `workflows` permission"
                )
        return None

    def error(self, status: int, message: str = "") -> Answer:
        phrase = next((known.phrase for known in HTTPStatus if known == status), "Server Error")
        body = {"message": message or phrase, "documentation_url": "https://docs.github.com/rest"}
        return Answer({**body, "status": str(status)}, status)

    def _quota(self, remaining: int, seconds: int) -> dict[str, str]:
        reset = int(time.time()) + seconds
        values = {"limit": 5000, "remaining": remaining, "used": 5000 - remaining, "reset": reset}
        return {f"x-ratelimit-{name}": str(value) for name, value in {**values, "resource": "core"}.items()}

    def rate_limited(self, fault: Fault) -> Answer:
        if fault.retry_after is None:
            answer = self.error(403, "API rate limit exceeded for installation.")
            answer.headers = self._quota(remaining=0, seconds=1800)
        else:
            answer = self.error(403, "You have exceeded a secondary rate limit. Please wait a few minutes.")
            answer.headers = {
                **self._quota(remaining=4000, seconds=1800),
                "retry-after": str(fault.retry_after),
            }
        return answer

    def announce(self, happening: Happening) -> None:
        for repo, sender, event, payload in hooks_for(happening):
            payload |= {"repository": shapes.repository(repo), "sender": shapes.user(self, sender)}
            if installation := self.installation_id(repo):
                payload["installation"] = {"id": installation, "node_id": f"II_{installation}"}
            self.deliver(repo, event, payload)

    def webhook_headers(self, delivery: Delivery) -> dict[str, str]:
        signature = hmac.new(self.webhook_secret.encode(), delivery.body, hashlib.sha256).hexdigest()
        return {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/simulated",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": f"sha256={signature}",
        }

    def topic_url(self, topic: Topic) -> str:
        return f"{topic.repo.url}/{'pull' if isinstance(topic, Change) else 'issues'}/{topic.number}"

    async def reply(self, thread: Thread, user: Account, text: str) -> Comment:
        if not isinstance(thread.topic, Change) or not thread.path:
            return await thread.topic.comment(user, text)
        # A lone line comment arrives inside an empty review.
        return thread.add(user, text, review=await thread.topic.review(user))

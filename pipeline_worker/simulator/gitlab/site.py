"""GitLab, with the bot as an ordinary user and a hook on each project."""

import asyncio
import base64
import hmac
import time
import uuid
from http import HTTPStatus
from pathlib import Path

from pipeline_worker.simulator import happenings
from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Comment, Thread, Topic
from pipeline_worker.simulator.gitlab import (
    access,
    admin,
    drafts,
    events,
    graph,
    issues,
    merge_requests,
    notes,
    oauth,
    pipelines,
    projects,
)
from pipeline_worker.simulator.gitlab.hooks import hooks_for
from pipeline_worker.simulator.gitstore import Commit
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Answer, Refusal, Routes
from pipeline_worker.simulator.site import Options, SimulatedForge
from pipeline_worker.simulator.traffic import Fault
from pipeline_worker.simulator.webhooks import Delivery

SIGNING_KEY = b"simulated-signing-key-of-32-byte"


def _add_system_note(happening: happenings.Happening) -> None:
    match happening:
        case happenings.TopicChanged(Change() as change, actor, "synchronize"):
            known = set(change.versions[-2].commits)
            new = [commit for commit in change.revision.commits if commit not in known]
            listing = "".join(f"<li>{commit.sha[:8]} - {commit.title}</li>" for commit in new)
            change.add_system_note(
                actor, f"added {len(new)} commit{'s' * (len(new) != 1)}\n\n<ul>{listing}</ul>"
            )
        case happenings.TopicChanged(topic, actor, "review_requested", reviewer):
            topic.add_system_note(actor, f"requested review from @{reviewer}")
        case happenings.TopicChanged(topic, actor, "edited", "description"):
            topic.add_system_note(actor, "changed the description")
        case happenings.TopicChanged(topic, actor, "edited", "title", before):
            topic.add_system_note(actor, f"changed title from **{before}** to **{topic.title}**")
        case happenings.Reviewed(review, actor) if review.state in ("approved", "dismissed"):
            verb = "approved" if review.state == "approved" else "unapproved"
            review.change.add_system_note(actor, f"{verb} this merge request")


class GitLab(SimulatedForge):
    name = "gitlab"

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__(folder, options)
        self.bot = self.add_user(options.bot_login, bot=not options.personal_token)
        self.token_for(self.bot)
        self.drafts: list[drafts.Draft] = []
        self.hooks: list[admin.Hook] = []

    def environment(self) -> dict[str, str]:
        values = {"URL": self.url, "TOKEN": self.bot_token(), "WEBHOOK_SECRET": self.webhook_secret}
        if self.options.signing_token:
            values["SIGNING_TOKEN"] = f"whsec_{base64.b64encode(SIGNING_KEY).decode()}"
        return {f"PIPELINE_WORKER_GITLAB__{name}": value for name, value in values.items()}

    def routes(self) -> list[Routes]:
        modules = (projects, admin, events, issues, merge_requests, notes, drafts, pipelines, graph, oauth)
        return [projects.instance, *(module.routes for module in modules)]

    def admit(self, call: access.GitLabCall) -> None:
        access.admit(call)

    def admit_git(self, username: str, password: str, repo: Repository, *, push: bool) -> Account | None:
        user = self.tokens.get(password) if username else None
        if not user and (password or repo.private or push):
            raise Refusal(401, "HTTP Basic: Access denied.")
        if not access.can_see(repo, user):
            raise Refusal(404, "The project you were looking for could not be found.")
        if push and user and not at_least(repo.role(user), "write"):
            raise Refusal(403, "You are not allowed to push code to this project.")
        return user

    async def push_refusal(
        self, repo: Repository, user: Account, branch: str, commits: list[Commit], token: str
    ) -> str | None:
        declined = "\npre-receive hook declined"
        if repo.protection(branch):
            return (
                f"GitLab: You are not allowed to push code to protected branches on this project.{declined}"
            )
        if repo.signed_commits_only and any(commit.sha not in self.signed for commit in commits):
            return f"GitLab: Commit must be signed with a GPG key{declined}"
        return None

    def error(self, status: int, message: str = "") -> Answer:
        phrase = next((known.phrase for known in HTTPStatus if known == status), "Server Error")
        return Answer({"message": message or f"{status} {phrase}"}, status)

    def rate_limited(self, fault: Fault) -> Answer:
        wait = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
        return Answer(b"Retry later\n", 429, {"Content-Type": "text/plain", **wait})

    def announce(self, happening: happenings.Happening) -> None:
        _add_system_note(happening)
        for repo, event, payload in hooks_for(happening):
            self.deliver(repo, event, payload)

    def dispatch(self, delivery: Delivery) -> asyncio.Task[None] | None:
        hook = next((hook for hook in self.hooks if hook.project == delivery.repo_id), None)
        if hook is None:
            return super().dispatch(delivery)
        if not hook.wants(delivery.event):
            return None
        hook.deliveries.append(delivery)
        self.deliveries.append(delivery)
        return self.spawn(self._courier.post(hook.settings["url"], delivery))

    def webhook_headers(self, delivery: Delivery) -> dict[str, str]:
        now = str(int(time.time()))
        own = (hook.settings.get("token", "") for hook in self.hooks if delivery in hook.deliveries)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitLab/19.1.0",
            "X-Gitlab-Event": delivery.event,
            "X-Gitlab-Instance": self.url,
            "X-Gitlab-Token": next(own, self.webhook_secret),
            "X-Gitlab-Event-UUID": str(uuid.uuid4()),
            "X-Gitlab-Webhook-UUID": str(uuid.uuid4()),
            "Idempotency-Key": delivery.guid,
            "webhook-id": delivery.guid,
            "webhook-timestamp": now,
        }
        if self.options.signing_token:
            signature = hmac.digest(SIGNING_KEY, f"{delivery.guid}.{now}.".encode() + delivery.body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return headers

    def topic_url(self, topic: Topic) -> str:
        return (
            f"{topic.repo.url}/-/{'merge_requests' if isinstance(topic, Change) else 'issues'}/{topic.number}"
        )

    async def reply(self, thread: Thread, user: Account, text: str) -> Comment:
        # A reply turns a lone comment into a thread, which can then block a merge.
        thread.resolvable = isinstance(thread.topic, Change)
        return thread.add(user, text, internal=any(comment.internal for comment in thread.comments))

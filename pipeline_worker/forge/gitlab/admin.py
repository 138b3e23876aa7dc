"""GitLab for its operator. Hooks are kept on each project, since a group's need Premium."""

import hashlib
from datetime import datetime
from typing import Any

from pipeline_worker.errors import NotFound, Refused
from pipeline_worker.forge.api import Payload, Query
from pipeline_worker.forge.gitlab.client import ProjectApi, Shared
from pipeline_worker.forge.memo import Clock
from pipeline_worker.health import Observation, failure, ok, token_expiry, warning
from pipeline_worker.model import Repo
from pipeline_worker.settings.forges import GitLabSettings
from pipeline_worker.settings.patterns import matches

ABOUT = "GitLab"
DEVELOPER = 30
EVENTS = (
    "push_events",
    "merge_requests_events",
    "note_events",
    "issues_events",
    "pipeline_events",
    "job_events",
)


class Listed(Payload):
    id: int
    path_with_namespace: str


class Account(Payload):
    username: str


class OwnToken(Payload):
    scopes: list[str]
    expires_at: str | None = None


class Attempt(Payload):
    response_status: str | int
    """Words, when nothing answered."""


class GitLabAdmin:
    def __init__(self, settings: GitLabSettings, hook_url: str, clock: Clock) -> None:
        self._settings, self._hook_url, self._clock = settings, hook_url, clock
        self._shared = Shared(
            settings.url, settings.token.get_secret_value() if settings.token else "", clock
        )
        self._api = ProjectApi(self._shared, Repo("gitlab", 0, ""))

    async def aclose(self) -> None:
        await self._shared.host.close()

    async def repositories(self) -> list[Repo]:
        query: Query = {
            "min_access_level": DEVELOPER,
            "archived": "false",
            "simple": "true",
            "order_by": "id",
        }
        found = await self._api.pages(Listed, "/projects", query)
        return [Repo("gitlab", one.id, one.path_with_namespace) for one in found]

    async def examine(self) -> list[Observation]:
        found = [ok(ABOUT, f"Signed in as {(await self._api.get(Account, '/user')).username}.")]
        try:
            token = await self._api.get(OwnToken, "/personal_access_tokens/self")
        except Refused:
            return [
                *found,
                warning(ABOUT, "GitLab does not tell this token's scopes. Check that it has `api`."),
            ]
        if "api" not in token.scopes:
            found.append(failure(ABOUT, "The token lacks the scope `api`. Make one that has it."))
        ends = datetime.fromisoformat(token.expires_at) if token.expires_at else None
        return [*found, token_expiry(ABOUT, ends, self._clock())]

    async def examine_hook(self, repo: Repo) -> list[Observation]:
        api, enrolled = ProjectApi(self._shared, repo), bool(self.hook_wanted(repo))
        try:
            hook = await self._ours(api, None)
        except Refused:
            remedy = "Give our account the Maintainer role"
            if enrolled:
                return [failure(repo.path, f"I may not keep its hook. {remedy}, or add the hook by hand.")]
            return [warning(repo.path, f"I may not see its hooks. {remedy} to have them checked.")]
        if hook is None:
            remedy = "Unless its group has one, add the project to `gitlab.enrol`, or add the hook by hand."
            text = "A worker adds it within minutes." if enrolled else remedy
            return [warning(repo.path, f"It has no hook to {self._hook_url or 'the receiver'}. {text}")]
        return [await self._hook_health(api, hook)]

    async def _hook_health(self, api: ProjectApi, hook: dict[str, Any]) -> Observation:
        about, reach = api.repo.path, f"Check that GitLab can reach {hook['url']} and has the same secret"
        if self._settings.signing_token and not hook.get("signing_token_present"):
            # An older server accepts the token and silently drops it.
            return failure(
                about,
                "Its hook signs nothing, so we refuse its webhooks. Give it the signing token, or before "
                "GitLab 19.1 unset `gitlab.signing_token` and use `gitlab.webhook_secret`.",
            )
        if hook.get("alert_status", "executable") != "executable":
            return failure(
                about, f"GitLab has disabled its hook after failures. {reach}, then press Test on it."
            )
        if missing := [name.removesuffix("_events") for name in EVENTS if not hook.get(name)]:
            return failure(about, f"Its hook lacks the triggers {', '.join(missing)}. Switch them on.")
        try:
            # This list refuses a page of more than 20.
            attempts = await api.get(list[Attempt], f"hooks/{hook['id']}/events", {"per_page": 1})
        except NotFound:  # before GitLab 17.3
            attempts = []
        if attempts and not str(attempts[0].response_status).startswith("2"):
            return failure(about, f"Its latest webhook failed ({attempts[0].response_status}). {reach}.")
        return ok(about, "Its hook is on, and its latest webhook arrived." if attempts else "Its hook is on.")

    def hook_wanted(self, repo: Repo) -> str:
        settings = self._settings
        # A group's own path stands for all that is in it.
        patterns = [each for one in settings.enrol for each in (one, f"{one.rstrip('/')}/*")]
        protected = settings.webhook_secret or settings.signing_token
        if not (self._hook_url and protected and any(matches(repo.path, one) for one in patterns)):
            return ""
        return hashlib.sha256(repr(self._hook()).encode()).hexdigest()

    async def ensure_hook(self, repo: Repo, known: int | None) -> int:
        api = ProjectApi(self._shared, repo)
        # GitLab never shows a hook's secret, so one that exists is written again.
        found = await self._ours(api, known)
        method, path = ("PUT", f"hooks/{found['id']}") if found else ("POST", "hooks")
        return int((await api.send(method, path, self._hook())).data["id"])

    async def remove_hook(self, repo: Repo, id: int) -> None:
        await ProjectApi(self._shared, repo).send("DELETE", f"hooks/{id}", tolerate=(404,))

    async def _ours(self, api: ProjectApi, known: int | None) -> dict[str, Any] | None:
        def is_ours(hook: dict[str, Any]) -> bool:
            url = str(hook.get("url"))
            named = url == self._hook_url if self._hook_url else url.endswith("/webhooks/gitlab")
            return named or hook["id"] == known

        return next(filter(is_ours, await api.pages(dict[str, Any], "hooks")), None)

    def _hook(self) -> dict[str, Any]:
        secrets = {"token": self._settings.webhook_secret, "signing_token": self._settings.signing_token}
        given = {name: secret.get_secret_value() for name, secret in secrets.items() if secret}
        return {"url": self._hook_url, "name": "pipeline-worker", **dict.fromkeys(EVENTS, True), **given}

"""GitHub for its operator. An App has one hook for all repositories, so there are none to keep."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from msgspec import field

from pipeline_worker.errors import Refused
from pipeline_worker.forge.api import Answer, Payload, Request
from pipeline_worker.forge.github.client import RepoApi, Shared
from pipeline_worker.forge.github.credentials import AppApi
from pipeline_worker.forge.github.manifest import installation_page, manifest
from pipeline_worker.forge.github.missed import Attempt
from pipeline_worker.forge.github.payloads import Account, Grant, Repository
from pipeline_worker.forge.memo import Clock
from pipeline_worker.health import Observation, failure, ok, token_expiry, warning
from pipeline_worker.model import Repo
from pipeline_worker.settings.forges import GitHubSettings

ABOUT = "GitHub"
NO_REPO = Repo("github", 0, "")


class Rights(Payload):
    """Of the App, or of one installation."""

    id: int
    slug: str = ""
    html_url: str = ""
    account: Account | None = None
    permissions: dict[str, str] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    suspended_at: str | None = None


class HookConfig(Payload):
    url: str = ""


class InstallationApi(RepoApi):
    """Requests with a token that reads only the names of an installation's repositories."""

    def __init__(self, shared: Shared, grant: Grant) -> None:
        super().__init__(shared, NO_REPO)
        self._grant = grant

    async def exchange(self, request: Request) -> Answer:
        return (await self.shared.host.exchange(request, token=self._grant.token))[0]


class GitHubAdmin:
    def __init__(self, settings: GitHubSettings, hook_url: str, clock: Clock) -> None:
        self._settings, self._hook_url, self._clock = settings, hook_url, clock
        self._shared = Shared(settings, clock)

    async def aclose(self) -> None:
        await self._shared.host.close()

    async def repositories(self) -> list[Repo]:
        if (app := self._shared.app) is None:
            found = await RepoApi(self._shared, NO_REPO).pages(Repository, "/user/repos")
            return [Repo("github", one.id, one.full_name) for one in found if one.permissions.get("push")]
        installations = [one for one in await app.pages(Rights, "/app/installations") if not one.suspended_at]
        return [repo for one in installations for repo in await self._installed(app, one.id)]

    async def _installed(self, app: AppApi, installation: int) -> list[Repo]:
        path, narrow = (
            f"/app/installations/{installation}/access_tokens",
            {"permissions": {"metadata": "read"}},
        )
        api = InstallationApi(self._shared, await app.write(Grant, "POST", path, narrow))
        found = await api.pages(Repository, "/installation/repositories", key="repositories")
        return [Repo("github", one.id, one.full_name, installation) for one in found]

    async def examine(self) -> list[Observation]:
        if (app := self._shared.app) is None:
            return await self._examine_token()
        own, installations = await app.get(Rights, "/app"), await app.pages(Rights, "/app/installations")
        found = [ok(ABOUT, f"Signed in as the App {own.slug}.")]
        if lacking := _lacking(own):
            found.append(failure(ABOUT, f"The App lacks {lacking}. Add them under Permissions & events."))
        elif installations:
            found.append(ok(ABOUT, "The App has the permissions and events that it needs."))
        else:
            page = installation_page(self._settings.url, own.html_url)
            found.append(failure(ABOUT, f"The App is installed nowhere. Install it at {page}"))
        return [*found, *_installation_faults(installations, own), *await self._deliveries(app)]

    async def _examine_token(self) -> list[Observation]:
        answer = await RepoApi(self._shared, NO_REPO).call(Request("GET", "/user"))
        found = [ok(ABOUT, f"Signed in as {answer.data['login']}, with a personal token.")]
        # Only a classic token has scopes.
        scopes = answer.headers.get("x-oauth-scopes")
        if scopes is not None and not {"repo", "public_repo"} & set(scopes.replace(",", " ").split()):
            found.append(failure(ABOUT, "The token lacks the scope `repo`. Make one that has it."))
        ends = answer.headers.get("github-authentication-token-expiration", "")[:10]
        return [*found, token_expiry(ABOUT, datetime.fromisoformat(ends) if ends else None, self._clock())]

    async def _deliveries(self, app: AppApi) -> list[Observation]:
        about, target = "GitHub's webhooks", ""
        with suppress(Refused):  # an App whose hook is switched off has no configuration for it
            target = (await app.get(HookConfig, "/app/hook/config")).url
        if self._hook_url and target != self._hook_url:
            where = f"go to {target}" if target else "are switched off"
            return [failure(about, f"They {where}. In the App's settings, send them to {self._hook_url}")]
        attempts = await app.pages(Attempt, "/app/hook/deliveries", newest=1) if target else []
        # GitHub pings a new App before it has told us the secret, so that one is always refused.
        attempts = [one for one in attempts if one.event != "ping" or one.status == "OK"]
        if not attempts:
            return [warning(about, "None was sent lately. Comment on a pull request, and check again.")]
        if attempts[0].status != "OK":
            remedy = (
                f"Check that {target} reaches the receiver, and that the secret is the same on both sides."
            )
            return [failure(about, f"The latest was not delivered ({attempts[0].status}). {remedy}")]
        if lost := {one.guid for one in attempts} - {one.guid for one in attempts if one.status == "OK"}:
            remedy = "A running worker makes up for them, unless `catch_up.enabled` is off."
            return [warning(about, f"They arrive now, but {len(lost)} of the latest did not. {remedy}")]
        return [ok(about, f"The latest arrived at {attempts[0].delivered_at:%Y-%m-%d %H:%M} UTC.")]

    async def examine_hook(self, repo: Repo) -> list[Observation]:
        return []

    def hook_wanted(self, repo: Repo) -> str:
        return ""

    async def ensure_hook(self, repo: Repo, known: int | None) -> int:
        raise Refused("We keep no hooks on GitHub's repositories.")

    async def remove_hook(self, repo: Repo, id: int) -> None:
        raise Refused("We keep no hooks on GitHub's repositories.")


def _lacking(rights: Rights) -> str:
    wanted = manifest()
    needed: Mapping[str, str] = wanted["default_permissions"]
    permissions = [
        f"the permission `{name}: {level}`"
        for name, level in needed.items()
        if rights.permissions.get(name) not in (level, "write", "admin")
    ]
    events = [f"the event `{name}`" for name in wanted["default_events"] if name not in rights.events]
    return ", ".join([*permissions, *events])


def _installation_faults(installations: list[Rights], app: Rights) -> Iterator[Observation]:
    for one in installations:
        where = f"The installation on {one.account.login if one.account else one.id}"
        if one.suspended_at:
            yield warning(ABOUT, f"{where} is suspended. Its owner can lift that in its settings.")
        elif _lacking(one) != _lacking(app):
            yield failure(ABOUT, f"{where} lacks {_lacking(one)}. Its owner must accept the App's request.")

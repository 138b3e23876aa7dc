"""A forge as its operator sees it: which repositories we can reach, our rights there, and our hooks."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Protocol

from pipeline_worker.forge.memo import Clock
from pipeline_worker.health import Observation
from pipeline_worker.model import ForgeName, Repo
from pipeline_worker.settings import Settings


class Admin(Protocol):
    async def repositories(self) -> list[Repo]:
        """All that the App is installed on, or that our account can push to."""

    async def examine(self) -> list[Observation]:
        """Our credentials and permissions, and deliveries if the forge keeps them in one place."""

    async def examine_hook(self, repo: Repo) -> list[Observation]:
        """Nothing where repositories have no hooks of their own."""

    def hook_wanted(self, repo: Repo) -> str:
        """Identifies the hook that we are to keep there; empty if none."""

    async def ensure_hook(self, repo: Repo, known: int | None) -> int:
        """Create or correct it. `known` is the id that this gave last time."""

    async def remove_hook(self, repo: Repo, id: int) -> None: ...

    async def aclose(self) -> None: ...


def webhook_url(settings: Settings, forge: ForgeName) -> str:
    """Empty with no public address."""
    return settings.public_url and f"{settings.public_url.rstrip('/')}/webhooks/{forge}"


@asynccontextmanager
async def open_admin(forge: ForgeName, settings: Settings, clock: Clock) -> AsyncIterator[Admin]:
    """It has connections of its own, so it can also try settings that are not in force."""
    admin: Admin
    if forge == "github":
        from pipeline_worker.forge.github.admin import GitHubAdmin

        admin = GitHubAdmin(settings.github, webhook_url(settings, forge), clock)
    else:
        from pipeline_worker.forge.gitlab.admin import GitLabAdmin

        admin = GitLabAdmin(settings.gitlab, webhook_url(settings, forge), clock)
    async with aclosing(admin):
        yield admin

"""Keeping the list of repositories, their hooks and their caches in step with the forge."""

from contextlib import suppress

import structlog
from yarl import URL

from pipeline_worker.errors import NeedsPerson, NotFound, Problem
from pipeline_worker.events import Event
from pipeline_worker.forge.admin import Admin, open_admin
from pipeline_worker.model import ForgeName, Repo, Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.retention import erase_repository
from pipeline_worker.store.shelf import DAY
from workers.polling.targets import targets_in
from workers.repository import why_not_served
from workers.services import Services
from workers.upkeep.catch_up.sources import Hooked, look_soon

log = structlog.get_logger()

REMOVED = "pw:removed:1"
"""When each repository was erased, so that every worker clears its own disk too."""
REMOVED_SECONDS = 30 * DAY
MOST_WARMED = 50
REFUSED_SECONDS = 3600


class KeptHook(Value):
    id: int | None
    wanted: str
    until: float
    """When to look at it again even if nothing has changed, in case somebody has edited it."""


async def listed(services: Services, admin: Admin, forge: ForgeName) -> list[Repo]:
    """The repositories that may be ours to serve."""
    if services.settings.poll.enabled:
        targets = targets_in(services.settings, services.forges.configured)
        if polled := [one for one in targets if one.forge == forge]:
            return [await services.forges.find(*one) for one in polled]
    return await admin.repositories()


async def is_chosen(services: Services, repo: Repo) -> bool:
    """On GitLab anybody can add our account to a project, so that alone does not show the operator's will.

    It is taken to on a private instance, unless `gitlab.enrol` says which projects are meant.
    """
    settings = services.settings
    open_to_all = URL(settings.gitlab.url).host == "gitlab.com"
    if repo.forge != "gitlab" or settings.repositories.include or not (open_to_all or settings.gitlab.enrol):
        return True
    polled = targets_in(settings, services.forges.configured) if settings.poll.enabled else []
    kept = await services.records.recall(repo, "", KeptHook)
    return bool(
        (repo.forge, repo.path.casefold()) in {(one.forge, one.path.casefold()) for one in polled}
        or (kept and kept.wanted)
        or await services.records.recall(repo, "", Hooked)
    )


async def enrol(services: Services, forge: ForgeName) -> list[Repo]:
    """Register the served repositories and keep their hooks. Returns the new ones. It never deletes data."""
    known, new = {repo.key: repo for repo in await services.runs.repositories()}, []
    async with open_admin(forge, services.settings, services.now) as admin:
        for repo in await listed(services, admin, forge):
            with suppress(NeedsPerson):  # one that we cannot read must not hold up the rest
                if known.get(repo.key) != repo:
                    chosen = admin.hook_wanted(repo) or await is_chosen(services, repo)
                    if not chosen or await why_not_served(services.settings, services.forges.open(repo)):
                        continue
                    await services.runs.index.register(repo)
                    new += [repo] * (repo.key not in known)
                await _keep_hook(services, admin, repo)
                if repo.key not in known:
                    await look_soon(services, repo)
    return new


async def _keep_hook(services: Services, admin: Admin, repo: Repo) -> None:
    wanted, kept, now = (
        admin.hook_wanted(repo),
        await services.records.recall(repo, "", KeptHook),
        services.now(),
    )
    id, about = kept.id if kept else None, Subject(repo, "", repo.id)
    if not (wanted or id) or (kept and kept.wanted == wanted and kept.until > now):
        return
    if wanted and await why_not_served(services.settings, services.forges.open(repo)):
        wanted = ""
    try:
        if wanted:
            await services.audit.write(about, "keep the webhook")
            id, seconds = await admin.ensure_hook(repo, id), DAY
        elif id:
            await services.audit.write(about, "remove the webhook")
            await admin.remove_hook(repo, id)
            id, seconds = None, DAY
        else:
            return
    except NeedsPerson as refusal:
        seconds = REFUSED_SECONDS
        text = f"Could not keep its webhook, which takes the Maintainer role: {refusal}"
        await services.journal.add("decision", about, text)
    await services.records.remember(repo, "", KeptHook(id, wanted, now + seconds), None)


async def on_installation(services: Services, event: Event) -> str:
    """Says what it did."""
    gone = [repo for repo in await _named_as_removed(services, event) if await _is_gone(services, repo)]
    for repo in gone:
        await erase_repository(services, repo, grace=services.lanes.lease_seconds / 5)
        await services.shelf.assign([REMOVED], repo.key, services.now(), REMOVED_SECONDS)
    new = await enrol(services, event.repo.forge)
    for repo in new[:MOST_WARMED]:
        await _warm(services, repo)
    return f"Repositories registered: {len(new)}. Stopped and deleted: {len(gone)}."


async def _named_as_removed(services: Services, event: Event) -> list[Repo]:
    stored = {repo.key: repo for repo in await services.runs.repositories()}
    for key in set(await services.deliveries.repo_keys()) - stored.keys():  # not served, but on record
        stored |= {one.repo.key: one.repo for one in await services.deliveries.of(key) if one.repo.id}
    known = [repo for repo in stored.values() if repo.forge == event.repo.forge]
    if event.removed is None:
        return [repo for repo in known if repo.installation == event.repo.installation]
    return [repo for repo in known if repo.id in event.removed]


async def _is_gone(services: Services, repo: Repo) -> bool:
    """A delivery can be late or replayed, and by then the App may be back."""
    try:
        return (await services.forges.find(repo.forge, repo.path)).id != repo.id
    except NotFound:
        return True


async def _warm(services: Services, repo: Repo) -> None:
    forge = services.forges.open(repo)
    try:
        if branch := await forge.branch(await forge.default_branch()):
            async with services.git.open(repo.key, forge.remote) as clone:
                await clone.fetch(branch.head)
            await services.git.settle()
    except Problem as problem:
        log.warning("could not warm a cache", repo=repo.path, problem=str(problem))

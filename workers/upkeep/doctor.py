"""Checks all that the service depends on. It writes nothing to a forge and asks no model for a token."""

import asyncio
from collections.abc import Awaitable

from pipeline_worker.agents.probe import why_unreachable
from pipeline_worker.agents.roster import ROLES
from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.forge.admin import Admin, open_admin
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.health import Observation, failure, ok, warning
from pipeline_worker.model import FORGE_TITLES, ForgeName, Repo
from pipeline_worker.settings.patterns import matches
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Subject
from workers.catalogue import bundled
from workers.custom import shelf
from workers.custom.library import Library
from workers.repository import Repository, why_not_served
from workers.services import Services
from workers.upkeep.enrolment import listed

MOST_REPOSITORIES = 200
AT_ONCE = 8
NO_FORGE = (
    "None is configured. Run `pipeline-worker serve` and open its set-up link, or set the variables in "
    "docs/forges.md."
)


async def examine(services: Services, pattern: str = "*") -> list[Observation]:
    """All but Redis, which a caller may not be able to reach. `pattern` chooses the repositories."""
    forges = [
        _guarded(FORGE_TITLES[name], _forge(services, name, pattern)) for name in services.forges.configured
    ]
    found = await asyncio.gather(_guarded("Agent", _agents(services)), *forges)
    sandbox = (ok if services.sandbox.mode == "bubblewrap" else warning)(
        "Sandbox", services.sandbox.describe().removeprefix("Sandbox: ")
    )
    return [sandbox, *(one for each in found for one in each), *[failure("Forge", NO_FORGE)] * (not forges)]


async def _guarded(about: str, looking: Awaitable[list[Observation]]) -> list[Observation]:
    try:
        return await looking
    except Problem as problem:
        return [failure(about, str(problem))]


async def _agents(services: Services) -> list[Observation]:
    agents = services.agents
    if problems := await asyncio.to_thread(agents.problems, services.sandbox.mode):
        return [failure("Agent", problem) for problem in problems]
    found = []
    for label, endpoint in {(agents.for_role(role).label, agents.endpoint_for(role)): 0 for role in ROLES}:
        if endpoint is None:
            found.append(ok("Agent", f"{label} is installed. It has no model key from us."))
        elif reason := await why_unreachable(endpoint):
            found.append(failure("Agent", f"{label}: {reason}"))
        else:
            found.append(ok("Agent", f"{label}: the model server answers, and does not refuse the key."))
    return found


async def _forge(services: Services, forge: ForgeName, pattern: str) -> list[Observation]:
    name, settings = FORGE_TITLES[forge], services.settings
    async with open_admin(forge, settings, services.now) as admin:
        found, own = await admin.examine(), settings.of_forge(forge)
        if not (settings.poll.enabled or own.webhook_secret or getattr(own, "signing_token", None)):
            remedy = f"Set PIPELINE_WORKER_{forge.upper()}__WEBHOOK_SECRET for the receiver, or use --poll."
            found.append(warning(name, f"No webhook secret is set here. {remedy}"))
        return found + await _guarded(name, _repositories(services, admin, forge, pattern))


async def _repositories(
    services: Services, admin: Admin, forge: ForgeName, pattern: str
) -> list[Observation]:
    limit, name = asyncio.Semaphore(AT_ONCE), FORGE_TITLES[forge]

    async def one(repo: Repo) -> list[Observation]:
        async with limit:
            return await _guarded(repo.path, _repository(services, admin, repo))

    repos = [repo for repo in await listed(services, admin, forge) if matches(repo.path, pattern)]
    found = [each for all in await asyncio.gather(*map(one, repos[:MOST_REPOSITORIES])) for each in all]
    if len(repos) > MOST_REPOSITORIES:
        remedy = "Name others with `pipeline-worker doctor --repository PATTERN`."
        found.append(warning(name, f"I checked {MOST_REPOSITORIES} of {len(repos)} repositories. {remedy}"))
    remedy = "Install the App, or give our account write access, and see `repositories.include`."
    return found or [
        warning(name, f"I serve no repository there{f' that matches {pattern}' * (pattern != '*')}. {remedy}")
    ]


async def _repository(services: Services, admin: Admin, repo: Repo) -> list[Observation]:
    forge = services.forges.open(repo)
    if await why_not_served(services.settings, forge):
        return []
    file = await forge.read_file(CONFIG_FILE)
    repository = Repository(services, Subject(repo, "", repo.id), file)
    valid = ok(repo.path, f"Its {CONFIG_FILE} is valid." if file is not None else "It uses the defaults.")
    found = [failure(repo.path, repository.problem) if repository.problem else valid]
    found += await _guarded(repo.path, _workflow_files(services, forge))
    return found if services.settings.poll.enabled else [*found, *await admin.examine_hook(repo)]


async def _workflow_files(services: Services, forge: Forge) -> list[Observation]:
    files = await shelf.read_files(services, forge, await shelf.listed(services, forge, services.now()))
    library, path, found = Library(bundled(), files), forge.repo.path, []
    for name in files:
        try:
            library.load(name)
        except BadInput as problem:
            found.append(failure(path, str(problem)))
    return found or [ok(path, f"Its workflows are valid: {', '.join(files)}.")] * bool(files)

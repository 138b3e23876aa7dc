"""Opens the service's own parts for one person: SQLite for Redis, and their credentials, git and tools."""

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import cast

from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.forges import Forges
from pipeline_worker.git import folders
from pipeline_worker.model import Repo, User
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.sandbox.inplace import Snapshots
from pipeline_worker.settings import Settings
from pipeline_worker.store.sqlite import sqlite_storage
from workers.catalogue import bundled
from workers.local.discovery import Found, find_forge, with_agent
from workers.local.forges import NoForge, as_author, system_user
from workers.local.history import DATABASE, History, home_of, note_place, open_history
from workers.local.local import Asker, Local
from workers.local.objects import prefill
from workers.local.place import Place
from workers.local.progress import Listener
from workers.services import Services, services_over
from workers.ship.preferences import with_preferences


@asynccontextmanager
async def open_local(
    settings: Settings,
    folder: Path,
    *,
    in_place: bool = False,
    history: bool = True,
    listen: Listener = lambda _: None,
    ask: Asker | None = None,
    now: Callable[[], float] = time.time,
) -> AsyncIterator[Local]:
    """With the forge of the folder's remote, or `in_place` with none. Without `history`, no run is kept."""
    place, settings = await Place.at(folder), with_preferences(with_agent(settings))
    found = None if in_place else await find_forge(settings, place)
    home = home_of(settings, found.url if found else "")
    snapshots = Snapshots(place.folder, settings.data_dir.resolve()) if in_place else None
    own = (found.settings if found else settings).model_copy(update={"data_dir": home})
    async with AsyncExitStack() as stack:
        make_private(home)
        store = home if history else await stack.enter_async_context(folders.throwaway(home / "passing"))
        storage = await stack.enter_async_context(sqlite_storage(store / DATABASE, now, settings.worker))
        sandbox = await Sandbox.for_user(own, snapshots)
        services = await stack.enter_async_context(services_over(own, storage, sandbox, now))
        if found:
            services, repo, user = await _on_forge(services, found, place)
        else:
            nothing = NoForge(place, services.forges)
            services = dataclasses.replace(services, forges=cast(Forges, nothing))
            repo, user = nothing.repo, system_user()
        await note_place(storage, place, repo)
        runs = History({home: storage}, place)
        if history:
            runs = await stack.enter_async_context(open_history(settings, place))
        yield Local(services, bundled(), place, repo, user, runs, listen, ask, snapshots)


def log_file(settings: Settings) -> Path:
    """Where warnings and unexpected errors go, since the terminal is taken."""
    make_private(folder := home_of(settings, "").parent)
    return folder / "log.jsonl"


def make_private(folder: Path) -> None:
    """It holds copies of the user's code."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"Cannot make {folder}: {error.strerror}. Set PIPELINE_WORKER_DATA_DIR to a folder of yours."
        ) from None


async def _on_forge(services: Services, found: Found, place: Place) -> tuple[Services, Repo, User]:
    try:
        repo, author = await asyncio.gather(services.forges.find(found.forge, found.project), place.author())
    except NotFound:
        raise BadInput(
            f"{found.url} has no project {found.project} that the token can see. Check the token, "
            "or name the project with PIPELINE_WORKER_LOCAL__PROJECT."
        ) from None
    forges = as_author(services.forges, author)
    identity, _ = await asyncio.gather(
        forges.open(repo).identity(), prefill(services.git.of(repo.key), place)
    )
    return dataclasses.replace(services, forges=forges), repo, identity.user

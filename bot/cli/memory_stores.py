"""Finds the memory that a command means: the service's or the local one, and which repository's."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bot.cli.stored import has_service, read_store
from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.forges import Forges
from pipeline_worker.memory import Memory
from pipeline_worker.model import Repo
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import load_settings
from pipeline_worker.store.records import Records
from pipeline_worker.store.storage import Storage
from workers.local.discovery import find_forge, has_no_forge
from workers.local.forges import system_user
from workers.local.opening import open_local
from workers.local.place import Place


@dataclass(frozen=True)
class Kept:
    store: Literal["service", "local"]
    records: Records
    repo: Repo
    user: str


def on_memory(
    env_file: Path | None, path: str, work: Callable[[Kept], Awaitable[Memory]], *, local: bool
) -> tuple[Kept, Memory]:
    settings = load_settings(env_file)

    async def in_service(storage: Storage) -> tuple[Kept, Memory]:
        kept = Kept("service", storage.records, await _served(settings, storage, path), system_user().login)
        return kept, await work(kept)

    async def here() -> tuple[Kept, Memory]:
        async with open_local(settings, Path.cwd(), in_place=await has_no_forge(settings)) as opened:
            if path and path.casefold() != opened.repo.path.casefold():
                raise BadInput(f"This folder is not {path}. Run this in a clone of it, or set a Redis URL.")
            kept = Kept("local", opened.services.records, opened.repo, opened.user.login)
            return kept, await work(kept)

    return read_store(env_file, in_service) if has_service(settings) and not local else asyncio.run(here())


async def _served(settings: Settings, storage: Storage, path: str) -> Repo:
    known = await storage.runs.repositories()
    if not path:
        with suppress(BadInput):
            found = await find_forge(settings, await Place.at(Path.cwd()))
            async with Forges(found.settings) as forges:
                return await forges.find(found.forge, found.project)
        choices = f" The service has worked on {', '.join(repo.path for repo in known[:10])}." * bool(known)
        raise BadInput(f"Name the repository with --repo, or use --local.{choices}")
    forge, _, name = path.rpartition(":")
    matching = [r for r in known if r.path.casefold() == name.casefold() and forge in ("", r.forge)]
    if not matching:
        async with Forges(settings) as forges:
            for each in (one for one in forges.configured if forge in ("", one)):
                with suppress(NotFound):
                    matching.append(await forges.find(each, name))
    if len(matching) > 1:
        raise BadInput(f"Both forges have {name}. Say --repo github:{name} or --repo gitlab:{name}.")
    if not matching:
        raise BadInput(f"I know of no repository {path}. Check the path, and the forge's credentials.")
    return matching[0]

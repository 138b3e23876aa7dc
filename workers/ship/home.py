"""The user's own repository, as a `Clone`. It gains objects, and no ref or file changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline_worker.forge.protocol import Forge
from pipeline_worker.git import transport
from pipeline_worker.git.clone import Clone
from pipeline_worker.git.objects import Objects
from pipeline_worker.git.repository import Repository
from workers.context import Context
from workers.local.objects import bring
from workers.local.place import Place
from workers.ship.values import OwnWork, Shipment
from workers.values import Draft, Head


class _OwnObjects(Objects):
    async def having(self, *ids: str) -> Repository:
        if (unknown := set(ids) - self._present) and (missing := await self.cache.missing(unknown)):
            await transport.fetch(self.cache, self.remote, missing)
        self._present.update(ids)
        return self.cache

    async def relating(self, one: str, other: str) -> Repository:
        return await self.having(one, other)


@dataclass(frozen=True)
class Home:
    place: Place
    clone: Clone

    @classmethod
    def at(cls, place: Place, forge: Forge) -> Self:
        assert place.git_dir
        repository = Repository(place.git_dir)

        async def own() -> Repository:
            return repository

        return cls(place, Clone(forge.repo.key, _OwnObjects(repository, forge.remote, own, lambda _: None)))


async def home_of(context: Context) -> Home:
    async def find() -> Home:
        return Home.at(await Place.at(Path(context.need(Shipment).root)), context.forge)

    return await context.once("home", find)


async def share(context: Context, commit: str) -> None:
    """Let agents, checks and pushes see a commit that was made in the user's repository."""
    await bring(await context.code.clone(), (await home_of(context)).place, commit)


async def take_up(context: Context, work: OwnWork) -> tuple[OwnWork, Head, Draft]:
    """The outputs that have later steps work on these files, and install the dependencies that they name."""
    await share(context, work.commit)
    return work, Head(work.commit), Draft(work.commit)

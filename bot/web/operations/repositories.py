"""Operations on repositories: which there are, how each is configured, and what is remembered of it."""

from typing import Annotated

from msgspec import Meta, Struct

from bot.web.access.viewer import Viewer
from bot.web.operations.definition import operation
from bot.web.operations.shapes import Arguments, Forge, Key, Nothing, Outcome, Path
from bot.web.site import Site
from pipeline_worker.memory import Fact, read_memory
from pipeline_worker.model import ForgeName
from pipeline_worker.orders import Configuration, EditMemory, ReadConfiguration


class Place(Arguments, frozen=True):
    repository: Path
    forge: Forge = None


class MemoryEdit(Place, frozen=True):
    text: Annotated[str, Meta(max_length=10_000, description="Leave it out to remove `fact`.")] = ""
    fact: Annotated[
        Annotated[int, Meta(ge=1, le=2**31)] | None, Meta(description="A fact's id. Leave it out to add one.")
    ] = None
    idempotency_key: Key = ""


class Repository(Struct, frozen=True):
    forge: ForgeName
    repository: str
    writable: bool


class RepositoryList(Struct, frozen=True):
    repositories: list[Repository]


class Facts(Struct, frozen=True):
    facts: tuple[Fact, ...]


@operation("repositories.list", "GET /repositories", "pipelines:read")
async def search(site: Site, viewer: Viewer, _nothing: Nothing) -> RepositoryList:
    """List the repositories that you can see. For the operator, those that have had a run."""
    found = await site.repositories(viewer)
    return RepositoryList([Repository(repo.forge, repo.path, viewer.may_write(repo)) for repo in found])


@operation("repositories.configuration", "GET /configuration", "pipelines:read", tool=False)
async def configuration(site: Site, viewer: Viewer, place: Place) -> Configuration:
    """Get a repository's effective settings, which a worker reads from its default branch."""
    about = await site.target(viewer, place.repository, place.forge)
    return (await site.orders.place(viewer, ReadConfiguration(), about)).read(Configuration)


@operation("memory.get", "GET /memory", "pipelines:read", tool=False)
async def memory(site: Site, viewer: Viewer, place: Place) -> Facts:
    """Get what is remembered about a repository."""
    repo = await site.repository(viewer, place.repository, place.forge)
    return Facts((await read_memory(site.storage.records, repo)).facts)


# Every agent reads the memory, and a pipeline adds to it only through a gate.
@operation("memory.edit", "POST /memory", "approvals:decide", tool=False)
async def edit_memory(site: Site, viewer: Viewer, edit: MemoryEdit) -> Outcome:
    """Add, change or remove a fact."""
    about = await site.target(viewer, edit.repository, edit.forge)
    wish = EditMemory(edit.fact, edit.text)
    return Outcome.of(await site.orders.place(viewer, wish, about, edit.idempotency_key))

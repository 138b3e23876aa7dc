"""The workflow files on a repository's default branch, in as few requests as will do."""

import asyncio
import hashlib
from collections.abc import Iterable

from pipeline_worker.errors import BadInput, RetryLater
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import FolderEntry, Value
from pipeline_worker.store.records import DAY
from workers.custom.library import File, by_name, parse
from workers.custom.values import FOLDER, SUFFIXES
from workers.services import Services

MAX_FILES = 100
SHARED_SECONDS = 10
"""How long before an event a listing may have been made, as the events of one failure share a reading."""
KEPT_SECONDS = 7 * DAY


class Listing(Value):
    at: float
    entries: tuple[FolderEntry, ...]


class Content(Value):
    content: bytes


class Wanted(Value):
    """What starts a file."""

    labels: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    problem: str = ""
    """Why it cannot be read."""


async def look_for_workflows(services: Services, forge: Forge) -> Listing:
    """Routing calls it beside its other reads, so that what follows need not wait for the forge."""
    at, entries = services.now(), await forge.folder(FOLDER)
    listing = Listing(at, tuple(one for one in entries if one.path.lower().endswith(SUFFIXES)))
    await services.records.remember(forge.repo, "", listing, DAY)
    return listing


async def listed(services: Services, forge: Forge, since: float) -> tuple[FolderEntry, ...]:
    """As they were at that time or later."""
    listing = await services.records.recall(forge.repo, "", Listing)
    if listing is None or listing.at < since:
        listing = await look_for_workflows(services, forge)
    if len(listing.entries) > MAX_FILES:
        raise BadInput(f"{FOLDER}: there are more than {MAX_FILES} workflow files. Remove some.")
    return listing.entries


async def read_files(services: Services, forge: Forge, entries: Iterable[FolderEntry]) -> dict[str, File]:
    return by_name(await asyncio.gather(*(read_file(services, forge, entry) for entry in entries)))


async def read_file(services: Services, forge: Forge, entry: FolderEntry) -> File:
    if known := await services.records.recall(forge.repo, entry.blob, Content):
        return File(entry.path, known.content)
    content = await forge.read_file(entry.path)
    if content is None or not _is_blob(content, entry.blob):
        await look_for_workflows(services, forge)
        if entry in await listed(services, forge, 0):  # a link, which is not followed
            return File(entry.path, b"")
        raise RetryLater(f"{entry.path} changed as I read it.")
    await services.records.remember(forge.repo, entry.blob, Content(content), KEPT_SECONDS)
    return File(entry.path, content)


async def wanted_by(services: Services, forge: Forge, entry: FolderEntry) -> Wanted:
    key = f"{entry.blob}:{entry.path}"
    if (wanted := await services.records.recall(forge.repo, key, Wanted)) is None:
        try:
            on = (await asyncio.to_thread(parse, await read_file(services, forge, entry))).file.on
            wanted = Wanted(tuple(label.strip().casefold() for label in on.labels), tuple(on.events))
        except BadInput as mistake:
            wanted = Wanted(problem=str(mistake))
        await services.records.remember(forge.repo, key, wanted, KEPT_SECONDS)
    return wanted


def _is_blob(content: bytes, id: str) -> bool:
    digest = hashlib.new("sha1" if len(id) == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0%s" % (len(content), content))
    return digest.hexdigest() == id

"""Deleting what is too old, and all that is stored of one repository. Other keys expire by themselves."""

import asyncio
import re

from msgspec import json

from pipeline_worker.model import Repo
from pipeline_worker.settings.limits import Retention
from pipeline_worker.store.runs import RunQuery
from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.storage import Storage

BLOB_KEY = re.compile(r"\b[0-9a-f]{64}\b")
LIVE = ("running", "waiting", "parked")


async def prune(storage: Storage, limits: Retention, now: float) -> None:
    while ids := await storage.runs.index.expired(now - limits.run_days * DAY, limits.runs):
        await _delete_runs(storage, ids)


async def erase_repository(storage: Storage, repo: Repo, grace: float) -> None:
    """Its runs stop, since their leases go. `grace` is how long a worker can take to notice that."""
    blobs = await _blobs_of(storage, RunQuery({repo.key}))
    live = [view async for view in storage.runs.each(RunQuery({repo.key}, states=LIVE))]
    for lane in {view.subject.lane for view in live}:
        await storage.lanes.delete(lane)
    await asyncio.sleep(grace if live else 0)
    while views := (await storage.runs.list(RunQuery({repo.key}, limit=200))).views:
        await _delete_runs(storage, [view.id for view in views])
    # A file is stored once, however many runs have the same content.
    needed = await _blobs_of(storage, RunQuery(states=LIVE))
    await storage.records.delete_blobs(*blobs - needed)
    await storage.shelf.erase(repo.key)
    await storage.runs.index.forget(repo)


async def _blobs_of(storage: Storage, query: RunQuery) -> set[str]:
    keys: set[str] = set()
    async for view in storage.runs.each(query):
        keys.update(BLOB_KEY.findall(json.encode(await storage.runs.get(view.id)).decode()))
    return keys


async def _delete_runs(storage: Storage, ids: list[str]) -> None:
    for id in ids:
        await storage.turns.delete(id)
    await storage.ledger.forget(ids)
    await storage.runs.index.remove(ids)

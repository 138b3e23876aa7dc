"""Deleting what is too old, and all that is stored of one repository. Other keys expire by themselves."""

import asyncio

from pipeline_worker.model import Repo
from pipeline_worker.settings.limits import Retention
from pipeline_worker.store.runs import RunQuery
from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.storage import Storage

LIVE = ("running", "waiting", "parked")


async def prune(storage: Storage, limits: Retention, now: float) -> None:
    while ids := await storage.runs.index.expired(now - limits.run_days * DAY, limits.runs):
        await _delete_runs(storage, ids)
    for trail in storage.trails:
        await trail.prune(now)


async def erase_repository(storage: Storage, repo: Repo, grace: float) -> None:
    """Its runs stop, since their leases go. `grace` is how long a worker can take to notice that."""
    own = [view async for view in storage.runs.each(RunQuery({repo.key}))]
    # A lane is named after the repository that holds the branch, which for a fork's change is not the run's.
    live = storage.runs.each(RunQuery(states=LIVE))
    spared = {view.subject.lane async for view in live if view.subject.repo.key != repo.key}
    for lane in {view.subject.lane for view in own} - spared:
        await storage.lanes.delete(lane)
    await asyncio.sleep(0 if all(view.ended for view in own) else grace)
    while views := (await storage.runs.list(RunQuery({repo.key}, limit=200))).views:
        await _delete_runs(storage, [view.id for view in views])
    await storage.records.erase_blobs(repo)
    await storage.shelf.erase(repo.key, spared)
    for trail in storage.trails:
        await trail.forget(repo.key)
    await storage.runs.index.forget(repo)


async def _delete_runs(storage: Storage, ids: list[str]) -> None:
    for id in ids:
        await storage.turns.delete(id)
    await storage.ledger.forget(ids)
    await storage.runs.index.remove(ids)

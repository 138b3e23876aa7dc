"""The store of the command line: one file, which several processes can share."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.sqlite.database import Database
from pipeline_worker.store.sqlite.lanes import SqliteLanes
from pipeline_worker.store.sqlite.runs import SqliteIndex
from pipeline_worker.store.sqlite.shelf import SqliteShelf
from pipeline_worker.store.storage import Storage


@asynccontextmanager
async def sqlite_storage(
    path: Path, now: Callable[[], float], limits: WorkerSettings
) -> AsyncIterator[Storage]:
    with closing(Database(path)) as database:
        shelf = SqliteShelf(database, now)
        with closing(SqliteLanes(shelf, now, limits)) as lanes:
            yield Storage.over(shelf, lanes, SqliteIndex(database), now)

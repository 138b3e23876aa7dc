"""Checkouts of large repositories, written between jobs, so that a job writes only the files that differ.

A spare comes straight from the git cache and serves one job. No job's files are ever used again.
"""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

from pipeline_worker.errors import Problem
from pipeline_worker.git import folders
from pipeline_worker.git.repository import Repository
from pipeline_worker.sandbox.launch import JobFolders
from pipeline_worker.sandbox.worktree import WorkTree

_KEPT_SECONDS = 900


class Spares:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._ready: dict[Repository, JobFolders] = {}
        self._keepers: dict[Repository, asyncio.Task[None]] = {}
        self._running: set[asyncio.Task[None]] = set()

    def ready(self, cache: Repository) -> bool:
        return cache in self._ready

    def take(self, cache: Repository, job: JobFolders) -> None:
        """Move the repository's spare, if there is one, into a new job's folders."""
        if spare := self._ready.get(cache):
            spare.checkout.replace(job.checkout)
            spare.index.replace(job.index)
            # Git reads again every file that is no older than its index. These are known to be unchanged,
            # and the job's first reset writes the index anew, with a true time. Git counts in whole seconds.
            os.utime(job.index, (time.time() + 1,) * 2)
            self._drop(cache)

    def replace(self, cache: Repository, commit: str) -> None:
        """Start on a spare for the repository's next job. The oldest one makes way."""
        if self._limit and cache not in self._keepers:
            if len(self._keepers) >= self._limit:
                self._drop(next(iter(self._keepers)))
            self._keepers[cache] = keeper = asyncio.create_task(self._keep(cache, commit))
            self._running.add(keeper)
            keeper.add_done_callback(self._running.discard)

    def forget(self, cache: Repository) -> None:
        if cache in self._keepers:
            self._drop(cache)

    async def close(self) -> None:
        for cache in list(self._keepers):
            self._drop(cache)
        await asyncio.gather(*self._running, return_exceptions=True)

    def _drop(self, cache: Repository) -> None:
        self._ready.pop(cache, None)
        self._keepers.pop(cache).cancel()

    async def _keep(self, cache: Repository, commit: str) -> None:
        # Without a spare, as while the cache is still filling, the next job is only slower.
        with suppress(Problem, OSError):
            async with folders.throwaway(self._folder) as root:
                try:
                    spare = JobFolders(root)
                    spare.create()
                    await WorkTree(cache, spare, max_change_mb=0).reset(commit)
                    self._ready[cache] = spare
                    await asyncio.sleep(_KEPT_SECONDS)
                finally:
                    if self._keepers.get(cache) is asyncio.current_task():
                        self._ready.pop(cache, None)
                        del self._keepers[cache]

"""Reading the runs that were started here."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from bot.cli.local.documents import fail
from pipeline_worker.errors import Problem
from pipeline_worker.settings.load import load_settings
from workers.local.history import History, open_history
from workers.local.place import Place

T = TypeVar("T")


def read_history(read: Callable[[History, Place], Awaitable[T]], env_file: Path | None, *, json: bool) -> T:
    async def opened() -> T:
        place = await Place.at(Path.cwd())
        async with open_history(load_settings(env_file), place) as history:
            return await read(history, place)

    try:
        return asyncio.run(opened())
    except Problem as problem:
        fail(problem, json=json)

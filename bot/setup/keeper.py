"""Saves the operator's settings, and has `serve` take them up."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from pipeline_worker.errors import BadInput
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import PREFIX, config_path, load_settings
from pipeline_worker.settings.merging import flattened
from pipeline_worker.settings.save import revised, save_settings

Changes = Mapping[str, Any]
RESTART_SECONDS = 30


class Keeper:
    def __init__(self, load: Callable[[bytes | None], Settings], environment: Mapping[str, str]) -> None:
        """`load` gives the settings in force with this content of config.yml, or with the real file."""
        self._load, self._environment = load, environment
        self.settings, self.path = load(None), config_path(environment)
        self.changed, self._in_force = asyncio.Event(), asyncio.Event()
        self._problem = ""
        self._saving = asyncio.Lock()

    def trial(self, changes: Changes) -> Settings:
        """The settings as they would be. Raises if a change is invalid, or would have no effect."""
        folder = next(one for one in self.path.resolve().parents if one.exists())
        if not os.access(folder, os.W_OK):  # found now, and not after GitHub has shown an App's only key
            raise BadInput(f"Cannot write in {folder}. Check its permissions, or set XDG_CONFIG_HOME.")
        content = revised(changes, self._environment)
        would_be = self._load(content)
        alone = load_settings(environment={"XDG_CONFIG_HOME": str(self.path.parents[1])}, saved=content)
        for path, _ in flattened(changes):
            if reduce(getattr, path, would_be) != reduce(getattr, path, alone):
                raise BadInput(
                    f"{PREFIX}{'__'.join(path).upper()} is set in the service's environment or by a flag, "
                    "which wins over this page. Change it there, or unset it and restart."
                )
        return would_be

    async def save(self, changes: Changes) -> None:
        async with self._saving:
            self.trial(changes)
            save_settings(changes, self._environment)
            self.settings = self._load(None)
            self._in_force.clear()
            self.changed.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(RESTART_SECONDS):
                    await self._in_force.wait()
                    if self._problem:
                        raise BadInput(
                            f"It is saved, but no work is done until this is mended: {self._problem}"
                        )

    def take_effect(self, problem: str = "") -> None:
        self._problem = problem
        self._in_force.set()

"""The UI, open at a user's desk, and what its screen shows."""

import contextlib
import logging
import re
import shutil
from unittest.mock import patch

import structlog
from textual.events import Key
from textual.keys import _character_to_key

from bot.cli.tui.app import Terminal


class Seat:
    def __init__(self, desk, pilot):
        self.desk, self.pilot, self.app = desk, pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def words(self):
        """Without the layout."""
        return re.sub(r"[\s│▁-▉]+", " ", self.screen)

    async def sees(self, *texts, seconds=60):
        """Wherever the lines break, since a long path breaks in mid-word."""
        wanted = [text.replace(" ", "") for text in texts]
        try:
            await self.desk.until(
                lambda: all(text in self.words.replace(" ", "") for text in wanted), seconds
            )
        except BaseException:
            print(self.screen)
            raise

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """In one burst and with Enter, as a paste or a slow connection delivers it."""
        for character in text:
            self.app.post_message(Key(_character_to_key(character), character))
        self.app.post_message(Key("enter", "\r"))
        await self.pilot.pause()
        await self.pilot.pause()

    async def find(self, text):
        await self.type(f"/{text}")


@contextlib.asynccontextmanager
async def opened(desk, *keys, size=(80, 24)):
    config, root = structlog.get_config(), logging.getLogger()
    with desk.seated(), patch.multiple(root, handlers=[], level=root.level):
        try:
            async with Terminal().run_test(size=size) as pilot:
                await pilot.press(*keys)
                yield Seat(desk, pilot)
        finally:
            structlog.configure(**config)
            for handler in root.handlers:
                handler.close()


def config_file(desk, text=None, name="config.yml"):
    path = desk.home / ".config" / "pipeline-worker" / name
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def bare(desk):
    """No agent, no forge, and of this machine's programs only git."""
    (tools := desk.root / "tools").mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    desk.environment = {name: value for name, value in desk.environment.items() if "PIPELINE" not in name}
    desk.environment["PATH"] = str(tools)
    return tools

"""The application, and how it ends."""

import asyncio
import signal
import traceback
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from bot.cli.local import codes
from bot.cli.tui.home import Home
from bot.cli.tui.page import Page, plain


class Terminal(App[str]):
    """Its result is what to print once the screen is given back."""

    TITLE = "pipeline-worker"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    * { scrollbar-size-vertical: 1; scrollbar-background: $background; }
    Footer { padding-left: 1; }
    Footer FooterKey.-compact { margin-right: 2; }
    OptionList > .option-list--option-highlighted { background: $primary-muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, env_file: Path | None = None) -> None:
        super().__init__()
        self.animation_level = "none"
        self._env_file = env_file

    def get_default_screen(self) -> Home:
        return Home(self._env_file)

    def on_mount(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if not self.is_headless and signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._leave, codes.SIGNALLED + number)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which here can hold a token."""
        self.panic(plain(traceback.format_exc()))

    async def action_quit(self) -> None:
        self._leave(codes.DONE)

    def _leave(self, code: int) -> None:
        async def leave() -> None:
            farewells = [await page.wind_up() for page in self.screen_stack if isinstance(page, Page)]
            self.exit("\n".join(filter(None, farewells)), code)

        self.run_worker(leave())

"""The command line's step tree and last words, in a widget."""

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from bot.cli.local.console import Console
from bot.cli.local.tree import Steps, as_document, as_patch
from workers.local.progress import Progress

BLOCK = 50
"""Finished steps to a widget: few enough to redraw quickly, and enough that a long run makes few widgets."""


class StepLog(VerticalScroll):
    """A `Display`. What is finished is drawn once, and only what is under way moves."""

    DEFAULT_CSS = "StepLog { height: 1fr; padding: 0 1; } StepLog Static { max-width: 130; }"

    def __init__(self, *, follow: bool = False) -> None:
        """With `follow`, its end stays in view until the user scrolls away."""
        super().__init__()
        self._follow = follow
        self.steps = Steps()
        self._block, self._rows = Static(), list[RenderableType]()
        self._moving = Static()

    def compose(self) -> ComposeResult:
        yield self._block
        yield self._moving

    def watch_virtual_size(self) -> None:
        if self._follow and self.virtual_size.height > self.size.height > 0:
            self._follow = False
            self.anchor()  # any sooner, it would push a short log to the bottom

    def show(self, event: Progress) -> None:
        if finished := self.steps.take(event):
            self._add(finished)
        self.resume()

    def text(self, text: str, style: str = "") -> None:
        self._add(Text(text, style, overflow="fold"))

    def markdown(self, text: str) -> None:
        self._add(as_document(text))

    def patch(self, text: str) -> None:
        self._add(as_patch(text))

    def pause(self) -> None:
        """A question has a screen of its own."""

    def resume(self) -> None:
        rows = self.steps.under_way()
        self._moving.update(Group(*rows))
        self._moving.display = bool(rows)

    def close(self) -> None:
        for row in self.steps.rest():
            self._add(row)
        self.resume()

    def _add(self, row: RenderableType) -> None:
        if len(self._rows) == BLOCK:
            self._block, self._rows = Static(), []
            self.mount(self._block, before=self._moving)
        self._rows.append(row)
        self._block.update(Group(*self._rows))


class LogConsole(Console):
    def __init__(self, log: StepLog) -> None:
        super().__init__(plain=True)
        self._display = log

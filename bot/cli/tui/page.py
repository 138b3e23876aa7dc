"""What all screens share. Whatever is not our own wording goes through `plain`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Footer, Input, Static

from bot.cli.printing import printable

T = TypeVar("T")
BACK = Binding("q,escape", "back", "back", key_display="q")
GOOD, BAD, WARY, FAINT = "green", "#ff7b72", "yellow", "dim"


def plain(text: object, style: str = "") -> Text:
    """No markup is read in it, and no escape sequence survives."""
    return Text(printable(str(text)).expandtabs(), style)


def cell(text: object, width: int, style: str = "") -> Text:
    """One line of exactly that width."""
    line = plain(" ".join(str(text)[:1000].split()), style)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def lines(parts: Iterable[Text]) -> Text:
    return Text("\n").join(parts)


def short(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


def table(facts: Mapping[str, Text]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=FAINT, no_wrap=True)
    grid.add_column(overflow="fold")
    for name, fact in facts.items():
        grid.add_row(plain(name), fact)
    return grid


def open_field(field: Input) -> None:
    """At once, and from a priority binding: else what is typed next could be taken for commands."""
    field.display = True
    field.screen.set_focus(field)


def after_typing(screen: Screen[Any], act: Callable[[], None]) -> None:
    """A priority key overtakes those that came with it, and which the focused field has yet to take."""
    (screen.focused or screen).call_later(lambda: act() if screen.is_active else None)


def keys() -> Footer:
    return Footer(show_command_palette=False, compact=True)


class Page(Screen[None]):
    DEFAULT_CSS = """
    Page #heading { dock: top; height: 1; padding: 0 1; background: $panel;
        text-wrap: nowrap; text-overflow: ellipsis; }
    Page .prose { padding: 0 1; max-width: 110; }
    Page .gap { margin-top: 1; }
    Page OptionList, Page OptionList:focus { border: none; padding: 0 1; background: $background;
        background-tint: $background 0%; max-height: 100%; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    HEADING = ""

    def __init__(self, env_file: Path | None) -> None:
        super().__init__()
        self.env_file = env_file

    def compose(self) -> ComposeResult:
        yield Static(self._heading(""), id="heading")
        yield from self.body()
        yield keys()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def say(self, id: str, text: RenderableType | None) -> None:
        """A place with nothing to say takes no room."""
        place = self.query_one(f"#{id}", Static)
        place.update(text or "")
        place.display = bool(text)

    def head(self, detail: str) -> None:
        self.say("heading", self._heading(detail))

    def _heading(self, detail: str) -> Text:
        name = plain(" · ".join(filter(None, ["pipeline-worker", self.HEADING])), "bold")
        return Text.assemble(name, "  ", plain(" ".join(detail.split()), FAINT))

    def action_back(self) -> None:
        self.dismiss()

    async def wind_up(self) -> str:
        """The application is about to end. Returns what the user should then read."""
        return ""


class Dialog(ModalScreen[T]):
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog #box { width: 76; max-width: 100%; height: auto; max-height: 90%; padding: 0 1;
        border: round $primary; border-title-style: bold; border-title-color: $foreground;
        background: $background; }
    Dialog #box > * { margin-bottom: 1; }
    Dialog #box > *:last-child { margin-bottom: 0; }
    """

    def box(self, title: str, *children: Widget, can_focus: bool = False) -> ComposeResult:
        box = VerticalScroll(*children, id="box", can_focus=can_focus)
        box.border_title = plain(title)
        yield box
        yield keys()


class Notice(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape,enter,question_mark", "dismiss", "close", key_display="q")
    ]

    def __init__(self, title: str, text: RenderableType) -> None:
        super().__init__()
        self._title, self._text = title, text

    def compose(self) -> ComposeResult:
        yield from self.box(self._title, Static(self._text), can_focus=True)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "yes"),
        Binding("n,escape", "dismiss(False)", "no"),
    ]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._title, self._text = title, text

    def compose(self) -> ComposeResult:
        yield from self.box(self._title, Static(plain(self._text)))

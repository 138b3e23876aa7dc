"""The screens on which a person chooses and edits a review's findings."""

from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import Footer, Label, OptionList, Static, TextArea

from workers.review.hunks import visible
from workers.ship.picking import Menu, Picked, Row

COLOURS = {"critical": "bold red", "major": "yellow", "minor": "dim"}
STYLE = """
Label { width: 100%; padding: 0 1; background: $panel; text-style: bold; }
OptionList { height: 1fr; max-height: 100%; border: none; text-wrap: nowrap; text-overflow: ellipsis; }
VerticalScroll { height: 1fr; padding: 0 1; border-top: solid $panel; }
TextArea { height: 1fr; }
"""


def _place(row: Row) -> str:
    return f"{visible(row.finding.path)}:{row.finding.line}"


def _legible(text: str) -> Text:
    """An agent's words hold no markup and no terminal codes."""
    return Text("\n".join(map(visible, text.expandtabs().split("\n"))))


class Reader(ModalScreen[None]):
    DEFAULT_CSS = STYLE + "Reader { background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q", "dismiss", "back")]

    def __init__(self, row: Row, text: str) -> None:
        super().__init__()
        self._row, self._text = row, text

    def compose(self) -> ComposeResult:
        yield Label(Text(_place(self._row)))
        yield VerticalScroll(Static(_legible(self._text)))
        yield Footer(show_command_palette=False)


class Editor(ModalScreen[str | None]):
    DEFAULT_CSS = STYLE + "Editor { background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "save (empty unchecks it)"),
        Binding("escape", "dismiss", "discard", priority=True),
    ]

    def __init__(self, row: Row, text: str) -> None:
        super().__init__()
        self._row, self._text = row, text

    def compose(self) -> ComposeResult:
        yield Label(Text(f"Editing the comment on {_place(self._row)}"))
        yield TextArea(self._text)
        yield Footer(show_command_palette=False)

    def action_save(self) -> None:
        self.dismiss(self.query_one(TextArea).text)


class PickScreen(Screen[Picked]):
    """Another app can push it, and gets the choice when it is dismissed."""

    DEFAULT_CSS = STYLE
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "check", "toggle"),
        Binding("a", "check_all(True)", "all"),
        Binding("n", "check_all(False)", "none"),
        Binding("enter", "read", "read", priority=True),
        Binding("e", "edit", "edit"),
        Binding("d", "show_posted", "posted"),
        Binding("s", "submit", "submit"),
        Binding("q,escape,ctrl+c", "cancel", "cancel", key_display="q"),
    ]

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self._menu, self._with_posted = menu, False
        self._texts = {row.finding.key: row.text for row in menu.rows}
        self._checked = {row.finding.key for row in menu.rows if row.checked}

    def compose(self) -> ComposeResult:
        yield Label()
        yield OptionList(compact=True)
        yield VerticalScroll(Static(id="body"), can_focus=False)
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self._redraw()

    @property
    def _rows(self) -> list[Row]:
        return [row for row in self._menu.rows if self._with_posted or not row.posted]

    @property
    def _row(self) -> Row:
        return self._rows[self.query_one(OptionList).highlighted or 0]

    def _redraw(self) -> None:
        options, posted = self.query_one(OptionList), sum(row.posted for row in self._menu.rows)
        at = min(options.highlighted or 0, len(self._rows) - 1)
        options.set_options(map(self._line, self._rows))
        options.highlighted = at
        tally = f"{len(self._checked)} of {len(self._menu.rows) - posted} checked"
        earlier = f" · {posted} posted earlier" * bool(posted)
        self.query_one(Label).update(f"Review round {self._menu.round} · {tally}{earlier}")
        self.on_option_list_option_highlighted()

    def _line(self, row: Row) -> Text:
        finding = row.finding
        box = "posted" if row.posted else "[x]" if finding.key in self._checked else "[ ]"
        edited = "(edited) " * (self._texts[finding.key] != row.text)
        severity = (f"{finding.severity:<8}", COLOURS[finding.severity])
        return Text.assemble(
            f"{box} ", severity, f" {_place(row)}  ", (edited, "italic"), visible(finding.title)
        )

    def on_option_list_option_highlighted(self) -> None:
        self.query_one("#body", Static).update(_legible(self._texts[self._row.finding.key]))

    def action_check(self) -> None:
        if not self._row.posted:
            self._checked ^= {self._row.finding.key}
            self._redraw()

    def action_check_all(self, checked: bool) -> None:
        self._checked = {row.finding.key for row in self._menu.rows if checked and not row.posted}
        self._redraw()

    def action_show_posted(self) -> None:
        self._with_posted = not self._with_posted
        self._redraw()

    def action_read(self) -> None:
        self.app.push_screen(Reader(self._row, self._texts[self._row.finding.key]))

    def action_edit(self) -> None:
        row, key = self._row, self._row.finding.key

        def edited(text: str | None) -> None:
            if text is not None and text.strip():
                self._texts[key] = text
                self._checked.add(key)
            elif text is not None:
                self._checked.discard(key)
            self._redraw()

        if not row.posted:
            self.app.push_screen(Editor(row, self._texts[key]), edited)

    def action_submit(self) -> None:
        self.dismiss(Picked({key: text for key, text in self._texts.items() if key in self._checked}))

    def action_cancel(self) -> None:
        self.dismiss(Picked(cancelled=True))


class Picker(App[Picked]):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self._menu = menu

    def on_mount(self) -> None:
        self.push_screen(PickScreen(self._menu), self.exit)

"""A page that is one long list, which `/` narrows."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static

from bot.cli.tui.page import Page, open_field

NARROWEST, WIDEST = 46, 120
MARGINS = 3
"""Columns that the list's padding and scroll bar take."""


class Listing(Page):
    DEFAULT_CSS = """
    Listing OptionList { height: 1fr; scrollbar-gutter: stable; }
    Listing #filter { padding: 0 1; color: $text-accent; display: none; }
    Listing #about { height: 5; padding: 0 1; border-top: solid $panel; }
    """
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", priority=True),
        Binding("down", "to_list", show=False),
    ]

    def body(self) -> ComposeResult:
        yield Input(
            placeholder="Type to filter; Enter keeps it, and Esc clears it", id="filter", compact=True
        )
        yield Static(id="above", classes="prose")
        yield OptionList()
        yield Static(id="about")

    @property
    def rows(self) -> OptionList:
        return self.query_one(OptionList)

    @property
    def row_width(self) -> int:
        return min(max(self.app.size.width - MARGINS, NARROWEST), WIDEST)

    @property
    def wanted(self) -> list[str]:
        return self.query_one(Input).value.casefold().split()

    def narrow(self) -> None:
        """The filter has changed."""
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the filter is typed in, keys are its own."""
        return action in ("back", "to_list") or not isinstance(self.focused, Input)

    def action_filter(self) -> None:
        open_field(self.query_one(Input))

    def action_to_list(self) -> None:
        self.query_one(Input).display = bool(self.wanted)
        self.set_focus(self.rows)

    def action_back(self) -> None:
        if self.query_one(Input).display:
            self.query_one(Input).clear()
            self.action_to_list()
        else:
            self.dismiss()

    def on_input_changed(self) -> None:
        self.narrow()

    def on_input_submitted(self) -> None:
        self.action_to_list()

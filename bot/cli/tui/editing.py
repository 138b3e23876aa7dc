"""Changing one setting, or the whole file in the user's editor."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from typing import Any, ClassVar

from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static

from bot.cli.tui.entries import Entry
from bot.cli.tui.page import BAD, FAINT, Dialog, Notice, after_typing, plain
from pipeline_worker.errors import Problem
from pipeline_worker.settings.imported import standing_in
from pipeline_worker.settings.load import config_path
from pipeline_worker.settings.save import save_settings


class Editor(Dialog[None]):
    """It stays open, with the reason, for as long as `save` refuses the value."""

    DEFAULT_CSS = "Editor OptionList, Editor OptionList:focus { border: none; padding: 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "save", "save", priority=True),
        Binding("escape", "dismiss", "cancel"),
    ]

    def __init__(self, entry: Entry, save: Callable[[Any], None]) -> None:
        super().__init__()
        self._entry, self._save = entry, save

    def compose(self) -> ComposeResult:
        entry, choices = self._entry, self._entry.choices
        field: Input | OptionList = Input(
            plain(entry.typed).plain, password=entry.secret and not entry.holds_sections
        )
        if choices:
            field = OptionList(*map(plain, choices))
            field.highlighted = choices.index(entry.value) if entry.value in choices else 0
        yield from self.box(entry.name, Static(plain(entry.help)), field, Static(plain(_hint(entry), FAINT)))

    def on_option_list_option_selected(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        after_typing(self, self._try)

    def _try(self) -> None:
        entry = self._entry
        try:
            if entry.choices:
                self._save(entry.choices[self.query_one(OptionList).highlighted or 0])
            elif (text := self.query_one(Input).value.strip()) != plain(entry.typed).plain.strip():
                self._save(entry.read(text))
        except Problem as problem:
            self.query_one("#box").query(Static).last().update(plain(f"Not saved: {reason(problem)}", BAD))
            for field in self.query(Input):
                field.select_all()
        else:
            self.dismiss()


def reason(problem: Problem) -> str:
    """Without the line that the value would have had in the file."""
    return re.sub(rf"^{re.escape(str(config_path()))}:\d+: ", "", str(problem))


def _hint(entry: Entry) -> str:
    if entry.is_table:
        return "Add one as {name: {key: value}}. Its keys then appear in the list."
    if entry.holds_sections:
        return "Give the whole list, as [{key: value}, {key: value}]."
    if entry.is_list:
        return 'Give a, b or ["a", "b"].'
    if entry.secret:
        return "It is not shown as you type. Leave it empty to keep things as they are."
    return f"Default: {entry.default}"


def edit_config(app: App[Any]) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        path = config_path() if config_path().exists() else save_settings(standing_in())
        with app.suspend():
            # As git does: the variable may hold arguments.
            status = subprocess.call(f"{editor} {shlex.quote(str(path))}", shell=True)
        failure = f"`{editor}` ended with status {status}. Name your editor in EDITOR." if status else ""
    except SuspendNotSupported:
        failure = f"No editor can be opened from here. The file is {config_path()}."
    except Problem as problem:
        failure = str(problem)
    if failure:
        app.push_screen(Notice("config.yml", plain(failure)))

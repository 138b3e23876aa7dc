"""The settings screen."""

from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from bot.cli.tui.editing import Editor, edit_config, reason
from bot.cli.tui.entries import Entry, Key, entries, value_at
from bot.cli.tui.listing import Listing
from bot.cli.tui.page import BACK, BAD, FAINT, GOOD, WARY, Notice, cell, lines, plain, short, table
from bot.cli.tui.survey import Survey
from pipeline_worker.errors import Problem
from pipeline_worker.settings.imported import load_local_settings, standing_in
from pipeline_worker.settings.load import config_path, given_values
from pipeline_worker.settings.merging import merged, nested
from pipeline_worker.settings.save import save_settings

SOURCES = {
    "file": (GOOD, "you set it in config.yml"),
    "environment": (WARY, "a variable sets it, and wins over config.yml"),
    "auto": ("cyan", "detected from this repository and machine"),
    "default": (FAINT, "built in"),
}
NAME_WIDTH, SOURCE_WIDTH = 27, 11


class SettingsPage(Listing):
    HEADING = "settings"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "edit", "edit/toggle", priority=True),
        Binding("space", "edit", show=False),
        Binding("d", "clear", "default"),
        Binding("u", "undo", "undo"),
        Binding("question_mark", "help", "help"),
        Binding("e", "edit_file", "edit file"),
        BACK,
    ]

    def __init__(self, env_file: Path | None) -> None:
        super().__init__(env_file)
        self._entries: dict[str, Entry] = {}
        self._file: dict[str, Any] = {}
        self._survey: Survey | None = None
        self._undo: list[tuple[Key, Any]] = []
        self._news: tuple[str, Text] = ("", Text())
        """What has just happened, and to which key."""

    def on_mount(self) -> None:
        self.head(short(config_path()))
        self._load()
        self._detect()

    def on_resize(self) -> None:
        self._draw()

    @work(exclusive=True)
    async def _detect(self) -> None:
        try:
            survey = await Survey.take(self.env_file)
        except Problem:
            return  # `_load` shows it
        await survey.look_for_checks()
        self._survey = survey
        self._load()

    def _load(self) -> None:
        try:
            settings = load_local_settings(self.env_file)
            file, variables = given_values(self.env_file)
            self._file = standing_in() or file
        except Problem as problem:
            self._entries = {}
            self.say("above", lines([Text(), plain(problem, BAD), plain("\nPress e to edit the file.")]))
        else:
            detected = self._survey.detected(settings) if self._survey else {}
            self._entries = {one.name: one for one in entries(settings, self._file, variables, detected)}
            self.say("above", None)
        self._draw()

    def narrow(self) -> None:
        """Goes to the first setting whose name fits, before those whose help does."""
        self._draw()
        names = [option.id for option in self.rows.options if option.id]
        self._go_to(*(name for name in names if all(word in name.casefold() for word in self.wanted)), *names)

    def _draw(self) -> None:
        was, top, options = self._entry, self.rows.scroll_y, []
        found = [
            one
            for one in self._entries.values()
            if all(word in f"{one.name} {one.help} {one.source}".casefold() for word in self.wanted)
        ]
        for group, members in groupby(found, lambda one: one.group):
            rule = cell(f"── {group} {'─' * self.row_width}", self.row_width + 1, "bold")[:-1]
            options += [Option(rule, disabled=True), *(Option(self._row(one), one.name) for one in members)]
        self.rows.set_options(options)
        self.rows.scroll_to(y=top, immediate=True)
        self._go_to(*([was.name] if was else []), *(one.name for one in found))

    def _go_to(self, *names: str) -> None:
        """The first of them that is listed."""
        places = {option.id: index for index, option in enumerate(self.rows.options)}
        self.rows.highlighted = next(
            (places[name] for name in names if name in places), self.rows.highlighted
        )
        self._describe()

    def _row(self, entry: Entry) -> Text:
        name = entry.name.removeprefix(f"{entry.group}.")
        shown = cell(entry.shown, self.row_width - NAME_WIDTH - SOURCE_WIDTH - 4)
        source = Text(entry.source.rjust(SOURCE_WIDTH), SOURCES[entry.source][0])
        return Text.assemble("  ", cell(name, NAME_WIDTH), " ", shown, " ", source)

    @property
    def _entry(self) -> Entry | None:
        option = self.rows.highlighted_option
        return self._entries.get(option.id or "") if option else None

    def on_option_list_option_highlighted(self) -> None:
        if self.rows.highlighted == 1:
            self.rows.scroll_home(immediate=True)  # its heading belongs to it
        self._describe()

    def _describe(self) -> None:
        if (entry := self._entry) is None:
            self.say("about", plain("No setting matches. Esc clears the filter." * bool(self._entries)))
            return
        choices = f" Choices: {', '.join(entry.choices)}." if entry.choices else ""
        news = [self._news[1]] if self._news[0] == entry.name else []
        self.say("about", lines([plain(entry.name, "bold"), *news, plain(entry.help + choices)]))

    def on_option_list_option_selected(self, _: OptionList.OptionSelected) -> None:
        self.action_edit()

    def action_edit(self) -> None:
        if (entry := self._entry) is None:
            return
        if entry.is_switch:
            saved = value_at(self._file, entry.key)
            hidden = entry.source == "environment" and isinstance(saved, bool)
            self._try(entry.key, not (saved if hidden else entry.value))
        elif "\n" in entry.typed.strip():
            self._tell(entry.key, plain("It has several lines. Press e to edit the file.", WARY))
        else:
            self.app.push_screen(Editor(entry, partial(self._save, entry.key)))

    def action_clear(self) -> None:
        if (entry := self._entry) is None:
            return
        if value_at(self._file, entry.key) is not None:
            self._try(entry.key, None)
        elif entry.source == "environment":
            self._tell(entry.key, plain(f"It is not in the file. Unset {entry.variable}.", WARY))
        else:
            self._tell(entry.key, plain("It is not set, so there is nothing to clear.", FAINT))

    def action_undo(self) -> None:
        if self._undo:
            key, value = self._undo.pop()
            if isinstance(value, dict):
                self._try(key, None, undoing=True)  # or what was added would stay
            self._try(key, value, undoing=True)
            self._go_to(".".join(key))

    def action_help(self) -> None:
        if entry := self._entry:
            facts = {
                "Value": entry.shown,
                "Source": f"{entry.source}: {SOURCES[entry.source][1]}",
                "Default": entry.default,
                "Choices": ", ".join(entry.choices),
                "Variable": entry.variable,
            }
            rows = table({name: plain(fact) for name, fact in facts.items() if fact})
            self.app.push_screen(Notice(entry.name, Group(plain(entry.help), Text(), rows)))

    def action_edit_file(self) -> None:
        edit_config(self.app)
        self._undo.clear()
        self._load()
        self._detect()

    def _try(self, key: Key, value: Any, *, undoing: bool = False) -> None:
        try:
            self._save(key, value, undoing=undoing)
        except Problem as problem:
            self._tell(key, plain(f"Not saved: {reason(problem)}", BAD))

    def _save(self, key: Key, value: Any, *, undoing: bool = False) -> None:
        before = value_at(self._file, key)
        save_settings(merged(standing_in(), nested(key, value)))
        if not undoing:
            self._undo.append((key, before))
        self._load()
        self._detect()
        done, entry = "Undone" if undoing else "Cleared" if value is None else "Saved", self._entry
        if entry and entry.key == key and entry.source == "environment":
            self._tell(key, plain(f"{done}, but {entry.variable} is set, and wins.", WARY))
        else:
            self._tell(key, plain(f"{done}.", GOOD))

    def _tell(self, key: Key, news: Text) -> None:
        self._news = (".".join(key), news)
        self._describe()

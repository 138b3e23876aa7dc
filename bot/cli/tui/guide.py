"""The setup guide's screen."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from bot.cli.tui.editing import reason
from bot.cli.tui.entries import spelt, value_at
from bot.cli.tui.page import BAD, FAINT, GOOD, WARY, Page, after_typing, lines, plain, short
from bot.cli.tui.questions import Changes, Interview, Question
from bot.cli.tui.survey import agent_in_force
from pipeline_worker.errors import Problem
from pipeline_worker.settings.load import config_path, given_values, load_settings
from pipeline_worker.settings.merging import flattened
from pipeline_worker.settings.save import save_settings
from workers.local.place import Place

ROWS_SHOWN = 14
SECRET_KEYS = ("token", "api_key")


class Guide(Page):
    HEADING = "setup guide"
    DEFAULT_CSS = f"""
    Guide VerticalScroll {{ height: auto; max-height: {ROWS_SHOWN}; }}
    Guide OptionList {{ height: auto; margin-top: 1; max-width: 110; }}
    Guide Input {{ margin-top: 1; max-width: 110; }}
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "answer", "next", priority=True),
        Binding("escape", "previous", "back"),
        Binding("q", "back", "leave"),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    def __init__(self, env_file: Path | None) -> None:
        super().__init__(env_file)
        self._interview: Interview | None = None
        self._question: Question | None = None
        self._changes: Changes = {}
        self._busy = True

    def body(self) -> ComposeResult:
        yield Static(id="title", classes="prose gap")
        yield VerticalScroll(Static(id="why", classes="prose"), classes="gap", can_focus=False)
        yield OptionList()
        yield Input()
        yield Static(id="refusal", classes="prose")

    def on_mount(self) -> None:
        self.query("OptionList, Input").set(display=False)
        self._ask()

    @work(exclusive=True)
    async def _ask(self, earlier: str = "") -> None:
        try:
            load_settings(self.env_file)
            self._interview = self._interview or Interview(self.env_file, await Place.at(Path.cwd()))
            self._question = question = await self._interview.next()
            if question is None:
                self._sum_up(await self._interview.changes())
                return
        except Problem as problem:
            self._end("The guide cannot go on", plain(problem, BAD))
            return
        self.head("nothing is written until you confirm")
        why = lines(
            [plain(question.why), Text(), Text.assemble(("Detected: ", "cyan"), plain(question.found))]
        )
        title = f"{len(self._interview.answers) + 1}. {question.title}"
        self._show(title, why, dict(question.choices), earlier or question.offered, question.secret)

    def _show(
        self, title: str, text: Text, choices: dict[str, str], offered: str = "", secret: bool = False
    ) -> None:
        self.say("title", plain(title, "bold"))
        self.say("why", text)
        self.say("refusal", None)
        options, typed = self.query_one(OptionList), self.query_one(Input)
        options.set_options(Option(plain(f" {words}"), id) for id, words in choices.items())
        options.highlighted = list(choices).index(offered) if offered in choices else 0
        options.display, typed.display = bool(choices), not choices
        typed.value, typed.password = "" if choices else plain(offered).plain, secret
        self.set_focus(options if choices else typed)
        typed.select_all()
        self._busy = False

    def _sum_up(self, changes: Changes) -> None:
        (file, variables), rows = given_values(self.env_file), []
        for key, value in flattened(changes):
            if value != value_at(file, key):
                shown = (
                    "removed"
                    if value is None
                    else "•••••• (hidden)"
                    if key[-1] in SECRET_KEYS
                    else spelt(value)
                )
                note = plain("  (a variable is set, and wins)" * (value_at(variables, key) is not None), WARY)
                rows.append(Text.assemble(plain(f"{'.'.join(key):<30}", FAINT), plain(shown), note))
        self._changes = changes
        if not rows:
            self._end("Your settings say all that already", plain("There is nothing to write."), check=True)
            return
        self.head("PgDn shows more" * (len(rows) > ROWS_SHOWN))
        choices = {"write": "Write them", "leave": "Leave without writing"}
        self._show(f"Write these to {short(config_path())}?", lines(rows), choices)

    def _end(self, title: str, text: Text, *, check: bool = False) -> None:
        self._interview = self._question = None
        self.head("")
        choices = {"check": "Try the token on this repository"} if check else {}
        self._show(title, text, choices | {"leave": "Back to the menu"})

    def on_option_list_option_selected(self) -> None:
        self.action_answer()

    def action_answer(self) -> None:
        after_typing(self, self._take)

    def _take(self) -> None:
        if self._busy:
            return
        option = self.query_one(OptionList).highlighted_option
        answer = option.id or "" if option else self.query_one(Input).value
        try:
            if self._interview and self._question:
                self._interview.answer(self._question, answer)
                self._busy = True
                self._ask()
            elif answer == "write":
                path = short(save_settings(self._changes))
                self._end("Saved", plain(f"{path} is written, and only you can read it."), check=True)
            elif answer == "check":
                self._busy = True
                self._check()
            else:
                self.dismiss()
        except Problem as problem:
            self.say("refusal", plain(reason(problem), BAD))
            self.query_one(Input).select_all()

    def action_previous(self) -> None:
        if self._interview and self._interview.answers:
            self._busy = True
            self._ask(self._interview.take_back())
        else:
            self.dismiss()

    def action_page(self, pages: int) -> None:
        text = self.query_one(VerticalScroll)
        text.scroll_relative(y=pages * text.size.height)

    @work(exclusive=True)
    async def _check(self) -> None:
        self.say("refusal", plain("\nAsking the forge…", FAINT))
        from bot.cli.tui.jobs import opened

        try:
            async with opened(self.env_file, Path.cwd()) as local:
                reached = plain(f"✓ The token is {local.user.login}'s, and sees {local.repo.path}.", GOOD)
                agent = agent_in_force(local.settings)
        except Problem as problem:
            self._end("That did not work", plain(problem, BAD), check=True)
            return
        note = plain(f"✓ The agent is {agent}.", GOOD) if agent else plain("✗ There is no agent yet.", BAD)
        self._end("Ready" if agent else "Not ready yet", lines([reached, note]))

"""The form from which a run starts."""

from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label, Static

from bot.cli.tui.page import BAD, FAINT, WARY, Page, after_typing, cell, lines, plain
from bot.cli.tui.survey import Survey, uncommitted
from pipeline_worker.errors import Problem

FILES_SHOWN = 8


class Start(Page):
    HEADING = "run"
    DEFAULT_CSS = """
    Start Horizontal { height: 1; margin: 1 1 0 1; max-width: 78; }
    Start Label { width: 8; }
    Start Input { width: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", "start", priority=True),
        Binding("tab,down", "app.focus_next", "next field", key_display="tab"),
        Binding("up", "app.focus_previous", show=False),
        Binding("escape", "back", "back"),
    ]

    def body(self) -> ComposeResult:
        for name, hint in (("ticket", "optional, such as PROJ-123"), ("target", "the default branch")):
            yield Horizontal(Label(name.title()), Input(placeholder=hint, id=name, compact=True))
        yield Static(id="plan", classes="prose gap")
        yield Static(id="files", classes="prose gap")

    def on_mount(self) -> None:
        self._look()

    @work
    async def _look(self) -> None:
        try:
            survey = await Survey.take(self.env_file)
            files = await uncommitted(survey.place) if survey.site else []
        except Problem as problem:
            self.say("plan", plain(problem, BAD))
            return
        if survey.site is None:
            self.say("plan", plain(survey.no_site, WARY))
            return
        local = survey.settings.local
        if "{ticket}" in local.branch_pattern:
            self.query_one("#ticket", Input).placeholder = f"needed for {plain(local.branch_pattern)}"
        end = "merges once CI is green" if local.auto_merge else "leaves the change open"
        plan = plain(f"Enter checks these, pushes them to {survey.project}, and {end}:")
        self.say("plan", plan if files else plain("You have no uncommitted changes to ship.", WARY))
        rows = [
            Text.assemble((f"  {one[:2].strip():<3}", FAINT), cell(one[3:], 70))
            for one in files[:FILES_SHOWN]
        ]
        more = [plain(f"  and {len(files) - FILES_SHOWN:,} more", FAINT)] * (len(files) > FILES_SHOWN)
        self.say("files", lines([*rows, *more]))

    def action_start(self) -> None:
        after_typing(self, self._start)

    def _start(self) -> None:
        from bot.cli.tui.jobs import shipping
        from bot.cli.tui.running import Running

        ticket, target = (field.value.strip() for field in self.query(Input))
        self.app.switch_screen(Running(self.env_file, shipping(ticket, target)))

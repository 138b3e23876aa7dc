"""The first screen: where you are, whether a run could work, and the menu."""

from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, Static

from bot.cli.tui.page import BAD, FAINT, WARY, Page, plain, short, table
from pipeline_worker.errors import Problem
from pipeline_worker.text.wording import counted

if TYPE_CHECKING:
    from bot.cli.tui.survey import Survey

MENU = (
    ("Run workflow", "Take your uncommitted changes to a merged result", "start", "Start"),
    ("Sessions", "Browse this repository's runs; resume or review one", "sessions", "Sessions"),
    ("Settings", "Every setting, with its value, source and help", "settings", "SettingsPage"),
    ("Setup guide", "Forge, credentials and agent, a question at a time", "guide", "Guide"),
)
TO_GUIDE = "Choose Setup guide."


class Home(Page):
    DEFAULT_CSS = """
    Home OptionList { height: auto; margin: 1 0; }
    Home #facts { padding: 1 2 0 2; border-top: solid $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", priority=True),
        *(Binding(str(index + 1), f"open({index})", show=False) for index in range(len(MENU))),
        Binding("e", "edit_file", "edit config.yml"),
        Binding("q", "app.quit", "quit"),
    ]

    def body(self) -> ComposeResult:
        rows = (
            Text.assemble((f" {number}  ", FAINT), (f"{name:<14}", "bold"), about)
            for number, (name, about, _, _) in enumerate(MENU, 1)
        )
        yield OptionList(*rows)
        yield Static(id="facts")

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._look_around)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_open(event.option_index)

    def action_open(self, index: int | None = None) -> None:
        menu = self.query_one(OptionList)
        menu.highlighted = (menu.highlighted or 0) if index is None else index
        _, _, module, page = MENU[menu.highlighted]
        self.app.push_screen(getattr(import_module(f"bot.cli.tui.{module}"), page)(self.env_file))

    def action_edit_file(self) -> None:
        from bot.cli.tui.editing import edit_config

        edit_config(self.app)
        self._look_around()

    @work(exclusive=True)
    async def _look_around(self) -> None:
        from bot.cli.tui.survey import Survey  # slow to load, so it comes after the first frame

        try:
            survey = await Survey.take(self.env_file)
            facts = {**await _place_facts(survey), **_readiness(survey)}
            self.head(short(survey.place.root))
        except Problem as problem:
            facts = {"Settings": plain(problem, BAD), "": plain("Nothing runs until that is mended.")}
        self.say("facts", table(facts))


async def _place_facts(survey: "Survey") -> dict[str, Text]:
    from bot.cli.tui.survey import uncommitted

    place, site = survey.place, survey.site
    if not place.is_git:
        advice = "This folder is not in a git repository. Open pipeline-worker in one to start a run."
        return {"Repository": plain(advice, WARY)}
    count = len(await uncommitted(place))
    changes = counted(count, "uncommitted file") if count else "nothing uncommitted"
    where = plain(f"{survey.project} on {site.url}") if site else plain(survey.no_site, WARY)
    return {"Repository": where, "Branch": plain(f"{place.branch or 'detached HEAD'}, with {changes}")}


def _readiness(survey: "Survey") -> dict[str, Text]:
    from bot.cli.tui.survey import agent_in_force
    from pipeline_worker.settings.imported import import_hint

    facts = {}
    if survey.site and not survey.site.forge:
        facts["Forge"] = plain(f"GitHub or GitLab? The remote does not tell. {TO_GUIDE}", WARY)
    elif survey.site:
        token = survey.token
        facts["Token"] = plain(f"from {token}") if token else plain(f"None found. {TO_GUIDE}", WARY)
    agent = agent_in_force(survey.settings)
    facts["Agent"] = plain(agent) if agent else plain(f"None found. {TO_GUIDE}", WARY)
    if import_hint():
        facts["Import"] = plain("You have a config.json. Setup guide imports it.", WARY)
    return facts

"""This repository's runs, and one run's timeline."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from bot.cli.local import words
from bot.cli.local.documents import summary
from bot.cli.tui.listing import Listing
from bot.cli.tui.page import BACK, BAD, FAINT, GOOD, WARY, Notice, Page, cell, lines, plain
from bot.cli.tui.steplog import LogConsole, StepLog
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import Problem
from pipeline_worker.settings.load import load_settings
from pipeline_worker.store.runs import RunView
from workers.local.history import COMMANDS, History, open_history
from workers.local.outcome import Outcome
from workers.local.place import Place
from workers.local.progress import timeline
from workers.local.values import Started

PAGE = 50
REFRESH_SECONDS = 5
STATE_STYLES = {"done": GOOD, "failed": BAD, "stopped": FAINT, "running": "cyan"}
STATE_NAMES = {"parked": "paused", "deciding": "your turn"}
ACTIONS: list[BindingType] = [
    Binding("r", "resume", "resume"),
    Binding("v", "review(False)", "review"),
    Binding("p", "review(True)", "review and pick"),
]


@asynccontextmanager
async def _history(env_file: Path | None) -> AsyncIterator[History]:
    async with open_history(load_settings(env_file), await Place.at(Path.cwd())) as history:
        yield history


@dataclass
class Session:
    """A command's run with all that followed from it."""

    first: Run
    outcome: Outcome


class AboutRuns(Page):
    @property
    def chosen(self) -> Outcome | None:
        raise NotImplementedError

    def action_resume(self) -> None:
        from bot.cli.tui.jobs import resuming
        from bot.cli.tui.running import Running

        if self.chosen and self.chosen.state == "running":
            self.app.push_screen(
                Notice("It is running", plain("Another pipeline-worker has this run in hand."))
            )
        elif self.chosen:
            self.app.push_screen(Running(self.env_file, resuming(self.chosen.run)))

    def action_review(self, picking: bool) -> None:
        from bot.cli.tui.jobs import reviewing
        from bot.cli.tui.running import Running

        if self.chosen:
            self.app.push_screen(Running(self.env_file, reviewing(self.chosen.run, picking=picking)))


class Sessions(Listing, AboutRuns):
    """It has a small view of every run, and reads whole runs a page at a time as the user scrolls."""

    HEADING = "sessions"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "timeline", priority=True),
        *ACTIONS,
        BACK,
    ]

    def __init__(self, env_file: Path | None) -> None:
        super().__init__(env_file)
        self._views: list[RunView] = []
        self._unread: list[RunView] = []
        """Those that pass the filter and have no row yet, newest last."""
        self._sessions: list[Session] = []

    @property
    def chosen(self) -> Outcome | None:
        return None if self.rows.highlighted is None else self._sessions[self.rows.highlighted].outcome

    def on_mount(self) -> None:
        self.set_interval(REFRESH_SECONDS, self._follow_others)

    def _follow_others(self) -> None:
        if self.is_active and any(one.outcome.state == "running" for one in self._sessions):
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        self._read(afresh=True, keep=self.rows.highlighted or 0, listing=True)

    def on_resize(self) -> None:
        self._draw(self.rows.highlighted or 0)

    def narrow(self) -> None:
        self._read(afresh=True, listing=not self._views)

    @work(exclusive=True)
    async def _read(self, *, afresh: bool = False, keep: int = 0, listing: bool = False) -> None:
        try:
            async with _history(self.env_file) as history:
                self._views = await history.views() if listing else self._views
                unread = self._matching() if afresh else self._unread.copy()
                sessions = [] if afresh else self._sessions.copy()
                await _read_more(history, unread, sessions, max(keep, len(sessions)) + PAGE)
        except Problem as problem:
            self.say("above", plain(f"\n{problem}", BAD))
            return
        at = keep if afresh else self.rows.highlighted or 0
        was = self._sessions[at].first.id if listing and at < len(self._sessions) else ""
        self._unread, self._sessions = unread, sessions
        self._draw(next((index for index, one in enumerate(sessions) if one.first.id == was), at))
        if not sessions:
            none = "No runs here yet. Make a change in a repository, and choose Run workflow."
            self.say(
                "above", plain("\n" + ("No run matches. Esc clears the filter." if self._views else none))
            )

    def _matching(self) -> list[RunView]:
        wanted = self.wanted

        def fits(view: RunView) -> bool:
            names = (COMMANDS.get(view.workflow, view.workflow), STATE_NAMES.get(view.state, view.state))
            text = " ".join([view.id, view.title, view.subject.branch, *names]).casefold()
            return all(word in text for word in wanted)

        return [view for view in reversed(self._views) if not wanted or fits(view)]

    def _draw(self, at: int) -> None:
        top = self.rows.scroll_y
        self.rows.set_options(map(self._row, self._sessions))
        self.say("about", None)
        if self._sessions:
            self.say("above", self._columns("STARTED", "COMMAND", plain("STATE"), "TITLE", "BRANCH", FAINT))
            self.rows.scroll_to(y=top, immediate=True)
            self.rows.highlighted = min(at, len(self._sessions) - 1)
            self.head(f"{len(self._sessions):,}" + " listed, more as you scroll" * bool(self._unread))

    def _row(self, session: Session) -> Text:
        facts, name, state = summary(session.outcome), session.first.workflow.name, session.outcome.state
        started = time.strftime("%b %d %H:%M", time.localtime(session.first.history[0].at))
        shown = plain(STATE_NAMES.get(state, state), STATE_STYLES.get(state, WARY))
        return self._columns(started, COMMANDS.get(name, name), shown, facts["title"], facts["branch"])

    def _columns(
        self, started: str, command: str, state: Text, title: str, branch: str, style: str = ""
    ) -> Text:
        rest = self.row_width - 37
        wide = rest * 2 // 5 if rest > 60 else 0
        cells = [
            cell(started, 13),
            cell(command, 10),
            cell(state, 11, str(state.style)),
            cell(title, rest - wide),
        ]
        row = Text(" ", style).join(cells)
        return Text.assemble(row, " ", cell(branch, wide - 1, FAINT)) if wide else row

    def on_option_list_option_highlighted(self) -> None:
        if (outcome := self.chosen) is None:
            return
        facts, width = summary(outcome), self.row_width
        where = [facts["branch"], f"change {facts['change']}" * bool(facts["change"])]
        about = [cell(facts["title"], width, "bold"), cell(" · ".join(filter(None, where)), width)]
        self.say(
            "about",
            lines([*about, cell(words.headline(outcome), width), cell(facts["problem"], width, WARY)]),
        )
        reading = any(worker.node is self and not worker.is_finished for worker in self.workers)
        if self._unread and not reading and (self.rows.highlighted or 0) >= len(self._sessions) - PAGE // 2:
            self._read()

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self.chosen:
            self.app.push_screen(Timeline(self.env_file, self.chosen))


async def _read_more(history: History, unread: list[RunView], sessions: list[Session], until: int) -> None:
    listed = {one.first.id for one in sessions}
    while unread and len(sessions) < until:
        run = await history.get(unread.pop().id)
        if (started := run.latest(Started)) and started.family not in listed:
            listed.add(started.family)
            sessions.append(Session((await history.family(run))[0].run, await history.foremost(run)))


class Timeline(AboutRuns):
    HEADING = "timeline"
    BINDINGS: ClassVar[list[BindingType]] = [*ACTIONS, BACK]

    def __init__(self, env_file: Path | None, outcome: Outcome) -> None:
        super().__init__(env_file)
        self._outcome = outcome

    @property
    def chosen(self) -> Outcome:
        return self._outcome

    def body(self) -> ComposeResult:
        yield StepLog()

    def on_screen_resume(self) -> None:
        self._read()

    @work(exclusive=True)
    async def _read(self) -> None:
        try:
            async with _history(self.env_file) as history:
                run = await history.get(self._outcome.run.id)
                family, self._outcome = await history.family(run), await history.foremost(run)
        except Problem as problem:
            self.query_one(StepLog).text(plain(problem).plain, BAD)
            return
        await self.query(StepLog).remove()
        await self.mount(log := StepLog())
        log.focus()
        console = LogConsole(log)
        for outcome in family:
            for event in timeline(outcome.run):
                console.show(event)
            console.close()
        console.conclude(self._outcome, resumable=False)
        started = time.strftime("%b %d %H:%M", time.localtime(family[0].run.history[0].at))
        self.head(f"{started} · {summary(self._outcome)['title']}")

"""The screen of a run that is under way, and then of how it ended."""

import asyncio
from pathlib import Path
from typing import ClassVar, TypeVar

import structlog
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from bot.cli.local import words
from bot.cli.local.tree import FRAMES_A_SECOND
from bot.cli.tui.gate import GateScreen
from bot.cli.tui.jobs import Job, Person, is_shipping, opened, resuming
from bot.cli.tui.page import BAD, WARY, Confirm, Page
from bot.cli.tui.picker import PickScreen
from bot.cli.tui.steplog import LogConsole, StepLog
from pipeline_worker.errors import Problem
from workers.local.local import Local
from workers.local.opening import log_file
from workers.local.outcome import Decision, Gate, Outcome
from workers.ship.picking import Menu, Picked
from workers.ship.results import closing_lines

T = TypeVar("T")
RESUMABLE = ("failed", "parked", "interrupted", "waiting", "deciding")


class Running(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape", "ask_to_stop", "stop", key_display="q"),
        Binding("ctrl+c", "stop", "stop at once"),
        Binding("r", "resume", "resume"),
        Binding("enter,q,escape", "back", "back", key_display="⏎"),
    ]

    def __init__(self, env_file: Path | None, job: Job) -> None:
        super().__init__(env_file)
        self.HEADING = job.name
        self.outcome: Outcome | None = None
        self.settled = asyncio.Event()
        self._in_front = asyncio.Event()
        self._job, self._stopping = job, False
        self._steps = StepLog(follow=True)
        self._words = LogConsole(self._steps)
        self._doing: asyncio.Future[Outcome | None] | None = None

    def body(self) -> ComposeResult:
        yield self._steps

    def on_mount(self) -> None:
        self._ticks = self.set_interval(1 / FRAMES_A_SECOND, self._tick)
        self._carry_out()

    def on_screen_resume(self) -> None:
        self._in_front.set()

    def on_screen_suspend(self) -> None:
        self._in_front.clear()

    def _tick(self) -> None:
        self._steps.resume()
        self.head("stopping…" if self._stopping else self._steps.steps.total().plain)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resume":
            return self.settled.is_set() and self.outcome is not None and self.outcome.state in RESUMABLE
        return (action in ("ask_to_stop", "stop")) != self.settled.is_set()

    @work
    async def _carry_out(self) -> None:
        self._doing = asyncio.ensure_future(self._open_and_work())
        await asyncio.wait([self._doing])
        self._words.close()
        self._ticks.stop()
        try:
            self.outcome = self._doing.result()
            self.head(words.STATES[self.outcome.state].lower() if self.outcome else "")
        except asyncio.CancelledError:
            self._end_early("stopped", "Stopped before a run began.", WARY)
        except Problem as problem:
            self._end_early("failed", str(problem), BAD)
        except Exception as error:
            structlog.get_logger().exception("The UI's job failed")
            self._end_early("failed", f"A fault of my own ({type(error).__name__}). See log.jsonl.", BAD)
        self.settled.set()
        self.refresh_bindings()

    def _end_early(self, state: str, text: str, style: str) -> None:
        self.head(state)
        self._words.say(f"\n{text}", style)

    async def _open_and_work(self) -> Outcome | None:
        job = self._job
        options = {"in_place": job.in_place, "listen": self._words.show, "ask": self._ask}
        async with opened(self.env_file, job.folder, **options) as local:
            try:
                outcome = await job.work(local, Person(self._words.say, self._pick))
            except asyncio.CancelledError:
                if not (self._stopping and local.driving and await local.services.runs.view(local.driving)):
                    raise
                if task := asyncio.current_task():
                    task.uncancel()
                outcome = await local.outcome(local.driving)
            if outcome:
                self._conclude(local, outcome)
            return outcome

    def _conclude(self, local: Local, outcome: Outcome) -> None:
        self._words.close()
        for line in closing_lines(local.settings, outcome.run) if is_shipping(outcome.run) else ():
            self._words.say(line)
        self._words.conclude(outcome, resumable=False)
        if "operator's log" in outcome.run.problem:
            self._words.say(f"That log is {log_file(local.settings)}.")
        if outcome.state in RESUMABLE:
            self._words.say("Press r to go on, now or later from Sessions.", WARY)
        if local.settings.local.completion_sound and not self._stopping:
            self.app.bell()

    async def _ask(self, gate: Gate) -> Decision | None:
        return await self._answer_on(GateScreen(gate))

    async def _pick(self, menu: Menu) -> Picked:
        return await self._answer_on(PickScreen(menu)) or Picked(cancelled=True)

    async def _answer_on(self, screen: Screen[T]) -> T | None:
        await self._in_front.wait()  # a `y` that was meant for another question must not answer this one
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

        def take(result: T | None) -> None:
            if not answer.done():
                answer.set_result(result)

        self.app.push_screen(screen, take)
        return await answer

    def action_ask_to_stop(self) -> None:
        text = "Nothing is lost: your changes and the run's progress are kept, and it can be resumed."
        self.app.push_screen(Confirm("Stop the run?", text), lambda yes: self.action_stop() if yes else None)

    def action_stop(self) -> None:
        """Only once, since a second cancellation would cut the clearing up short."""
        if self._doing and not self._stopping:
            self._stopping = True
            self._doing.cancel()

    def action_resume(self) -> None:
        assert self.outcome
        self.app.switch_screen(Running(self.env_file, resuming(self.outcome.run)))

    async def wind_up(self) -> str:
        if self.settled.is_set():
            return ""
        self.action_stop()
        self._tick()
        self._ticks.stop()  # the terminal may be gone, and frames for it would pile up
        await self.settled.wait()
        if self.outcome is None:
            return ""
        command = "pipeline-worker resume" * is_shipping(self.outcome.run)
        return "\n".join([words.headline(self.outcome), *words.how_to_go_on(self.outcome, command)])

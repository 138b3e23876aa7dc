"""All that surrounds a command's own work: settings, signals, progress, the last words and the exit code."""

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from bot.cli.local import codes
from bot.cli.local.console import Console
from bot.cli.local.documents import fail, in_full, print_json
from pipeline_worker.errors import Problem
from pipeline_worker.logs import configure_logging
from pipeline_worker.settings import Settings
from pipeline_worker.settings.imported import load_local_settings
from workers.local.local import Local
from workers.local.opening import log_file, open_local
from workers.local.outcome import Outcome
from workers.local.progress import Listener, Progress

Work = Callable[[Local, Console], Awaitable[Outcome | None]]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def carry_out(
    work: Work,
    *,
    json: bool = False,
    env_file: Path | None = None,
    in_place: bool = False,
    history: bool = True,
    listen: Listener | None = None,
    folder: Path | None = None,
    on_stderr: bool = False,
) -> NoReturn:
    """`folder` is the current one by default. `on_stderr` keeps standard output for what `work` prints."""
    command = _Command(work, folder or Path.cwd(), in_place, history, listen)
    try:
        settings = load_local_settings(env_file)
        configure_logging(logging.WARNING, log_file(settings))
        console = Console(plain=settings.local.plain_output, on_stderr=json or on_stderr)
        try:
            outcome = asyncio.run(command.run(settings, console))
        finally:
            console.close()
    except Problem as problem:
        fail(problem, json=json)
    code = codes.OF_STATE[outcome.state] if outcome else codes.DONE
    code = codes.SIGNALLED + command.signal if command.signal else code
    if outcome:
        console.conclude(outcome, resumable=history)
        if "operator's log" in outcome.run.problem:
            console.say(f"That log is {log_file(settings)}.")
        if settings.local.completion_sound and not command.signal:
            console.ring()
    if json:
        state = {"state": "interrupted" if command.signal else "done"}
        print_json((in_full(outcome) if outcome else state) | console.reported | {"exit_code": code})
    sys.exit(code)


@dataclass
class _Command:
    work: Work
    folder: Path
    in_place: bool
    history: bool
    listen: Listener | None
    signal: int = 0
    """The one that interrupted it."""

    async def run(self, settings: Settings, console: Console) -> Outcome | None:
        def listen(event: Progress) -> None:
            console.show(event)
            if self.listen:
                self.listen(event)

        async with open_local(
            settings,
            self.folder,
            in_place=self.in_place,
            history=self.history,
            listen=listen,
            ask=console.ask,
        ) as local:
            task = asyncio.ensure_future(self.work(local, console))
            if threading.current_thread() is threading.main_thread():
                for number in STOP_SIGNALS:
                    if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                        asyncio.get_running_loop().add_signal_handler(number, self._interrupt, number, task)
            await asyncio.wait([task])
            if not task.cancelled():
                self.signal = 0
                return task.result()
            stored = local.driving and await local.services.runs.view(local.driving)
            return await local.outcome(local.driving) if stored else None

    def _interrupt(self, number: int, task: asyncio.Future[Outcome | None]) -> None:
        self.signal = self.signal or number
        task.cancel()

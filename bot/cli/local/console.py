"""The terminal, or the pipe, as a command sees it."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TextIO

from bot.cli.local import words
from bot.cli.printing import printable
from workers.local.outcome import Decision, Gate, Outcome
from workers.local.progress import Progress

STYLES = {"done": "bold green", "failed": "bold red", "stopped": "bold red"}


class Display(Protocol):
    """Its text has been made printable."""

    def show(self, event: Progress) -> None: ...
    def text(self, text: str, style: str = "") -> None: ...
    def markdown(self, text: str) -> None: ...
    def patch(self, text: str) -> None: ...
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def close(self) -> None: ...


class Lines:
    """Plain, and append-only."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def show(self, event: Progress) -> None:
        self.text(words.line_for(event))

    def text(self, text: str, style: str = "") -> None:
        with suppress(BrokenPipeError):  # a reader that has had enough must not fail the run
            print(text.rstrip("\n"), file=self._stream, flush=True)

    markdown = patch = text

    def pause(self) -> None:
        """Nothing moves."""

    resume = close = pause


class Console:
    def __init__(self, *, plain: bool = False, on_stderr: bool = False) -> None:
        """With `on_stderr`, standard output is left to the command's own document."""
        self._stream = sys.stderr if on_stderr else sys.stdout
        self._terminal = self._stream.isatty()
        self.interactive = self._terminal and sys.stdin is not None and sys.stdin.isatty()
        self.resume_with = ""
        """The command to name for going on with an unfinished run."""
        self.reported: dict[str, Any] = {}
        self._display: Display = Lines(self._stream)
        self._shown = ""
        if self._terminal and not plain and os.environ.get("TERM") != "dumb":
            from bot.cli.local.tree import StepTree

            self._display = StepTree(self._stream)

    def show(self, event: Progress) -> None:
        self._display.show(event)

    def say(self, text: str, style: str = "") -> None:
        self._display.text(printable(text), style)

    def markdown(self, text: str) -> None:
        self._display.markdown(words.for_terminal(text))

    def report(self, fields: Mapping[str, Any]) -> None:
        """More for the JSON document."""
        self.reported |= fields

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Frees the terminal for a question or a picker."""
        self._display.pause()
        yield
        self._display.resume()

    def close(self) -> None:
        self._display.close()

    def ring(self) -> None:
        if self.interactive:
            print("\a", end="", file=self._stream, flush=True)

    def conclude(self, outcome: Outcome, *, resumable: bool = True) -> None:
        self.close()
        if outcome.gate:
            self._show_gate(outcome.gate)
        self.say("")
        self.say(words.headline(outcome), STYLES.get(outcome.state, "bold yellow"))
        if account := words.account(outcome):
            self._display.markdown(account)
        for line in words.how_to_go_on(outcome, self.resume_with) if resumable else ():
            self.say(line)

    async def ask(self, gate: Gate) -> Decision | None:
        """None where there is nobody to ask, or they leave it for later."""
        if not self.interactive:
            return None
        verb, digest = gate.offer.verb, gate.offer.digest
        with self.paused():
            self._show_gate(gate)
            while (word := await self.read(f"\n{verb.title()} it? [y]es, [n]o, [l]ater: ")) is not None:
                if word.lower() in ("y", "yes", verb):
                    return Decision(verb, digest)
                if word.lower() in ("l", "later", "q"):
                    break
                if word.lower() in ("n", "no", "deny") and (reason := await self.read("Why not? ")):
                    return Decision("deny", digest, reason)
        return None

    async def read(self, prompt: str) -> str | None:
        """A line, or None at the end of input. What was typed before the question is no answer to it."""
        import termios

        loop, terminal, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
        termios.tcflush(terminal, termios.TCIFLUSH)
        print(prompt, end="", file=self._stream, flush=True)
        loop.add_reader(terminal, typed.set)
        try:
            await typed.wait()
        except asyncio.CancelledError:
            self.say("")
            raise
        finally:
            loop.remove_reader(terminal)
        line = os.read(terminal, 65536)
        return line.decode(errors="replace").strip() if line else None

    def _show_gate(self, gate: Gate) -> None:
        if self._shown != gate.offer.digest:
            self._shown = gate.offer.digest
            self.say(f"\n── {words.one_line(gate.offer.title) or 'A patch waits for you'} ──", "bold")
            self.markdown(gate.text)
            if gate.patch:
                self._display.patch(printable(gate.patch))

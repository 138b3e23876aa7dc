"""The live step tree. Finished steps scroll away as ordinary lines; only those under way are redrawn."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from bot.cli.local.words import duration, one_line, spent, turn_facts
from bot.cli.printing import printable
from pipeline_worker.agents.protocol import Usage
from workers.local.progress import Noted, Progress, RunBegan, StepBegan, StepEnded, TurnEnded

FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAMES_A_SECOND = 8
WIDEST = 100


@dataclass
class _Node:
    began: StepBegan
    ended: StepEnded | None = None
    waiting: str = ""
    """For what. It is of no interest once the step has ended."""
    details: list[Text] = field(default_factory=list)
    children: list["_Node"] = field(default_factory=list)


class Steps:
    """Progress as rows, for whatever draws them."""

    def __init__(self) -> None:
        self.open: list[_Node] = []
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._usage, self._since = Usage(), time.time()

    def take(self, event: Progress) -> RenderableType | None:
        """What the event has finished, if anything. That will not change again."""
        if isinstance(event, RunBegan):
            if any(node.began.run == event.run for node in self.open):
                return None
            title = (f"  {one_line(event.title)}", "") if event.title else ""
            return Text.assemble((one_line(event.workflow), "bold"), title, (f"  {event.run}", "dim"))
        if isinstance(event, StepBegan):
            if (same := self._nodes.get((event.run, event.step))) and not same.ended:
                return None  # its run was taken up again
            parent, node = self._nodes.get((event.run, event.parent)), _Node(event)
            self._nodes[event.run, event.step] = node
            (parent.children if parent else self.open).append(node)
        elif found := self._nodes.get((event.run, event.step)):
            return self._update(found, event)
        return None

    def under_way(self) -> list[RenderableType]:
        return [row for node in list(self.open) for row in self._rows(node, 0, moving=True)]

    def total(self) -> Text:
        return Text(
            " · ".join(filter(None, [duration(time.time() - self._since), spent(self._usage)])), "dim"
        )

    def rest(self) -> list[RenderableType]:
        """What is still under way, at rest. It is given once."""
        nodes, self.open = self.open, []
        return [row for node in nodes for row in self._rows(node, 0, moving=False)]

    def _update(self, node: _Node, event: StepEnded | TurnEnded | Noted) -> RenderableType | None:
        if isinstance(event, TurnEnded):
            self._usage += event.usage
            node.details += [Text(turn_facts(event), "dim"), Text(f"↳ {one_line(event.replay)}", "dim cyan")]
        elif isinstance(event, Noted) and event.kind == "waiting":
            node.waiting = one_line(event.note)
        elif event.note:
            node.details.append(Text(one_line(event.note)))
        if isinstance(event, StepEnded):
            node.ended = event
            if node in self.open:
                self.open.remove(node)
                return Group(*self._rows(node, 0, moving=False))
        return None

    def _rows(self, node: _Node, depth: int, *, moving: bool) -> Iterator[RenderableType]:
        ended, now = node.ended, time.time()
        mark = (
            Text(FRAMES[int(now * FRAMES_A_SECOND) % len(FRAMES)], "cyan") if moving else Text("○", "yellow")
        )
        if ended:
            mark = Text("✗", "red") if ended.failed else Text("✓", "green")
        item = node.began.step.removeprefix(f"{node.began.parent}.").partition(".")[0]
        name = Text.assemble(
            mark, " ", (f"{item} " if node.began.parent else "", "dim"), one_line(node.began.title)
        )
        if ended and ended.outcome != "done":
            name.append(f"  {one_line(ended.outcome)}", "red" if ended.failed else "dim")
        row = Table.grid(padding=(0, 2))
        seconds = ended.seconds if ended else now - node.began.at
        row.add_row(name, *[Text(duration(seconds), "dim")] * bool(ended or moving))
        yield Padding(row, (0, 0, 0, 2 * depth), expand=False)
        for detail in [*node.details, *[Text(node.waiting)] * bool(node.waiting and not ended)]:
            yield Padding(detail, (0, 0, 0, 2 * depth + 4), expand=False)
        for child in list(node.children):
            yield from self._rows(child, depth + 1, moving=moving)


class StepTree:
    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, highlight=False, markup=False, emoji=False)
        self._steps = Steps()
        self._live: Live | None = None

    def show(self, event: Progress) -> None:
        if finished := self._steps.take(event):
            if self._live:
                self._live.refresh()  # or printing would draw the last frame again, with this step in it
            self._console.print(finished)
        self.resume()

    def resume(self) -> None:
        if self._live is None and self._steps.open:
            self._live = Live(
                console=self._console,
                get_renderable=self._frame,
                transient=True,
                refresh_per_second=FRAMES_A_SECOND,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def pause(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def close(self) -> None:
        """What is still under way stays on the screen, at rest."""
        self.pause()
        self._console.print(Group(*self._steps.rest()))

    def text(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)

    def markdown(self, text: str) -> None:
        if isinstance(document := as_document(text), Text):
            self.text(text)
        else:
            self._console.print(document, width=min(self._console.width, WIDEST))

    def patch(self, text: str) -> None:
        self._console.print(as_patch(text))

    def _frame(self) -> RenderableType:
        return Group(*self._steps.under_way()[-max(self._console.height // 2, 3) :], self._steps.total())


def as_document(markdown: str) -> RenderableType:
    """A link's address is spelt out, and HTML shown as text: nothing is hidden from one who decides."""
    document = Markdown(markdown, hyperlinks=False, code_theme="ansi_dark")
    tokens = (token for top in document.parsed for token in (top, *(top.children or ())))
    return Text(markdown) if any(token.type.startswith("html") for token in tokens) else _Clean(document)


def as_patch(text: str) -> RenderableType:
    return Syntax(text.rstrip("\n"), "diff", theme="ansi_dark", word_wrap=True)


class _Clean:
    """Markdown can spell any character as an entity, so what it renders to is made printable again."""

    def __init__(self, inner: RenderableType) -> None:
        self._inner = inner

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for segment in console.render(self._inner, options):
            yield Segment(printable(segment.text), segment.style)

"""The screen on which a person decides at a gate."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from bot.cli.local import words
from bot.cli.printing import printable
from bot.cli.tui.page import keys, open_field, plain
from bot.cli.tui.steplog import StepLog
from workers.local.outcome import Decision, Gate


class GateScreen(ModalScreen[Decision | None]):
    """None leaves the gate open."""

    DEFAULT_CSS = """
    GateScreen { background: $background; }
    GateScreen #asking { padding: 0 1; margin-bottom: 1; background: $warning-muted; text-style: bold; }
    GateScreen Input { display: none; }
    """
    AUTO_FOCUS = "StepLog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "approve", "yes"),
        Binding("n", "deny", "no, and say why", priority=True),
        Binding("l,q", "dismiss", "later"),
        Binding("escape", "retreat", "back", show=False),
        Binding("ctrl+c", "dismiss", show=False),
    ]

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate = gate

    def compose(self) -> ComposeResult:
        offer = self._gate.offer
        yield Static(
            plain(f"{offer.verb.title()} {words.one_line(offer.title) or 'this patch'}?"), id="asking"
        )
        yield StepLog()
        yield Input(placeholder="Why not? Enter sends it, and Esc goes back.")
        yield keys()

    def on_mount(self) -> None:
        log = self.query_one(StepLog)
        log.markdown(words.for_terminal(self._gate.text))
        if self._gate.patch:
            log.text("")
            log.patch(printable(self._gate.patch))

    def action_approve(self) -> None:
        self.dismiss(Decision(self._gate.offer.verb, self._gate.offer.digest))

    def action_deny(self) -> None:
        open_field(self.query_one(Input))

    def action_retreat(self) -> None:
        if self.query_one(Input).display:
            self.query_one(Input).display = False
            self.query_one(StepLog).focus()
        else:
            self.dismiss()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if reason := event.value.strip():
            self.dismiss(Decision("deny", self._gate.offer.digest, reason))

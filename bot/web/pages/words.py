"""Times, amounts and states as the pages word them."""

from datetime import UTC, datetime

from pipeline_worker.measures import UNFIXED
from pipeline_worker.store.runs import RunView

UNITS = (("day", 86400), ("h", 3600), ("min", 60))
STATUSES = {
    "running": "running",
    "waiting": "waiting",
    "deciding": "needs a decision",
    "parked": "paused",
    "done": "done",
    "failed": "failed",
    "stopped": "stopped",
}
TONES = {
    "ok": ("done", "passed", "pushed", "approved", "opened"),
    "busy": ("running", "working"),
    "warning": ("deciding", "blocked", "parked", "retrying", "denied", "withheld", "returned"),
    "failure": ("failed", "exhausted", "unreported", "failed-write"),
}


def span(seconds: float) -> str:
    """In one unit, which is the largest that it has two of."""
    for unit, size in UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}{'s' * (unit == 'day')}"
    return f"{max(seconds, 0):.{int(seconds < 9.95)}f} s"


def ago(at: float, now: float) -> str:
    return "just now" if now - at < 10 else f"{span(now - at)} ago"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def money(dollars: float) -> str:
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def tone(state: str) -> str:
    return next((name for name, states in TONES.items() if state in states), "")


def status_of(view: RunView) -> str:
    """A key of `STATUSES`."""
    return "deciding" if view.offer else view.state


def result_of(view: RunView) -> str:
    """A repair that is still under way is not yet unfixed."""
    return "" if view.result in (view.state, "" if view.ended else UNFIXED) else view.result

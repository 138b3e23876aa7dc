"""Putting on record what came of an event."""

from pipeline_worker.events import Event
from pipeline_worker.store.deliveries import Delivery
from pipeline_worker.store.journal import Entry
from pipeline_worker.store.lane import Signal
from workers.services import Services

FOUND = "Found by catching up. "
NAMES = {
    "comment": "a comment",
    "pushed": "a push",
    "branch": "a push",
    "opened": "a new change",
    "closed": "a closed change",
    "issue-opened": "a new issue",
    "issue": "an update to an issue",
    "installation": "a change to the App's installation",
}


def describe(event: Event) -> str:
    if event.kind == "ci":
        return f"{'failed ' * event.failed}CI on {event.sha[:7]}"
    return NAMES.get(event.kind, "an update")


async def log_delivery(services: Services, event: Event, heard: list[Entry], signals: list[Signal]) -> None:
    """`heard` is what routing it put in the journal."""
    decisions = [entry for entry in heard if entry.kind == "decision"]
    starts = [signal for signal in signals if signal.kind == "start"]
    runs = filter(None, [*(one.run for one in decisions), *(one.run for one in starts)])
    delivery = Delivery(
        event.received_at,
        event.delivery,
        event.repo,
        describe(event),
        FOUND * bool(event.missed_since) + _outcome(event, decisions, starts),
        number=next((entry.number for entry in decisions), event.number),
        issue=event.issue,
        actor=event.actor.login if event.actor else "",
        runs=tuple(dict.fromkeys(runs)),
    )
    await services.deliveries.add(event.repo.key, delivery)


def _outcome(event: Event, decisions: list[Entry], starts: list[Signal]) -> str:
    said = " ".join(entry.text for entry in decisions)
    silent = [f"Had `{one.workflow}` look at it." for one in starts if f"`{one.workflow}`" not in said]
    reason = "it gives me no command" if event.kind == "comment" else "nothing is set to start on it"
    return " ".join([said, *silent]).strip() or f"Started nothing, as {event.reason or reason}."

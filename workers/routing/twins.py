"""Making one event of two, where a webhook and a poll tell of the same deed.

The two share no id. So each event is reduced to the deeds that it tells of, and each telling is paired
with at most one that came the other way. A label that is added twice thus counts twice.
"""

from msgspec.structs import replace

from pipeline_worker.events import Event
from pipeline_worker.model import Value
from pipeline_worker.store.intake import DELIVERY_SECONDS
from pipeline_worker.store.records import DAY, Records

KEPT_SECONDS = DELIVERY_SECONDS + DAY
KEPT_TELLINGS = 200
CLOCKS_APART_SECONDS = 60


class Telling(Value):
    delivery: str
    at: float
    """When the webhook came or, for a poll, the earliest that it could have."""
    polled: bool
    first: bool = True
    paired: bool = False

    def pairs_with(self, other: "Telling") -> bool:
        poll, webhook = (self, other) if self.polled else (other, self)
        return (
            self.polled != other.polled and not self.paired and webhook.at >= poll.at - CLOCKS_APART_SECONDS
        )


class Tellings(Value):
    all: tuple[Telling, ...] = ()


async def untold_part(records: Records, event: Event) -> Event | None:
    """The event without what has reached us the other way, or None if nothing is left."""
    if event.repo.installation:
        return event  # an App's missed deliveries come back under their own ids

    async def untold(deed: str) -> bool:
        return await _is_first(records, event, f"{event.issue or ''}/{event.number or ''}/{deed}")

    labels = tuple([name for name in event.labels if await untold(f"label/{name.casefold()}")])
    reviewers = tuple([name for name in event.reviewers if await untold(f"reviewer/{name.casefold()}")])
    rest = replace(event, labels=labels, reviewers=reviewers)
    match event.kind:
        case "comment":
            new = not event.comment or bool(event.reason) or await untold(f"comment/{event.comment.id}")
        case "ci" | "branch":
            new = await _is_first(records, event, f"{event.kind}/{event.sha}/{event.failed}")
        case "opened" | "pushed":
            # A poll that finds a new change does not show the pushes to it since.
            pushed = await untold(f"head/{event.sha}")
            new = pushed if event.kind == "pushed" else await untold("opened")
            if pushed and not new and event.missed_since:
                return replace(rest, kind="pushed", actor=None)
        case "closed" | "issue-opened":
            new = await untold(event.kind)
        case _:
            new = not (event.labels or event.reviewers)  # it then only makes waiting runs look again
    if not new and (labels or reviewers):
        return replace(rest, kind="issue" if event.issue else "updated")
    return rest if new else None


async def _is_first(records: Records, event: Event, deed: str) -> bool:
    """The same answer for the same event, however often it is routed."""
    ours = Telling(event.delivery, event.missed_since or event.received_at, bool(event.missed_since))

    def add(old: Tellings | None) -> Tellings:
        known = list(old.all if old else ())
        if all(one.delivery != ours.delivery for one in known):
            twin = next((at for at, one in enumerate(known) if one.pairs_with(ours)), None)
            if twin is not None:
                known[twin] = replace(known[twin], paired=True)
            known.append(replace(ours, first=twin is None, paired=twin is not None))
        return Tellings(tuple(known[-KEPT_TELLINGS:]))

    told = await records.revise(event.repo, deed, Tellings, add, KEPT_SECONDS)
    return next(one.first for one in told.all if one.delivery == ours.delivery)

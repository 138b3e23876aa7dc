"""Telling our deeds from a person's, where the two share one account.

What we write has a marker. Labels and commits can have none, so each is put on record before it is sent.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from pipeline_worker.errors import Refused
from pipeline_worker.events import Event
from pipeline_worker.forge.polling.cursor import topic_key
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Issue, Value
from pipeline_worker.overlay import Overlay
from pipeline_worker.store.records import DAY, Records

if TYPE_CHECKING:
    from workers.repository import Repository

KEPT_SECONDS = 30 * DAY
KEPT_LABELS = 200


class OwnCommit(Value):
    pass


class OwnLabel(Value):
    name: str
    sent: bool = False
    """False while the write may not have landed, so that its retry is not counted too."""
    delivery: str = ""
    """The event that told of it. A later one for the same label is a person's."""


class OwnLabels(Value):
    added: tuple[OwnLabel, ...] = ()


async def note_commit(repository: "Repository", commit: str) -> None:
    if not (await repository.forge.identity()).user.bot:
        await repository.services.records.remember(repository.forge.repo, commit, OwnCommit(), KEPT_SECONDS)


def noting_labels(forge: Forge, records: Records) -> Forge:
    return cast(Forge, _NotingLabels(forge, records))


class _NotingLabels(Overlay):
    def __init__(self, forge: Forge, records: Records) -> None:
        super().__init__(forge)
        self._forge, self._records = forge, records

    async def open_issue(self, title: str, description: str, labels: Collection[str] = ()) -> Issue:
        if (await self._forge.identity()).user.bot:
            return await self._forge.open_issue(title, description, labels)
        # Labels can go on record only once the issue has a number.
        opened = await self._forge.open_issue(title, description)
        await self.relabel(opened.number, labels, issue=True)
        return replace(opened, labels=tuple(labels))

    async def relabel(
        self, number: int, add: Collection[str] = (), remove: Collection[str] = (), *, issue: bool = False
    ) -> None:
        forge, new = self._forge, []
        if add and not (await forge.identity()).user.bot:
            # A label that is there already makes no event, and its record would swallow a person's.
            topic = await (forge.issue(number) if issue else forge.change(number))
            had = {name.casefold() for name in topic.labels} if topic else set()
            new = [name for name in map(str.casefold, add) if name not in had]
        key = topic_key(number, issue)
        await self._note(key, new, [OwnLabel(name) for name in new])
        try:
            await forge.relabel(number, add, remove, issue=issue)
        except Refused:
            await self._note(key, new, [])
            raise
        await self._note(key, new, None)

    async def _note(self, key: str, names: list[str], instead: list[OwnLabel] | None) -> None:
        """Replace the unsent records of these labels; with None, mark them as sent."""

        def change(old: OwnLabels | None) -> OwnLabels:
            labels = (old or OwnLabels()).added
            unsent = [one for one in labels if one.name in names and not (one.sent or one.delivery)]
            new = [replace(one, sent=True) for one in unsent] if instead is None else instead
            return OwnLabels((*(one for one in labels if one not in unsent), *new)[-KEPT_LABELS:])

        if names:
            await self._records.revise(self._forge.repo, key, OwnLabels, change, KEPT_SECONDS)


async def persons_part(forge: Forge, records: Records, event: Event) -> Event | None:
    """The event without what we did ourselves, or None if nothing is left."""
    us, actor = (await forge.identity()).user, event.actor
    if us.bot or actor is None or actor.id != us.id:
        return event
    if event.kind == "issue-opened" and event.ours:
        return None
    if event.kind in ("pushed", "branch") and await records.recall(event.repo, event.sha, OwnCommit):
        return replace(event, actor=replace(actor, bot=True))
    if not event.labels:
        return event
    theirs = tuple([name for name in event.labels if not await _claim(records, event, name.casefold())])
    return replace(event, labels=theirs) if theirs or event.kind not in ("issue", "updated") else None


async def _claim(records: Records, event: Event, name: str) -> bool:
    def claim(old: OwnLabels | None) -> OwnLabels:
        labels = list((old or OwnLabels()).added)
        free = [n for n, one in enumerate(labels) if (one.name, one.delivery) == (name, "")]
        if free and claimed not in labels:
            labels[free[0]] = claimed
        return OwnLabels(tuple(labels))

    claimed = OwnLabel(name, True, event.delivery)
    key = topic_key(event.issue or event.number or 0, bool(event.issue))
    return claimed in (await records.revise(event.repo, key, OwnLabels, claim, KEPT_SECONDS)).added

"""One poll of one repository: what the two forges' lists mean, once they are in our words."""

from abc import ABC, abstractmethod
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pipeline_worker.events import Event, EventKind, wording
from pipeline_worker.forge.api import Api
from pipeline_worker.forge.polling.cursor import Cursor, Polled, Push, Topic, Watch, topic_key
from pipeline_worker.forge.polling.lists import Lists
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.webhooks.payload import Fields, Ignored, moved_branch, said
from pipeline_worker.model import CommentRef, User

KEPT_TOPICS = 300
"""Besides the open changes. One that is forgotten costs an event that starts nothing."""
KEPT_PUSHES = 50
STIRRED_SECONDS = 5
WATCH_SECONDS = 3600
MAX_WATCHES = 5
UNSEEN = "edited since"
"""In place of a wording that the actor cannot have had before them."""
TICK = 1e-5


@dataclass
class Found:
    at: float
    name: str
    fields: Fields


class Poll(ABC):
    def __init__(self, api: Api, forge: Forge, cursor: Cursor | None, now: float) -> None:
        self.api, self.forge, self.now = api, forge, now
        self.first = cursor is None
        self.cursor = deepcopy(cursor or Cursor())
        self.lists = Lists(api, self.cursor)
        self.open_paths: set[str] = set()
        """Lists of details that the next poll reads again."""
        self._found: dict[str, Found] = {}

    @abstractmethod
    async def read(self) -> None:
        """Topics come first, so that whatever led to their state is in the lists read after them."""

    @abstractmethod
    async def edits(self, issue: int) -> list[tuple[float, int]]:
        """When, and by which account, an issue's text was lately changed."""

    async def run(self) -> Polled:
        await self.read()
        events = [] if self.first else await self._events()
        self._tidy()
        self.cursor.round += bool(events)
        times = {self._delivery(one): one.at for one in self._found.values()}
        return Polled(events, self.cursor, self.lists.requests, self.lists.warnings, times)

    # What the lists say

    def listed(self, topic: Topic, floor: float) -> None:
        old = self.cursor.topics.get(topic.key)
        self.cursor.topics[topic.key] = topic
        self.cursor.stirred[topic.key] = self.now + STIRRED_SECONDS
        new = old is None and topic.created >= floor
        kind = _issue_news(old, topic, new) if topic.issue else _change_news(old, topic, new)
        if kind is None:
            return
        fields = {"kind": kind, "actor": topic.author if new else None, "ours": topic.ours}
        name = f"{topic.key}-{'new' if new else self.cursor.round}-{kind}-{topic.head or topic.wording}"
        self._add(topic.created if new else topic.updated, name, fields | _about(topic.number, topic.issue))
        if kind in ("opened", "pushed"):
            self.watch(topic.head, topic.branch, topic.source, topic.owner)

    def stirred(self) -> list[Topic]:
        """Changed just now. A forge's times are coarse, so the next poll looks at them once more."""
        topics = [self.cursor.topics[key] for key in self.cursor.stirred]
        self.cursor.stirred = {key: until for key, until in self.cursor.stirred.items() if until > self.now}
        return topics

    def asked(self, name: str, at: float, actor: User, number: int, issue: bool, **what: Any) -> None:
        """Somebody added `labels`, or asked `reviewers`."""
        fields = {"kind": "issue" if issue else "updated", "actor": actor, **what}
        self._add(at, name, fields | _about(number, issue))

    def commented(self, ref: CommentRef, at: float, author: User, body: str | None) -> None:
        with suppress(Ignored):
            fields = said(body, by_bot=author.bot) | {"comment": ref, "actor": author}
            self._add(at, f"{ref.place}-comment-{ref.id}", fields | _about(ref.number, ref.place == "issue"))

    def pushed(self, id: int, at: float, actor: User | None, ref: str, head: str) -> None:
        with suppress(Ignored):
            branch = moved_branch(ref, head)
            self.cursor.pushes[head] = Push(actor, at)
            fields = {"kind": "branch", "branch": branch, "sha": head, "source": self.forge.repo.id}
            self._add(at, f"push-{id}", fields | {"actor": actor}, replaces=f"push {branch}")

    def ended(self, name: str, at: float, fields: Fields) -> None:
        """Of CI."""
        self._add(at, name, fields)

    def watch(self, sha: str, branch: str, source: int | None, owner: str = "") -> None:
        if not self.first:
            self.cursor.watches.setdefault(sha, Watch(branch, source, owner, self.now + WATCH_SECONDS))

    def _add(self, at: float, name: str, fields: Fields, replaces: str = "") -> None:
        self._found[replaces or name] = Found(at, name, fields)

    # The events

    async def _events(self) -> list[Event]:
        us, repo = (await self.forge.identity()).user, self.forge.repo
        found = [one for one in self._found.values() if not _is_our_comment(one.fields, us)]
        for one in found:
            await self._complete(one)
        # A merge or an approval is refused if a push came after the request, so a tie counts as after.
        found.sort(key=lambda one: (one.at, one.fields["kind"] == "pushed"))
        events = [
            Event(
                repo=repo,
                delivery=self._delivery(one),
                received_at=self.now + n * TICK,
                **one.fields,
            )
            for n, one in enumerate(found)
        ]
        # What a change has become is routed before what was asked of it.
        return sorted(events, key=lambda event: event.kind not in ("opened", "pushed", "closed"))

    def _delivery(self, one: Found) -> str:
        return f"poll-{self.forge.repo.id}-{one.name}"

    async def _complete(self, one: Found) -> None:
        fields = one.fields
        if number := fields.get("issue"):
            asks = fields["kind"] != "comment" or fields["text"]
            fields["saw"] = await self._saw(number, fields["actor"] if asks else None, one.at)
        elif fields["kind"] != "ci" and (
            change := self.cursor.topics.get(topic_key(fields.get("number", 0), issue=False))
        ):
            fields |= {"branch": change.branch, "sha": change.head, "source": change.source}
            fields["source_owner"] = change.owner
            if fields["kind"] == "pushed" and (push := self.cursor.pushes.get(change.head)):
                fields["actor"], one.at = push.actor, push.at

    async def _saw(self, number: int, actor: User | None, at: float) -> str:
        """The wording now, unless somebody else has changed it since the actor asked for something.

        That it is the same as at the last poll proves nothing: it may have been changed and put back.
        """
        now = self.cursor.topics.get(topic_key(number, issue=True))
        if now and actor is None:
            return now.wording
        self.lists.requests += 1 + (now is None)
        issue = None if now else await self.forge.issue(number)
        text = now.wording if now else issue and wording(issue.title, issue.description)
        if not text or actor is None:
            return UNSEEN
        edited = any(when >= at and editor != actor.id for when, editor in await self.edits(number))
        return UNSEEN if edited else text

    def _tidy(self) -> None:
        cursor = self.cursor
        newest_first = sorted(cursor.topics.values(), key=lambda topic: -topic.updated)
        cursor.topics = {
            topic.key: topic
            for rank, topic in enumerate(newest_first)
            if rank < KEPT_TOPICS or (topic.open and not topic.issue) or topic.key in cursor.stirred
        }
        cursor.pushes = dict(list(cursor.pushes.items())[-KEPT_PUSHES:])
        self.lists.tidy(self.open_paths)

    def watches(self) -> dict[str, Watch]:
        """The newest commit of each of the branches that moved last."""
        live = {
            (w.source, w.branch): (sha, w) for sha, w in self.cursor.watches.items() if w.until > self.now
        }
        self.cursor.watches = dict(sorted(live.values(), key=lambda pair: pair[1].until)[-MAX_WATCHES:])
        return self.cursor.watches


def _about(number: int, issue: bool) -> Fields:
    return {"issue" if issue else "number": number}


def _is_our_comment(fields: Fields, us: User) -> bool:
    return fields["kind"] == "comment" and fields["actor"].id == us.id and (us.bot or fields["ours"])


def _issue_news(old: Topic | None, now: Topic, new: bool) -> EventKind | None:
    """A comment moves an issue up its list too, and ours must not come back as news."""
    if old is None:
        return "issue-opened" if new else "issue"
    same = (old.open, old.wording) == (now.open, now.wording) and set(old.labels) <= set(now.labels)
    return None if same else "issue"


def _change_news(old: Topic | None, now: Topic, new: bool) -> EventKind | None:
    if not now.open:
        return "closed" if new or (old and old.open) else None
    if old is None or not old.open:
        return "opened"
    if old.head != now.head:
        return "pushed"
    if old.draft and not now.draft:
        return "opened"
    same = (old.draft, old.target) == (now.draft, now.target) and set(old.labels) <= set(now.labels)
    return None if same else "updated"

"""Polling GitLab. Comments come from the project's events: one moves its issue at most once a minute."""

import re
from datetime import datetime

from pipeline_worker.events import wording
from pipeline_worker.forge.api import Payload
from pipeline_worker.forge.gitlab.payloads import Account, user_of
from pipeline_worker.forge.gitlab.repository import topic_path
from pipeline_worker.forge.markers import key_in
from pipeline_worker.forge.polling.cursor import Topic, topic_key
from pipeline_worker.forge.polling.lists import Item, Listing
from pipeline_worker.forge.polling.poll import Poll
from pipeline_worker.forge.webhooks.gitlab import PIPELINE_ENDS, UNFINISHED, ci_fields
from pipeline_worker.model import CommentRef

TEXT_EDIT = re.compile(r"changed (the description|title)")
REVIEW_REQUEST = re.compile(r"requested review from (.*?)(?: and removed |$)")
LOGIN = re.compile(r"@([\w.-]*\w)")


class Created(Item, kw_only=True):
    created_at: datetime
    id: int | None = None

    @property
    def at(self) -> float:
        return self.created_at.timestamp()

    @property
    def identity(self) -> str:
        return f"{type(self).__name__.lower()}-{self.id}"


class ListedTopic(Item):
    iid: int
    state: str
    title: str
    created_at: datetime
    updated_at: datetime
    description: str | None = None
    author: Account | None = None
    labels: tuple[str, ...] = ()
    confidential: bool = False
    draft: bool = False
    sha: str | None = None
    source_branch: str = ""
    source_project_id: int | None = None
    target_branch: str = ""

    @property
    def at(self) -> float:
        return self.updated_at.timestamp()

    def topic(self) -> Topic:
        return Topic(
            number=self.iid,
            issue=not self.source_branch,
            open=self.state not in ("closed", "merged"),
            author=user_of(self.author),
            created=self.created_at.timestamp(),
            updated=self.at,
            wording=wording(self.title, self.description or ""),
            labels=self.labels,
            ours=bool(key_in(self.description or "")),
            draft=self.draft,
            head=self.sha or "",
            branch=self.source_branch,
            source=self.source_project_id,
            target=self.target_branch,
        )


class Note(Created, kw_only=True):
    body: str = ""
    type: str | None = None
    author: Account | None = None
    system: bool = False
    noteable_type: str = ""
    noteable_iid: int | None = None


class PushData(Payload):
    ref_type: str = ""
    ref: str | None = None
    commit_to: str | None = None


class ProjectEvent(Created, kw_only=True):
    author: Account | None = None
    note: Note | None = None
    push_data: PushData | None = None


class Label(Payload):
    name: str


class LabelEvent(Created, kw_only=True):
    action: str
    user: Account | None = None
    label: Label | None = None


class Pipeline(Item):
    id: int
    sha: str
    ref: str
    status: str
    updated_at: datetime

    @property
    def at(self) -> float:
        return self.updated_at.timestamp()


BY_UPDATE = {"order_by": "updated_at", "sort": "desc"}
ISSUES = Listing(ListedTopic, "issues", BY_UPDATE)
CHANGES = Listing(ListedTopic, "merge_requests", BY_UPDATE)
EVENTS = Listing(ProjectEvent, "events", needed=True)
PIPELINES = Listing(Pipeline, "pipelines", BY_UPDATE)


class GitLabPoll(Poll):
    async def read(self) -> None:
        for listing in (ISSUES, CHANGES):
            for found in await self.lists.news(listing):
                if not found.confidential:
                    self.listed(found.topic(), self.lists.floor(listing))
        if self.first and CHANGES.path in self.cursor.marks:
            for found in await self.api.pages(ListedTopic, CHANGES.path, {"state": "opened"}):
                self.cursor.topics.setdefault(found.topic().key, found.topic())
        for topic in self.stirred():
            await self._read_requests(topic)
        for event in await self.lists.news(EVENTS):
            self._note(event)
        for run in await self.lists.news(PIPELINES):
            if run.status in PIPELINE_ENDS:
                fields = ci_fields(run.sha, run.ref, self.forge.repo.id)
                fields |= {"failed": run.status == "failed", "reason": UNFINISHED.get(run.status, "")}
                if change := self.cursor.topics.get(topic_key(fields.get("number", 0), issue=False)):
                    fields |= {"branch": change.branch, "source": change.source}
                self.ended(f"pipeline-{run.id}-{run.identity}", run.at, fields)
        self.cursor.watches.clear()  # other services' results are part of a pipeline

    async def _read_requests(self, topic: Topic) -> None:
        """Who added which label, and who asked whom for a review."""
        parent, path = ISSUES if topic.issue else CHANGES, topic_path(topic.number, topic.issue)
        where = (topic.number, topic.issue)
        labels, notes = Listing(LabelEvent, f"{path}/resource_label_events"), _system_notes(path)
        self.open_paths |= {labels.path, notes.path}
        for event in await self.lists.news_under(parent, labels):
            if event.action == "add" and event.label:
                self.asked(event.identity, event.at, user_of(event.user), *where, labels=(event.label.name,))
        for note in [] if topic.issue else await self.lists.news_under(parent, notes):
            if note.system and (request := REVIEW_REQUEST.match(note.body)):
                names = tuple(LOGIN.findall(request[1]))
                self.asked(note.identity, note.at, user_of(note.author), *where, reviewers=names)

    def _note(self, event: ProjectEvent) -> None:
        note, push = event.note, event.push_data
        if push and push.ref_type == "branch" and push.ref and push.commit_to:
            self.pushed(
                event.id or 0, event.at, user_of(event.author), f"refs/heads/{push.ref}", push.commit_to
            )
        elif note and note.id and note.noteable_iid and not note.system:
            if note.noteable_type == "Issue":
                ref = CommentRef(note.noteable_iid, note.id, "issue")
            elif note.noteable_type == "MergeRequest":
                ref = CommentRef(note.noteable_iid, note.id, "line" if note.type == "DiffNote" else "change")
            else:
                return
            self.commented(ref, note.at, user_of(note.author), note.body)

    async def edits(self, issue: int) -> list[tuple[float, int]]:
        listing = _system_notes(topic_path(issue, issue=True))
        notes = await self.api.pages(Note, listing.path, listing.query)
        return [(n.at, user_of(n.author).id) for n in notes if n.system and TEXT_EDIT.search(n.body)]


def _system_notes(topic: str) -> Listing[Note]:
    return Listing(Note, f"{topic}/notes", {"activity_filter": "only_activity"})

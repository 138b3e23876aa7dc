"""Polling GitHub. A list that has not changed answers 304, which the hourly limit does not count."""

from datetime import datetime

from pipeline_worker.events import wording
from pipeline_worker.forge.api import Payload, segment
from pipeline_worker.forge.github import queries
from pipeline_worker.forge.github.ci import Check, Status
from pipeline_worker.forge.github.client import RepoApi
from pipeline_worker.forge.github.payloads import Account, Label, user_of
from pipeline_worker.forge.markers import key_in
from pipeline_worker.forge.polling.cursor import OVERLAP_SECONDS, Topic, Watch
from pipeline_worker.forge.polling.lists import Item, Listing
from pipeline_worker.forge.polling.poll import Poll
from pipeline_worker.forge.webhooks.github import UNFINISHED, ci_fields
from pipeline_worker.model import CommentRef

FULL_READ_SECONDS = 600


class Updated(Item, kw_only=True):
    updated_at: datetime

    @property
    def at(self) -> float:
        return self.updated_at.timestamp()


class Created(Item, kw_only=True):
    id: int
    created_at: datetime

    @property
    def at(self) -> float:
        return self.created_at.timestamp()

    @property
    def identity(self) -> str:
        return str(self.id)


class Source(Payload):
    id: int
    owner: Account | None = None

    @property
    def login(self) -> str:
        return self.owner.login if self.owner else ""


class Tip(Payload):
    ref: str
    sha: str
    repo: Source | None = None


class ListedTopic(Updated, kw_only=True):
    """An issue, or a pull request in either list."""

    number: int
    state: str
    title: str
    created_at: datetime
    body: str | None = None
    user: Account | None = None
    labels: tuple[Label, ...] = ()
    comments: int = 0
    pull_request: Payload | None = None
    draft: bool = False
    head: Tip | None = None
    base: Tip | None = None

    def topic(self) -> Topic:
        head, base = self.head or Tip("", ""), self.base or Tip("", "")
        return Topic(
            number=self.number,
            issue=self.head is None,
            open=self.state == "open",
            author=user_of(self.user),
            created=self.created_at.timestamp(),
            updated=self.at,
            wording=wording(self.title, self.body or ""),
            labels=tuple(label.name for label in self.labels),
            ours=bool(key_in(self.body or "")),
            draft=self.draft,
            head=head.sha,
            branch=head.ref,
            source=head.repo.id if head.repo else None,
            owner=head.repo.login if head.repo else "",
            target=base.ref,
        )


class Subject(Payload):
    number: int
    pull_request: Payload | None = None


class Named(Payload):
    name: str | None = None
    slug: str = ""


class IssueEvent(Created, kw_only=True):
    event: str
    actor: Account | None = None
    issue: Subject | None = None
    label: Named | None = None
    review_requester: Account | None = None
    requested_reviewer: Account | None = None
    requested_team: Named | None = None


class Said(Created, kw_only=True):
    html_url: str
    body: str | None = None
    user: Account | None = None

    def ref(self) -> CommentRef:
        """The page's address ends in `issues/7#issuecomment-1`, `pull/7#discussion_r1` or the like."""
        page, _, anchor = self.html_url.partition("#")
        kind, number = page.split("/")[-2:]
        if kind == "issues":
            return CommentRef(int(number), self.id, "issue")
        return CommentRef(int(number), self.id, "change" if anchor.startswith("issuecomment") else "line")


class Review(Item):
    id: int
    state: str
    body: str | None = None
    user: Account | None = None
    submitted_at: datetime | None = None

    @property
    def at(self) -> float:
        return self.submitted_at.timestamp() if self.submitted_at else 0

    @property
    def identity(self) -> str:
        return f"review-{self.id}"


class Activity(Item):
    id: int
    ref: str
    after: str
    timestamp: datetime
    actor: Account | None = None

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()


class Run(Updated, kw_only=True):
    id: int
    head_sha: str
    run_attempt: int = 1
    conclusion: str | None = None
    head_branch: str | None = None
    head_repository: Source | None = None

    @property
    def identity(self) -> str:
        return f"run-{self.id}-{self.run_attempt}-{self.conclusion}"


BY_UPDATE = {"state": "all", "sort": "updated", "direction": "desc"}
BY_CREATION = {"sort": "created", "direction": "desc"}
ISSUES = Listing(ListedTopic, "issues", BY_UPDATE, needed=True)
PULLS = Listing(ListedTopic, "pulls", BY_UPDATE, needed=True)
EVENTS = Listing(IssueEvent, "issues/events")
COMMENTS = Listing(Said, "issues/comments", BY_CREATION)
LINE_COMMENTS = Listing(Said, "pulls/comments", BY_CREATION)
PUSHES = Listing(Activity, "activity")
RUNS = Listing(Run, "actions/runs", {"status": "completed", "exclude_pull_requests": "true"}, "workflow_runs")


class GitHubPoll(Poll):
    api: RepoApi
    _events_read: list[IssueEvent]

    async def read(self) -> None:
        cursor, self._events_read = self.cursor, []
        # Whatever is said or done on an issue or a pull request moves it up this one list.
        for found in await self.lists.news(ISSUES):
            cursor.busy_until = self.now + OVERLAP_SECONDS
            if found.pull_request is None:
                self.listed(found.topic(), self.lists.floor(ISSUES))
        if self.first or self.now < cursor.busy_until or self.now > cursor.read_in_full + FULL_READ_SECONDS:
            cursor.read_in_full = self.now
            await self._read_pulls()
            await self._read_talk()
        await self._read_pushes()
        await self._read_ci()

    async def _read_pulls(self) -> None:
        if self.first:
            for found in await self.api.pages(ListedTopic, "pulls", {"state": "open"}):
                self.cursor.topics[found.topic().key] = found.topic()
        for found in await self.lists.news(PULLS):
            self.listed(found.topic(), self.lists.floor(PULLS))

    async def _read_talk(self) -> None:
        self._events_read = await self.lists.news(EVENTS)
        for event in self._events_read:
            self._note(event)
        for listing in (COMMENTS, LINE_COMMENTS):
            for said in await self.lists.news(listing):
                self.commented(said.ref(), said.at, user_of(said.user), said.body)
        for topic in self.stirred():
            if not topic.issue:
                await self._read_reviews(topic)

    def _note(self, event: IssueEvent) -> None:
        if event.issue is None:
            return
        where = (event.issue.number, event.issue.pull_request is None)
        if event.event == "labeled" and event.label and event.label.name:
            self.asked(
                f"event-{event.id}", event.at, user_of(event.actor), *where, labels=(event.label.name,)
            )
        elif event.event == "review_requested":
            team, owner = event.requested_team, self.forge.repo.path.partition("/")[0]
            name = f"{owner}/{team.slug}" if team else user_of(event.requested_reviewer).login
            actor = user_of(event.review_requester or event.actor)
            self.asked(f"event-{event.id}", event.at, actor, *where, reviewers=(name,))

    async def _read_reviews(self, change: Topic) -> None:
        number = change.number
        listing, us = Listing(Review, f"pulls/{number}/reviews"), (await self.forge.identity()).user
        self.open_paths.add(listing.path)
        for review in await self.lists.news_under(PULLS, listing):
            author = user_of(review.user)
            # An empty review only wraps line comments, or may be an approval of our own.
            if review.state != "PENDING" and (review.body or (review.state != "COMMENTED" and author != us)):
                self.commented(CommentRef(number, review.id, "review"), review.at, author, review.body)
            if not author.bot and change.created < self.lists.floor(LINE_COMMENTS):
                await self._read_drafted(f"{listing.path}/{review.id}/comments", review)

    async def _read_drafted(self, path: str, review: Review) -> None:
        """A review's line comments keep the time of their drafting, so they can turn up far down the list."""
        self.lists.requests += 1
        for said in await self.api.pages(Said, path):
            if said.at < self.lists.floor(LINE_COMMENTS):
                self.commented(said.ref(), review.at, user_of(said.user), said.body)

    async def _read_pushes(self) -> None:
        for push in await self.lists.news(PUSHES):
            self.pushed(push.id, push.at, user_of(push.actor), push.ref, push.after)
            self.cursor.busy_until = self.now + OVERLAP_SECONDS
            if push.ref == f"refs/heads/{(default := await self.forge.default_branch())}":
                self.watch(push.after, default, self.forge.repo.id)

    async def _read_ci(self) -> None:
        for run in await self.lists.news(RUNS):
            source = run.head_repository
            fields = {"source": source.id, "source_owner": source.login} if source else {}
            fields |= ci_fields(run.head_sha, run.head_branch or "", run.conclusion)
            self.ended(run.identity, run.at, fields | {"reason": UNFINISHED.get(run.conclusion, "")})
        for sha, watch in self.watches().items():
            await self._read_outside_ci(sha, watch)

    async def _read_outside_ci(self, sha: str, watch: Watch) -> None:
        """GitHub lists other services' results only by commit."""
        checks = Listing(Check, f"commits/{segment(sha)}/check-runs", key="check_runs")
        statuses = Listing(Status, f"commits/{segment(sha)}/status", key="statuses")
        self.open_paths |= {checks.path, statuses.path}
        ends = {
            f"check-{check.id}-{check.conclusion}": check.conclusion
            for check in await self.lists.if_changed(checks)
            if check.status == "completed" and not (check.app and check.app.slug == "github-actions")
        }
        for status in await self.lists.if_changed(statuses):
            if status.state != "pending":
                ends[f"status-{status.id}-{status.state}"] = status.state
        for name, outcome in ends.items():
            if name not in watch.seen:
                watch.seen.append(name)
                place = {"source": watch.source, "source_owner": watch.owner}
                self.ended(name, self.now, ci_fields(sha, watch.branch, outcome) | place)

    async def edits(self, issue: int) -> list[tuple[float, int]]:
        found = [
            (event.at, user_of(event.actor).id)
            for event in self._events_read
            if event.event == "renamed" and event.issue and event.issue.number == issue
        ]
        body = await self.api.query(queries.LAST_EDIT, "issue", number=issue)
        if body["lastEditedAt"]:
            editor = (body["editor"] or {}).get("databaseId", 0)
            found.append((datetime.fromisoformat(body["lastEditedAt"]).timestamp(), editor))
        return found

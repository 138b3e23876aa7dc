"""One event about one change, issue or branch, with what the forge says now. Triggers decide from it."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar, get_args

from pipeline_worker.engine.run import Output, new_run_id
from pipeline_worker.events import Event, wording
from pipeline_worker.model import Change, Issue, Repo, Value
from pipeline_worker.standing import Status, Title
from pipeline_worker.store.lane import Signal, SignalKind, Subject
from workers.repository import Repository
from workers.trust import is_our_own
from workers.values import Invited, Request, Seen, Stopped

V = TypeVar("V", bound=Value)
Topic = Literal["config", "refusal"]


def subject_for(repo: Repo, change: Change) -> Subject:
    return Subject(repo, change.branch, change.source or 0, change.number)


@dataclass
class Situation:
    event: Event
    repository: Repository
    change: Change | None
    """None for an event on an issue or on the default branch."""
    subject: Subject
    retry: bool
    """Whether an earlier try at routing this event may have written something."""
    read_at: float | None = None
    """When the forge was read, if that was for an earlier event whose outcome is already on record."""
    issue: Issue | None = None
    signals: list[Signal] = field(default_factory=list)

    def signal(
        self,
        kind: SignalKind,
        *inputs: Value,
        request: Request | None = None,
        workflow: str = "",
        renews: bool = False,
    ) -> None:
        # The earliest that it can have been read: the present time would pass off a slow reading as new.
        read_at = self.read_at or self.event.received_at
        seen = self.change and Seen(self.change, self.repository.file, read_at)
        about = self.change or self.issue
        named = about and kind == "start" and workflow not in get_args(Topic)
        title = about and named and Title(about.title, request.user.login if request else "")
        outputs = tuple(Output.of(value) for value in (seen, title, request, *inputs) if value)
        command, run = request.id if request else "", new_run_id() if kind == "start" else ""
        self.signals.append(
            Signal(kind, self.subject, self.event.received_at, command, workflow, outputs, renews, run)
        )

    async def start(self, workflow: str, reason: str, *inputs: Value, request: Request | None = None) -> None:
        """`reason` completes "Started … because"; name the setting that decided it, if one did."""
        self.signal("start", *inputs, request=request, workflow=workflow)
        await self.record(f"Started `{workflow}` because {reason}.")

    def notice(self, topic: Topic, text: str) -> None:
        """Keep one comment on the topic. The lane posts it, as events routed at once would each post one."""
        self.signal("start", Status(text), workflow=topic)

    async def ignore(self, what: str, reason: str) -> None:
        await self.record(f"Ignored {what}: {reason}.")

    async def record(self, text: str) -> None:
        if self.read_at is None:
            run = self.signals[-1].run if self.signals else ""
            await self.repository.services.journal.add("decision", self.subject, text, run)

    async def note(self, kind: type[V]) -> V | None:
        return (await self.repository.services.lanes.peek(self.subject)).note(kind, self.subject)

    @property
    def issue_was_edited(self) -> bool:
        """Since the actor read it. A request from a page or a terminal means the text as it is."""
        issue = self.issue
        return issue is not None and self.event.saw not in ("", wording(issue.title, issue.description))

    async def why_not_unasked(self) -> str:
        """Why nothing should start here unless a writer asks; empty if it may."""
        change = self.change
        if change is None:
            return ""
        if change.fork:
            return "it comes from a fork, so I wait for a maintainer's command"
        ours = await is_our_own(self.repository.forge, change)
        if change.draft and not ours and await self.note(Invited) != Invited(change.head):
            return "it is a draft, so I wait for a maintainer's command"
        stopped = await self.note(Stopped)
        return "a maintainer said `stop` on this commit" if stopped and stopped.head == change.head else ""

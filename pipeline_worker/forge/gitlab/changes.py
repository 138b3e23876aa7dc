"""Merge requests: finding, opening and merging them."""

import asyncio
import re
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import replace

from pipeline_worker.errors import NotFound, Refused, RetryLater
from pipeline_worker.forge.api import Payload, Query, overtaken, segment
from pipeline_worker.forge.gitlab.payloads import Account, Commit, MergeRequest, Note
from pipeline_worker.forge.gitlab.repository import GitLabRepository
from pipeline_worker.forge.protocol import MergeMethod
from pipeline_worker.forge.webhooks.gitlab import DRAFT_TITLE
from pipeline_worker.model import Change

PUSH_NOTE = re.compile(r"added \d+ (new )?commit", re.IGNORECASE)
PRIVATE_EMAIL = re.compile(r"(\d+)-[^@]+@users\.noreply\.")
PUSH_EVENT_PAGES = 3
ON_TRAIN = ("idle", "stale", "fresh", "merging")


class PushData(Payload):
    ref: str | None = None


class PushEvent(Payload):
    author_id: int
    push_data: PushData | None = None


class TrainCar(Payload):
    status: str


def _titled(title: str, draft: bool) -> str:
    """The title is what makes a draft."""
    while prefix := DRAFT_TITLE.match(title):
        title = title[prefix.end() :].lstrip()
    return f"Draft: {title}" if draft else title


class GitLabChanges(GitLabRepository):
    async def change(self, number: int) -> Change:
        return await self._with_head(await self._merge_request(number))

    async def _merge_request(self, number: int) -> MergeRequest:
        found = await self._api.get(MergeRequest, f"merge_requests/{number}")
        if refs := found.diff_refs:
            # A review of this head will need them, and they never change for it.
            self._shared.diff_refs.put((self.repo.id, number, refs.head_sha, found.target_branch), refs)
        return found

    async def _with_head(self, found: MergeRequest) -> Change:
        """A new merge request has no head until GitLab has prepared its diff."""
        change = found.change()
        if change.head or change.state != "open":
            return change
        if not change.fork and (branch := await self.branch(change.branch)):
            return replace(change, head=branch.head)
        raise RetryLater(f"GitLab has no commits for !{change.number} yet.")

    async def changes_from(self, branch: str, source: int | None = None, owner: str = "") -> list[Change]:
        found = await self._open_requests({"source_branch": branch})
        wanted = [
            r for r in found if (r.source_branch, r.source_project_id) == (branch, source or self.repo.id)
        ]
        return await asyncio.gather(*map(self._with_head, wanted))

    async def changes_at(self, sha: str) -> list[Change]:
        def current(found: list[MergeRequest]) -> list[Change]:
            wanted = (sha, "opened", self.repo.id)
            return [r.change() for r in found if (r.sha, r.state, r.target_project_id) == wanted]

        with suppress(NotFound):
            path = f"repository/commits/{segment(sha)}/merge_requests"
            if changes := current(await self._api.pages(MergeRequest, path)):
                return changes
        # A fork's commit may be unknown here; a merge request whose CI has just run was pushed to lately.
        return current(await self._open_requests({"order_by": "updated_at"}, newest=1))

    async def _open_requests(self, query: Query, newest: int = 0) -> list[MergeRequest]:
        return await self._api.pages(
            MergeRequest, "merge_requests", {"state": "opened", **query}, newest=newest
        )

    async def open_change(
        self, branch: str, target: str, title: str, description: str, *, draft: bool = False
    ) -> Change:
        title = _titled(title, draft=True) if draft else title
        body = {"source_branch": branch, "target_branch": target, "title": title, "description": description}
        return await self._with_head(await self._api.write(MergeRequest, "POST", "merge_requests", body))

    async def edit_change(
        self, change: Change, *, title: str | None = None, description: str | None = None
    ) -> Change:
        body = {} if description is None else {"description": description}
        if title is not None:
            body["title"] = _titled(title, (await self._merge_request(change.number)).draft)
        path = f"merge_requests/{change.number}"
        return await self._with_head(await self._api.write(MergeRequest, "PUT", path, body))

    async def set_draft(self, change: Change, draft: bool) -> None:
        now = await self._merge_request(change.number)
        if now.draft != draft:
            await self._api.send(
                "PUT", f"merge_requests/{change.number}", {"title": _titled(now.title, draft)}
            )

    async def pushers(self, change: Change) -> set[int]:
        notes, commits, early = await asyncio.gather(
            self._api.pages(Note, f"merge_requests/{change.number}/notes"),
            self._api.pages(Commit, f"merge_requests/{change.number}/commits"),
            self._branch_pushers(change),
        )
        pushed = {
            note.author.id for note in notes if note.author and note.system and PUSH_NOTE.match(note.body)
        }
        # A commit has a name and an email but no account, and most emails are private. So the names are
        # also held against everyone who took part; naming one too many costs only an approval.
        names = {name.casefold() for c in commits for name in (c.author_name, c.committer_name) if name}
        people = [note.author for note in notes if note.author]
        named = {
            person.id for person in people if {person.name.casefold(), person.username.casefold()} & names
        }
        emails = {
            email.lower() for c in commits for email in (c.author_email, c.committer_email) if "@" in email
        }
        return pushed.union(early, named, *await asyncio.gather(*map(self._owners, emails)))

    async def _branch_pushers(self, change: Change) -> set[int]:
        """Pushes from before the merge request was opened left no note on it."""
        if change.fork:
            return set()
        events = await self._api.pages(PushEvent, "events", {"action": "pushed"}, newest=PUSH_EVENT_PAGES)
        return {
            event.author_id for event in events if event.push_data and event.push_data.ref == change.branch
        }

    async def _owners(self, email: str) -> set[int]:
        if private := PRIVATE_EMAIL.match(email):
            return {int(private[1])}
        return {account.id for account in await self._api.get(list[Account], "/users", {"search": email})}

    async def is_queued(self, change: Change) -> bool:
        if not (await self._api.facts()).merge_trains_enabled:
            return False
        car = await self._api.find(TrainCar, f"merge_trains/merge_requests/{change.number}")
        return car is not None and car.status in ON_TRAIN

    async def merge(self, change: Change, method: MergeMethod) -> Literal["merged", "scheduled", "queued"]:
        """Whether a merge leaves a merge commit is the project's setting; we can only ask to squash."""
        body: dict[str, Any] = {"sha": change.head, "auto_merge": True}
        if method == "squash":
            body["squash"] = True
        try:
            # Servers before 17.11 know only the older names, and would otherwise merge without waiting.
            if (await self._api.facts()).merge_trains_enabled:
                path = f"merge_trains/merge_requests/{change.number}"
                answer = await self._api.send("POST", path, body | {"when_pipeline_succeeds": True})
                return "scheduled" if answer.status == 202 else "queued"
            path = f"merge_requests/{change.number}/merge"
            after = await self._api.write(
                MergeRequest, "PUT", path, body | {"merge_when_pipeline_succeeds": True}
            )
        except Refused as refusal:
            return await self._after_refusal(change, refusal)
        return "merged" if after.state == "merged" else "scheduled"

    async def _after_refusal(self, change: Change, refusal: Refused) -> Literal["merged", "queued"]:
        """GitLab gives the same few statuses for every cause, a repeat of our own request among them."""
        now, queued = await asyncio.gather(self._merge_request(change.number), self.is_queued(change))
        if now.sha != change.head:
            raise overtaken(change)
        if now.state == "merged":
            return "merged"
        if queued:
            return "queued"
        undecided = now.checking or now.state == "locked" or now.detailed_merge_status == "approvals_syncing"
        if undecided and now.state != "closed":
            raise RetryLater("GitLab is still working out whether this can be merged.")
        raise Refused(f"{refusal} The merge request's status is `{now.detailed_merge_status}`.")

    async def cancel_merge(self, change: Change) -> None:
        if (await self._merge_request(change.number)).merge_when_pipeline_succeeds:
            path = f"merge_requests/{change.number}/cancel_merge_when_pipeline_succeeds"
            await self._api.send("POST", path, tolerate=(406,))

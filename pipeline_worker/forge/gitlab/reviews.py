"""Reviews and approvals on GitLab.

Line comments go up as drafts and are published together, so that people get one notification. Drafts are
invisible until then, and those that a crash leaves behind are deleted by the next review.
"""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from pipeline_worker.errors import Refused, RetryLater, Superseded
from pipeline_worker.forge.api import Payload, Request, overtaken, settle
from pipeline_worker.forge.gitlab.conversation import GitLabConversation
from pipeline_worker.forge.gitlab.payloads import Account, DiffRefs
from pipeline_worker.forge.markers import MARKER
from pipeline_worker.model import Anchor, Change, LineComment


class Draft(Payload):
    id: int
    note: str


class Approver(Payload):
    user: Account


class Approvals(Payload):
    approved_by: list[Approver]


def _position(anchor: Anchor, refs: DiffRefs) -> dict[str, Any]:
    """A range is anchored on its last line; a suggestion's fence says how far up it reaches."""
    paths = {"old_path": anchor.old_path or anchor.path, "new_path": anchor.path}
    lines = {"new_line": anchor.line} | ({} if anchor.old_line is None else {"old_line": anchor.old_line})
    return {"position_type": "text", **msgspec.structs.asdict(refs), **paths, **lines}


def _words(body: str) -> str:
    """What survives GitLab's trimming of a note."""
    return "".join(body.split())


class GitLabReviews(GitLabConversation):
    async def post_review(self, change: Change, summary: str, comments: Sequence[LineComment]) -> None:
        if not comments:
            await self.post(change.number, summary)
            return
        refs = await self._diff_refs(change)
        await self._publish(change.number, refs, comments)
        # A draft that cannot be saved is dropped without a word. That is rare, so the summary does not wait.
        await settle([self._restore_dropped(change.number, refs, comments), self._summarise(change, summary)])

    async def _summarise(self, change: Change, summary: str) -> None:
        if summary:
            await self.post(change.number, summary)

    async def _diff_refs(self, change: Change) -> DiffRefs:
        key = (self.repo.id, change.number, change.head, change.target)
        if refs := self._shared.diff_refs.peek(key):
            return refs
        now = await self._merge_request(change.number)
        if refs := self._shared.diff_refs.peek(key):
            return refs
        if now.sha not in (None, change.head) or now.target_branch != change.target:
            raise Superseded(f"!{change.number} has changed since {change.head[:8]} was reviewed.")
        raise RetryLater(f"GitLab is still preparing the diff of !{change.number}.")

    async def _publish(self, number: int, refs: DiffRefs, comments: Sequence[LineComment]) -> None:
        path = f"merge_requests/{number}/draft_notes"
        bodies = [{"note": comment.body, "position": _position(comment.anchor, refs)} for comment in comments]
        listing = asyncio.ensure_future(self._api.pages(Draft, path))
        drafting = [asyncio.ensure_future(self._draft(path, body)) for body in bodies]
        await settle([listing, *drafting])
        ours = {draft for task in drafting if (draft := task.result())}
        others = [draft for draft in listing.result() if draft.id not in ours]
        leftovers = [draft for draft in others if MARKER.search(draft.note)]
        await settle(self._api.send("DELETE", f"{path}/{draft.id}", tolerate=(404,)) for draft in leftovers)
        if len(leftovers) == len(others):
            await self._api.send("POST", f"{path}/bulk_publish")
        else:
            # The token is a person's, who has a review of their own pending. That is not ours to publish.
            await settle(self._api.send("PUT", f"{path}/{draft}/publish") for draft in ours)

    async def _draft(self, path: str, body: dict[str, Any]) -> int | None:
        """None if GitLab rejects the position, which must not cost the other comments their place."""
        answer = await self._api.send("POST", path, body, tolerate=(400,))
        return self._api.shaped(Draft, answer.data).id if answer.ok else None

    async def _restore_dropped(self, number: int, refs: DiffRefs, comments: Sequence[LineComment]) -> None:
        landed = {_words(note.body) for found in await self._discussions(number) for note in found.notes}
        await settle(self._post_alone(number, refs, c) for c in comments if _words(c.body) not in landed)

    async def _post_alone(self, number: int, refs: DiffRefs, comment: LineComment) -> None:
        body = {"body": comment.body, "position": _position(comment.anchor, refs)}
        if not (
            await self._api.send("POST", f"merge_requests/{number}/discussions", body, tolerate=(400,))
        ).ok:
            # A file's name is anybody's text, so it must not break out of its code span.
            place = re.sub(r"[`\s]", " ", f"{comment.anchor.path}:{comment.anchor.line}")
            await self.post(number, f"On `{place}`:\n\n{comment.body}")

    async def approve(self, change: Change) -> None:
        request = Request("POST", f"merge_requests/{change.number}/approve", body={"sha": change.head})
        answer = await self._api.call(request, tolerate=(401, 409))
        if answer.status == 409:
            raise overtaken(change)
        # Every refusal is a 401, a repeat included. A bad token would fail the next request too.
        if answer.status == 401 and not await self.has_approved(change.number):
            raise Refused(
                f"GitLab does not let our account approve !{change.number}. See its approval rules."
            )

    async def has_approved(self, number: int) -> bool:
        path = f"merge_requests/{number}/approvals"
        us, approvals = await asyncio.gather(self.identity(), self._api.get(Approvals, path))
        return any(approver.user.id == us.user.id for approver in approvals.approved_by)

    async def withdraw_approval(self, number: int, reason: str) -> None:
        answer = await self._api.send("POST", f"merge_requests/{number}/unapprove", tolerate=(404,))
        if answer.ok and reason:
            # GitLab's own record of this has no room for a reason.
            await self.post(number, reason)

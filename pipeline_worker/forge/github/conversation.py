"""Comments and reviews on GitHub."""

import asyncio
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from pipeline_worker.errors import NotFound, Refused
from pipeline_worker.forge.api import overtaken, settle
from pipeline_worker.forge.github import queries
from pipeline_worker.forge.github.changes import GitHubChanges
from pipeline_worker.forge.github.payloads import Posted, Review, user_of
from pipeline_worker.forge.github.threads import ThreadReader
from pipeline_worker.model import Change, Comment, CommentRef, LineComment, Thread

CONNECTION_OF = {"line": "reviewThreads", "review": "reviews"}
VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


def _path(ref: CommentRef) -> str:
    if ref.place == "review":
        return f"pulls/{ref.number}/reviews/{ref.id}"
    return f"{'pulls' if ref.place == 'line' else 'issues'}/comments/{ref.id}"


def _top_level(posted: Posted, number: int, issue: bool) -> Comment:
    return posted.comment(CommentRef(number, posted.id, "issue" if issue else "change"))


def _line_comment(comment: LineComment) -> dict[str, Any]:
    anchor = comment.anchor
    span = {"start_line": anchor.start_line, "start_side": "RIGHT"} if anchor.start_line < anchor.line else {}
    return {"path": anchor.path, "body": comment.body, "line": anchor.line, "side": "RIGHT", **span}


class GitHubConversation(GitHubChanges):
    async def comment(self, ref: CommentRef) -> Comment | None:
        if ref.place in CONNECTION_OF:
            # REST cannot say whether these were edited: a review has no such time, and a push moves a line's.
            threads = await ThreadReader(self._api, ref.number).read(CONNECTION_OF[ref.place])
            return next((c for thread in threads for c in thread.comments if c.ref.id == ref.id), None)
        posted = await self._api.find(Posted, _path(ref))
        return posted.comment(ref) if posted and posted.issue_url.endswith(f"/{ref.number}") else None

    async def comments(self, number: int, *, issue: bool = False) -> list[Comment]:
        found = await self._api.pages(Posted, f"issues/{number}/comments")
        return [_top_level(posted, number, issue) for posted in found]

    async def threads(self, number: int) -> list[Thread]:
        return await ThreadReader(self._api, number).read(*queries.CONNECTIONS)

    async def post(self, number: int, body: str, *, issue: bool = False) -> Comment:
        posted = await self._api.write(Posted, "POST", f"issues/{number}/comments", {"body": body})
        return _top_level(posted, number, issue)

    async def reply(self, thread: Thread, body: str) -> Comment:
        first = thread.comments[0].ref
        if first.place != "line":
            return await self.post(first.number, body, issue=first.place == "issue")
        path = f"pulls/{first.number}/comments/{first.id}/replies"
        posted = await self._api.write(Posted, "POST", path, {"body": body})
        return posted.comment(CommentRef(first.number, posted.id, "line", thread.id))

    async def edit(self, ref: CommentRef, body: str) -> Comment:
        if ref.place != "review":
            posted = await self._api.write(Posted, "PATCH", _path(ref), {"body": body})
            return replace(posted.comment(ref), edited=True)
        await self._api.send("PUT", _path(ref), {"body": body})
        if edited := await self.comment(ref):
            return edited
        raise NotFound(f"The review on #{ref.number} is gone.")

    async def delete(self, ref: CommentRef) -> None:
        await self._api.send("DELETE", _path(ref), tolerate=(404,))

    async def react(self, ref: CommentRef) -> None:
        if ref.place != "review":
            await self._api.send("POST", f"{_path(ref)}/reactions", {"content": "eyes"}, tolerate=(404,))
        elif review := await self._api.find(Review, _path(ref)):
            await self._api.graphql(
                queries.ADD_REACTION, input={"subjectId": review.node_id, "content": "EYES"}
            )

    async def resolve(self, thread: Thread) -> None:
        if thread.resolvable:
            await self._api.graphql(queries.RESOLVE_THREAD, input={"threadId": thread.id})

    async def post_review(self, change: Change, summary: str, comments: Sequence[LineComment]) -> None:
        lines = [_line_comment(comment) for comment in comments]
        review = {"commit_id": change.head, "event": "COMMENT", "body": summary, "comments": lines}
        await self._api.send("POST", f"pulls/{change.number}/reviews", review)

    async def approve(self, change: Change) -> None:
        # GitHub would accept an approval of an older commit, and count it.
        if (await self.change(change.number)).head != change.head:
            raise overtaken(change)
        review = {"commit_id": change.head, "event": "APPROVE"}
        await self._api.send("POST", f"pulls/{change.number}/reviews", review)

    async def has_approved(self, number: int) -> bool:
        verdicts = await self._our_verdicts(number)
        return bool(verdicts) and verdicts[-1].state == "APPROVED"

    async def withdraw_approval(self, number: int, reason: str) -> None:
        try:
            await settle(
                self._api.send("PUT", f"pulls/{number}/reviews/{review.id}/dismissals", {"message": reason})
                for review in await self._our_verdicts(number)
                if review.state == "APPROVED"
            )
        except Refused:
            # Branch protection may have dismissed it first.
            if await self.has_approved(number):
                raise

    async def _our_verdicts(self, number: int) -> list[Review]:
        us, reviews = await asyncio.gather(
            self.identity(), self._api.pages(Review, f"pulls/{number}/reviews")
        )
        return [
            review for review in reviews if user_of(review.user).id == us.user.id and review.state in VERDICTS
        ]

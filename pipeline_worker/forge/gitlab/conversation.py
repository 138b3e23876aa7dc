"""Notes and discussions on GitLab."""

import asyncio

from pipeline_worker.errors import Refused
from pipeline_worker.forge.gitlab.changes import GitLabChanges
from pipeline_worker.forge.gitlab.edits import edited_among, remember_edit, remember_new
from pipeline_worker.forge.gitlab.payloads import Discussion, Note, Position, user_of
from pipeline_worker.forge.gitlab.repository import topic_path
from pipeline_worker.model import Comment, CommentRef, Thread


def _path(ref: CommentRef) -> str:
    return f"{topic_path(ref.number, ref.place == 'issue')}/notes/{ref.id}"


def _ref(note: Note, number: int, issue: bool, thread: str) -> CommentRef:
    return CommentRef(number, note.id, "issue" if issue else "line" if note.position else "change", thread)


class GitLabConversation(GitLabChanges):
    async def comment(self, ref: CommentRef) -> Comment | None:
        note = await self._api.find(Note, _path(ref))
        if note is None or note.system:
            return None
        return self._comment(note, ref, edited=bool(await edited_among(self._api, [note])))

    async def comments(self, number: int, *, issue: bool = False) -> list[Comment]:
        """Replies count too, as on GitHub they would be top-level comments."""
        discussions = [
            found for found in await self._discussions(number, issue) if not found.notes[0].position
        ]
        said = [comment for comments in await self._said(discussions, number, issue) for comment in comments]
        return sorted(said, key=lambda comment: (comment.created_at, comment.ref.id))

    async def threads(self, number: int) -> list[Thread]:
        discussions, request = await asyncio.gather(self._discussions(number), self._merge_request(number))
        threads = []
        for discussion, comments in zip(discussions, await self._said(discussions, number), strict=True):
            position = discussion.notes[0].position or Position()
            resolvable = [note for note in discussion.notes if note.resolvable]
            thread = Thread(
                id=discussion.id,
                comments=comments,
                path=position.new_path or position.old_path or "",
                line=position.new_line or position.old_line,
                resolvable=bool(resolvable),
                resolved=bool(resolvable) and all(note.resolved for note in resolvable),
                resolved_by=next((note.resolved_by.id for note in resolvable if note.resolved_by), None),
                # GitLab carries a position forward with each push, unless its line has changed.
                outdated=position.head_sha not in (None, request.sha),
            )
            threads.append(thread)
        return sorted(threads, key=lambda thread: thread.comments[0].created_at)

    async def _discussions(self, number: int, issue: bool = False) -> list[Discussion]:
        found = await self._api.pages(Discussion, f"{topic_path(number, issue)}/discussions")
        spoken = [Discussion(each.id, [note for note in each.notes if not note.system]) for each in found]
        return [discussion for discussion in spoken if discussion.notes]

    async def _said(
        self, discussions: list[Discussion], number: int, issue: bool = False
    ) -> list[tuple[Comment, ...]]:
        edited = await edited_among(self._api, [note for found in discussions for note in found.notes])
        return [
            tuple(
                self._comment(note, _ref(note, number, issue, found.id), note.id in edited)
                for note in found.notes
            )
            for found in discussions
        ]

    def _comment(self, note: Note, ref: CommentRef, edited: bool = False) -> Comment:
        page = self.url_of(ref.number, issue=ref.place == "issue")
        return Comment(
            ref=ref,
            author=user_of(note.author),
            body=note.body,
            url=f"{page}#note_{note.id}",
            created_at=note.created_at,
            updated_at=note.updated_at,
            edited=edited,
            internal=bool(note.internal or note.confidential),
        )

    async def post(self, number: int, body: str, *, issue: bool = False) -> Comment:
        note = await self._create(f"{topic_path(number, issue)}/notes", body)
        return self._comment(note, _ref(note, number, issue, ""))

    async def reply(self, thread: Thread, body: str) -> Comment:
        first = thread.comments[0].ref
        issue = first.place == "issue"
        note = await self._create(f"{topic_path(first.number, issue)}/discussions/{thread.id}/notes", body)
        return self._comment(note, _ref(note, first.number, issue, thread.id))

    async def _create(self, path: str, body: str) -> Note:
        answer = await self._api.send("POST", path, {"body": body})
        if answer.status == 202:
            raise Refused("GitLab took the whole comment for quick actions, and kept no note.")
        note = self._api.shaped(Note, answer.data)
        remember_new(self._api, note)
        return note

    async def edit(self, ref: CommentRef, body: str) -> Comment:
        note = await self._api.write(Note, "PUT", _path(ref), {"body": body})
        remember_edit(self._api, note)
        return self._comment(note, ref, edited=True)

    async def delete(self, ref: CommentRef) -> None:
        await self._api.send("DELETE", _path(ref), tolerate=(404,))

    async def react(self, ref: CommentRef) -> None:
        # A repeat is a 404 too.
        await self._api.send("POST", f"{_path(ref)}/award_emoji", {"name": "eyes"}, tolerate=(404,))

    async def resolve(self, thread: Thread) -> None:
        if thread.resolvable:
            path = f"merge_requests/{thread.comments[0].ref.number}/discussions/{thread.id}"
            await self._api.send("PUT", path, {"resolved": True})

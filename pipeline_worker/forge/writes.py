"""Writes that are safe to repeat: each looks for our own hidden marker, under our own account, first."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pipeline_worker.errors import NotFound
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Comment, CommentRef, LineComment, Thread
from pipeline_worker.text.outgoing import outgoing, plain

MARKER = re.compile(r"<!-- pipeline-worker:(\S+) -->\s*\Z")
LOGIN = re.compile(r"[\w.-]+(?:/[\w.-]+)*")
MAX_TITLE = 200


def key_of(comment: Comment) -> str:
    """The key in a comment's marker. Anyone can type one, so check the author too."""
    found = MARKER.search(comment.body[-300:])
    return found[1] if found else ""


def said_in(threads: Iterable[Thread]) -> list[Comment]:
    return [comment for thread in threads for comment in thread.comments]


@dataclass(frozen=True)
class Writes:
    forge: Forge
    secrets: Callable[[], Collection[str]]
    wary: bool = False
    """An earlier try may still land. Look again after posting, and remove our later duplicate."""

    async def ours(self, comments: Iterable[Comment], key: str) -> list[Comment]:
        us = (await self.forge.identity()).user
        return [comment for comment in comments if comment.author.id == us.id and key_of(comment) == key]

    async def ensure_comment(
        self,
        number: int,
        key: str,
        text: str,
        known: CommentRef | None = None,
        *,
        issue: bool = False,
        notify: Collection[str] = (),
    ) -> Comment:
        """One top-level comment for `key`, edited in place. `known` saves looking for it.

        `notify` holds logins from settings. They are the only mentions that stay live.
        """
        body = self._body(text, key, " ".join(f"@{name}" for name in notify if LOGIN.fullmatch(name)))
        if known:
            with suppress(NotFound):
                return await self.forge.edit(known, body)
        said = await self.forge.comments(number, issue=issue)
        return await self._ensure(said, key, body, partial(self.forge.post, number, issue=issue))

    async def ensure_reply(self, thread: Thread, threads: Iterable[Thread], key: str, text: str) -> Comment:
        """One answer for `key`, edited in place. `threads` is the whole conversation, freshly read."""
        return await self._ensure(
            said_in(threads), key, self._body(text, key), partial(self.forge.reply, thread)
        )

    async def ensure_answer(
        self, to: CommentRef, key: str, text: str, *, start_thread: bool = True
    ) -> Comment:
        """Answer a comment where it was made, or at the top level if it has been deleted.

        A reply makes a lone GitLab comment a thread, which can block merging. `start_thread` allows that.
        """
        if to.place == "issue":
            return await self.ensure_comment(to.number, key, text, issue=True)
        threads = await self.forge.threads(to.number)
        for thread in threads:
            if thread.holds(to) and (start_thread or thread.resolvable):
                return await self.ensure_reply(thread, threads, key, text)
        return await self._ensure(
            said_in(threads), key, self._body(text, key), partial(self.forge.post, to.number)
        )

    async def ensure_review(
        self,
        change: Change,
        threads: Iterable[Thread],
        key: str,
        summary: str,
        lines: Mapping[str, LineComment],
    ) -> None:
        """One batch with the summary for `key`, and those line comments, by key, that are not there yet."""
        said = said_in(threads)
        if await self.ours(said, key):
            return
        missing = [
            LineComment(line.anchor, self._body(line.body, line_key))
            for line_key, line in lines.items()
            if not await self.ours(said, line_key)
        ]
        await self.forge.post_review(change, self._body(summary, key), missing)
        await self._remove_duplicates(change.number, [key, *lines])

    async def ensure_change(self, branch: str, target: str, title: str, description: str) -> Change:
        if found := await self.forge.changes_from(branch):
            return found[0]
        title = plain(title, self.secrets())[:MAX_TITLE]
        return await self.forge.open_change(branch, target, title, self._body(description, "change"))

    async def withdraw_approval(self, number: int, reason: str) -> None:
        await self.forge.withdraw_approval(number, self._body(reason, "withdrawn"))

    async def _ensure(
        self, said: list[Comment], key: str, body: str, post: Callable[[str], Awaitable[Comment]]
    ) -> Comment:
        if found := await self.ours(said, key):
            return found[0] if found[0].body == body else await self.forge.edit(found[0].ref, body)
        posted = await post(body)
        await self._remove_duplicates(posted.ref.number, [key], issue=posted.ref.place == "issue")
        return posted

    async def _remove_duplicates(self, number: int, keys: Iterable[str], *, issue: bool = False) -> None:
        if self.wary:
            forge = self.forge
            said = await forge.comments(number, issue=True) if issue else said_in(await forge.threads(number))
            later = [comment for key in keys for comment in (await self.ours(said, key))[1:]]
            # A submitted review's body cannot be deleted.
            await asyncio.gather(*(forge.delete(c.ref) for c in later if c.ref.place != "review"))

    def _body(self, text: str, key: str, live: str = "") -> str:
        """`live` is our own last line, which the forge is meant to act on."""
        end = f"\n\n{live}" * bool(live) + f"\n\n<!-- pipeline-worker:{key} -->"
        return outgoing(text, limit=self.forge.dialect.max_body - len(end), secrets=self.secrets()) + end

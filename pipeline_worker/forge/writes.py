"""Writes that are safe to repeat: each looks for our own hidden marker, under our own account, first."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from pipeline_worker.errors import NotFound, Refused
from pipeline_worker.forge.markers import CHANGE_KEY, key_of, marker
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Comment, CommentRef, Issue, LineComment, Thread
from pipeline_worker.text.layout import close_fence, unix_lines
from pipeline_worker.text.outgoing import outgoing, plain

LOGIN = re.compile(r"[\w.-]+(?:/[\w.-]+)*")
MAX_TITLE = 200
LEAST_SECTION = 200


def said_in(threads: Iterable[Thread]) -> list[Comment]:
    return [comment for thread in threads for comment in thread.comments]


def _parting(description: str) -> str:
    """What must follow a description for more to start outside any code block."""
    text = unix_lines(description)
    return close_fence(text)[len(text) :] + "\n\n" if text else ""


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

    async def ensure_issue(
        self, key: str, title: str, description: str, labels: Collection[str] = ()
    ) -> Issue:
        """One issue for `key`, which is left as it is once it exists."""
        if found := await self._issues(key):
            if self.wary and labels and not found[-1].labels:  # cut short between opening and labelling
                await self.forge.relabel(found[-1].number, labels, issue=True)
            return found[-1]
        opened = await self.forge.open_issue(self._title(title), self._body(description, key), labels)
        *later, first = (await self._issues(key) if self.wary else []) or [opened]
        for duplicate in later:
            await self.forge.close_issue(duplicate.number, completed=False)
        return first

    async def _issues(self, key: str) -> list[Issue]:
        # Not only at the end: a person may have added to the text.
        return [issue for issue in await self.forge.own_issues() if marker(key) in issue.description]

    async def ensure_change(
        self,
        branch: str,
        target: str,
        title: str,
        description: str,
        *,
        draft: bool = False,
        labels: Collection[str] = (),
        closes: int | None = None,
    ) -> Change:
        """The open change from `branch`, opened if need be. Merging a new one closes the issue `closes`."""
        if found := await self.forge.changes_from(branch):
            change = found[0]
        else:
            body = self._description(description, closes)
            change = await self.forge.open_change(branch, target, self._title(title), body, draft=draft)
        if missing := [name for name in labels if name not in change.labels]:
            await self.forge.relabel(change.number, missing)
        return replace(change, labels=(*change.labels, *missing))

    async def edit_change(
        self,
        change: Change,
        *,
        title: str | None = None,
        description: str | None = None,
        closes: int | None = None,
    ) -> Change:
        """Replaces what is given. For a description that a person wrote, use `append_to_change`."""
        title = None if title is None else self._title(title)
        body = None if description is None else self._description(description, closes)
        if title in (None, change.title) and body in (None, change.description):
            return change
        return await self.forge.edit_change(change, title=title, description=body)

    async def append_to_change(self, change: Change, key: str, text: str) -> Change:
        """Add or rewrite our section `key` of the description. All other text stays as it is."""
        change = await self.forge.change(change.number) if change.number else change
        opening, closing = marker(f"begin:{key}"), marker(f"end:{key}")
        before, _, rest = change.description.rpartition(opening)
        _, found, after = rest.partition(closing)
        if not found or opening not in change.description:
            before, after = change.description + _parting(change.description), ""
        room = self.forge.dialect.max_body - len(f"{before}{opening}\n\n\n\n{closing}{after}")
        if room < LEAST_SECTION:
            raise Refused(f"The description of {change.url} is too long to add to. Shorten it.")
        section = outgoing(text, limit=room, secrets=self.secrets())
        body = f"{before}{opening}\n\n{section}\n\n{closing}{after}"
        return (
            change if body == change.description else await self.forge.edit_change(change, description=body)
        )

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

    def _title(self, text: str) -> str:
        return " ".join(plain(text, self.secrets()).split())[:MAX_TITLE]

    def _description(self, text: str, closes: int | None) -> str:
        return self._body(text, CHANGE_KEY, f"Closes #{closes}" if closes else "")

    def _body(self, text: str, key: str, live: str = "") -> str:
        """`live` is our own last line, which the forge is meant to act on."""
        end = f"\n\n{live}" * bool(live) + f"\n\n{marker(key)}"
        return outgoing(text, limit=self.forge.dialect.max_body - len(end), secrets=self.secrets()) + end

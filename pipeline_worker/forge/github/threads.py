"""Reading a pull request's conversation, which only GraphQL gives whole and in one request."""

import asyncio
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from msgspec import field

from pipeline_worker.forge.api import MAX_PAGES, Payload
from pipeline_worker.forge.github import queries
from pipeline_worker.forge.github.client import RepoApi
from pipeline_worker.forge.github.payloads import GHOST
from pipeline_worker.model import Comment, CommentRef, Thread, User

T = TypeVar("T")


class Node(Payload, rename="camel"):
    pass


class PageInfo(Node):
    has_next_page: bool
    end_cursor: str | None = None


class Page(Node, Generic[T]):
    page_info: PageInfo
    nodes: list[T | None]


class Actor(Node):
    login: str
    kind: str = field(name="__typename")
    database_id: int | None = None

    def user(self) -> User:
        bot = self.kind == "Bot"
        # REST and webhooks spell an App's login with the suffix; GraphQL leaves it off.
        login = self.login.removesuffix("[bot]") + "[bot]" if bot else self.login
        return User(self.database_id or 0, login, bot)


class Said(Node):
    full_database_id: int
    body: str
    url: str
    created_at: datetime
    updated_at: datetime
    published_at: datetime | None = None
    last_edited_at: datetime | None = None
    author: Actor | None = None
    state: str = ""

    def comment(self, number: int, place: Literal["change", "line", "review"], thread: str = "") -> Comment:
        # Rewording a review that is still pending changes nothing that anyone has seen.
        edited = self.last_edited_at is not None and self.last_edited_at >= (
            self.published_at or self.created_at
        )
        ref = CommentRef(number, self.full_database_id, place, thread)
        author = self.author.user() if self.author else GHOST
        return Comment(ref, author, self.body, self.url, self.created_at, self.updated_at, edited)


class LineThread(Node):
    id: str
    path: str
    is_resolved: bool
    is_outdated: bool
    comments: Page[Said]
    line: int | None = None
    original_line: int | None = None
    resolved_by: Actor | None = None


class ThreadReader:
    def __init__(self, api: RepoApi, number: int) -> None:
        self._api, self._number = api, number

    async def read(self, *connections: str) -> list[Thread]:
        nodes = await self._nodes(connections)
        shaped = self._api.shaped
        lines = shaped(list[LineThread], nodes.get("reviewThreads", []))
        threads = [thread for thread in await asyncio.gather(*map(self._line_thread, lines)) if thread]
        alone = [
            said.comment(self._number, "change") for said in shaped(list[Said], nodes.get("comments", []))
        ]
        alone += [
            said.comment(self._number, "review")
            for said in shaped(list[Said], nodes.get("reviews", []))
            if said.body and said.state != "PENDING"
        ]
        threads += [Thread(f"{c.ref.place}-{c.ref.id}", (c,), threaded=False) for c in alone]
        return sorted(threads, key=lambda thread: thread.comments[0].created_at)

    async def _nodes(self, connections: tuple[str, ...]) -> dict[str, list[Any]]:
        nodes: dict[str, list[Any]] = {name: [] for name in connections}
        cursors: dict[str, str | None] = dict.fromkeys(connections)
        for _ in range(MAX_PAGES):
            document = queries.conversation(list(cursors))
            data = await self._api.query(document, "pullRequest", number=self._number, **cursors)
            pages = self._api.shaped(dict[str, Page[Any]], data)
            for name in cursors:
                nodes[name] += filter(None, pages[name].nodes)
            cursors = {
                name: page.page_info.end_cursor
                for name, page in pages.items()
                if page.page_info.has_next_page
            }
            if not cursors:
                return nodes
        raise self._api.too_many(f"#{self._number}")

    async def _line_thread(self, thread: LineThread) -> Thread | None:
        published = [said for said in await self._replies(thread) if said.state != "PENDING"]
        if not published:
            return None
        return Thread(
            id=thread.id,
            comments=tuple(said.comment(self._number, "line", thread.id) for said in published),
            path=thread.path,
            line=thread.line or thread.original_line,
            resolvable=True,
            resolved=thread.is_resolved,
            outdated=thread.is_outdated,
            resolved_by=thread.resolved_by.database_id if thread.resolved_by else None,
        )

    async def _replies(self, thread: LineThread) -> list[Said]:
        page = thread.comments
        said: list[Said] = []
        for _ in range(MAX_PAGES):
            said += filter(None, page.nodes)
            if not page.page_info.has_next_page:
                return said
            data = await self._api.graphql(
                queries.THREAD_COMMENTS, id=thread.id, after=page.page_info.end_cursor
            )
            page = self._api.shaped(Page[Said], (data["node"] or {}).get("comments"))
        raise self._api.too_many(f"a thread of #{self._number}")

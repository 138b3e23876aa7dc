"""Reading a forge's lists for what is new in them, as cheaply as the forge allows."""

import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pipeline_worker.errors import Refused
from pipeline_worker.forge.api import NOT_MODIFIED, Api, Payload, Query, Request, following
from pipeline_worker.forge.polling.cursor import Cursor, Mark

PAGE_SIZE = 50
MAX_PAGES = 40


class Item(Payload):
    @property
    def at(self) -> float:
        raise NotImplementedError

    @property
    def identity(self) -> str:
        """The same until the item is news again."""
        return hashlib.sha256(repr(self).encode(errors="replace")).hexdigest()[:20]


T = TypeVar("T", bound=Item)
P = TypeVar("P", bound=Payload)


@dataclass(frozen=True)
class Listing(Generic[P]):
    """Its address never changes, so that its ETag holds from one poll to the next."""

    shape: type[P]
    path: str
    query: Query = field(default_factory=dict)
    key: str = ""
    needed: bool = False
    """Others may be switched off in a repository, or beyond a token's rights."""


class Lists:
    def __init__(self, api: Api, cursor: Cursor) -> None:
        self._api, self._cursor = api, cursor
        self.requests = 0
        self.warnings: list[str] = []
        self._floors: dict[str, float] = {name: mark.floor for name, mark in cursor.marks.items()}
        self._first = not cursor.marks

    def floor(self, listing: Listing[T]) -> float:
        """What is older had been read before this poll."""
        return self._floors.get(listing.path, 0)

    async def news(self, listing: Listing[T]) -> list[T]:
        """What is new in a list that has its newest first. Given oldest first."""
        name, marks = listing.path, self._cursor.marks
        known, items, answered = name in marks, list[T](), False
        async for page in self._pages(listing):
            answered = True
            items += page
            if name not in marks:
                marks[name] = Mark(max((item.at for item in page), default=0))
                self._floors[name] = marks[name].floor
            if page and page[-1].at < self._floors[name]:
                break
        if not answered:
            return []
        mark = marks[name]
        mark.newest = max([mark.newest, *(item.at for item in items)])
        new = self._unseen(name, items[::-1])
        # A list that has only now opened to us has a history too.
        return new if known or self._first else []

    async def news_under(self, parent: Listing[P], listing: Listing[T]) -> list[T]:
        """What is new in a list that belongs to one of `parent`'s items, and moves it when it grows."""
        return self._unseen(parent.path, await self.if_changed(listing))

    async def if_changed(self, listing: Listing[P]) -> list[P]:
        """The whole of a list in any order, or nothing if it is as it was."""
        pages = [page async for page in self._pages(listing)]
        if len(pages) > 1 or (pages and len(pages[0]) == PAGE_SIZE):
            self._cursor.tags.pop(listing.path, None)  # it speaks for the first page alone
        return [item for page in pages for item in page]

    def _unseen(self, name: str, items: list[T]) -> list[T]:
        seen, new = self._cursor.marks[name].seen, []
        for item in items:
            if item.at >= self._floors[name] and item.identity not in seen:
                seen[item.identity] = item.at
                new.append(item)
        return new

    def tidy(self, open_paths: set[str]) -> None:
        """Forget what the next poll will not need."""
        cursor = self._cursor
        for mark in cursor.marks.values():
            mark.seen = {identity: at for identity, at in mark.seen.items() if at >= mark.floor}
        cursor.tags = {path: tag for path, tag in cursor.tags.items() if path in {*open_paths, *cursor.marks}}

    async def _pages(self, listing: Listing[P]) -> AsyncIterator[list[P]]:
        tags, path = self._cursor.tags, listing.path
        request = Request("GET", path, {**listing.query, "per_page": PAGE_SIZE}, etag=tags.get(path, ""))
        for number in range(MAX_PAGES):
            self.requests += 1
            try:
                answer = await self._api.call(request, tolerate=(NOT_MODIFIED,))
            except Refused as refusal:
                if listing.needed or number:
                    raise
                self.warnings.append(str(refusal))
                return
            if answer.status == NOT_MODIFIED:
                return
            if number == 0:
                tags[path] = answer.etag
            yield self._api.items(listing.shape, answer, listing.key)
            if not answer.next_page:
                return
            request = Request("GET", path, following(request.query, answer.next_page))
        self.warnings.append(f"Only the first {MAX_PAGES * PAGE_SIZE:,} items of `{path}` were read.")

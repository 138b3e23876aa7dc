"""What talking to either forge has in common: retries, paging, and turning refusals into our errors."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qs, quote, urlsplit

import msgspec
import stamina

from pipeline_worker.errors import NeedsPerson, NotFound, Refused, RetryLater, Superseded
from pipeline_worker.fence import pass_fence
from pipeline_worker.forge.bodies import LogEnds, WholeBody
from pipeline_worker.forge.throttle import Quota, Throttle
from pipeline_worker.model import Change

T = TypeVar("T")
Query = Mapping[str, str | int | list[str]]

USER_AGENT = "pipeline-worker"
GRAPHQL = "/graphql"
CONNECTIONS = 48
CONNECT_SECONDS = 10
SILENCE_SECONDS = 30
READ_ATTEMPTS = 3
MAX_BRIEF_WAIT = 2.0
NOT_MODIFIED = 304
PAGE_SIZE = 100
MAX_PAGES = 200
OWN_ISSUE_PAGES = 3
FACTS_SECONDS = 60
"""How long a repository's name, default branch and rules are taken to stay as they were."""
ENROLMENT_SECONDS = 600


class Payload(msgspec.Struct):
    """The part of a forge's answer that we use."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """From the API's root if it starts with a slash, else from the repository. Never a whole URL."""
    query: Query = field(default_factory=dict)
    body: dict[str, Any] | None = None
    form: Literal["json", "bytes", "log"] = "json"
    etag: str = ""
    """Of the answer that we have. If it still holds, the status is 304."""

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def budget(self) -> Literal["read", "query", "write"]:
        """Forges limit these apart."""
        if self.path == GRAPHQL and self.body and self.body["query"].startswith("query"):
            return "query"
        return "read" if self.method == "GET" else "write"

    @property
    def seconds(self) -> int:
        return 180 if self.form == "log" else 30

    def collector(self, status: int) -> LogEnds | WholeBody:
        return LogEnds() if self.form == "log" and status < 300 else WholeBody()


@dataclass(frozen=True)
class Answer:
    status: int
    data: Any = None
    """Decoded JSON, or bytes where the request asked for them."""
    message: str = ""
    """The forge's reason for a refusal."""
    next_page: str | None = None
    wait: float | None = None
    """Seconds until the forge wants to hear from us again."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False, kw_only=True)
    etag: str = ""
    quota: Quota | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def segment(text: str) -> str:
    """A branch name, file path or login as one part of a URL's path."""
    return quote(text, safe="")


def reason_in(body: bytes) -> str:
    """The words in an error's body. A proxy's HTML page has none worth showing."""
    try:
        data = msgspec.json.decode(body, type=dict[str, Any])
    except ValueError:
        return ""
    errors = data.get("errors")
    parts = [data.get("message"), data.get("error"), data.get("error_description")]
    parts += errors if isinstance(errors, list) else [errors]
    return ": ".join(str(p.get("message", p) if isinstance(p, dict) else p) for p in parts if p)


def wait_in(headers: Mapping[str, str], reset_header: str | None) -> float | None:
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return float(seconds)
    if reset_header and (reset := headers.get(reset_header, "")).isdecimal():
        return max(int(reset) - time.time(), 1.0)
    return None


def with_headers(answer: Answer, headers: Mapping[str, str], quota_prefix: str) -> Answer:
    numbers = [headers.get(f"{quota_prefix}-{name}", "") for name in ("limit", "remaining", "reset")]
    quota = None
    if all(number.isdecimal() for number in numbers):
        quota = Quota(int(numbers[0]), int(numbers[1]), max(int(numbers[2]) - time.time(), 1.0))
    return replace(answer, etag=headers.get("etag", ""), quota=quota, headers=headers)


def following(query: Query, next_page: str) -> Query:
    # Only the link's query is used: behind a proxy its host may not be the configured one.
    return {**query, **parse_qs(urlsplit(next_page).query)}


async def settle(writes: Iterable[Awaitable[T]]) -> list[T]:
    """Run writes together. None is still in flight when an error is raised, so a retry sees them all."""
    tasks = [asyncio.ensure_future(write) for write in writes]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


def overtaken(change: Change) -> Superseded:
    return Superseded(f"The change has newer commits than {change.head[:8]}.")


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, RetryLater):
        return False
    return error.after is None or (error.after <= MAX_BRIEF_WAIT and error.after + 0.01)


class Api(ABC):
    forge: str
    remedies: Mapping[int, str]
    """What a person can do about a status."""

    @abstractmethod
    async def exchange(self, request: Request) -> Answer:
        """One attempt. A rate limit comes back as status 429, and a network fault as `RetryLater`."""

    @abstractmethod
    def throttle(self) -> Throttle: ...

    @abstractmethod
    def secrets(self) -> Collection[str]: ...

    async def repository_exists(self, not_found: Answer) -> bool:
        """A 404 means that a thing is absent only if the repository itself can be seen."""
        return True

    async def call(self, request: Request, tolerate: Collection[int] = ()) -> Answer:
        """A success, or a refusal whose status the caller knows how to read. Only reads are retried."""
        if request.budget == "write":
            await pass_fence()
            return await self._attempt(request, tolerate)
        return await self.call_retrying(request, tolerate)

    async def call_retrying(self, request: Request, tolerate: Collection[int] = ()) -> Answer:
        attempts = stamina.retry_context(_backoff, attempts=READ_ATTEMPTS, timeout=10, wait_jitter=0.1)
        async for attempt in attempts:
            with attempt:
                answer = await self._attempt(request, tolerate)
        return answer

    async def get(self, shape: type[T], path: str, query: Query | None = None) -> T:
        return self.shaped(shape, (await self.call(Request("GET", path, query or {}))).data)

    async def find(self, shape: type[T], path: str, missing: str = "") -> T | None:
        """None if it is gone. With `missing`, only if the forge's reason has those words."""
        answer = await self.look(Request("GET", path), missing)
        return self.shaped(shape, answer.data) if answer else None

    async def look(self, request: Request, *missing: str) -> Answer | None:
        answer = await self.call(request, tolerate=(404, 410))
        if answer.ok:
            return answer
        named = not missing or any(words in answer.message.lower() for words in missing)
        if not (named and await self.repository_exists(answer)):
            raise self.error(request, answer)
        return None

    async def pages(
        self, shape: type[T], path: str, query: Query | None = None, key: str = "", newest: int = 0
    ) -> list[T]:
        """Every item of a list, or of its first `newest` pages. `key` names the list inside an object."""
        items: list[T] = []
        query = {**(query or {}), "per_page": PAGE_SIZE}
        for page in range(1, MAX_PAGES + 1):
            answer = await self.call(Request("GET", path, query))
            items += self.items(shape, answer, key)
            if not answer.next_page or page == newest:
                return items
            query = following(query, answer.next_page)
        raise self.too_many(path)

    def items(self, shape: type[T], answer: Answer, key: str = "") -> list[T]:
        listed = self.shaped(dict[str, Any], answer.data).get(key) if key else answer.data
        return [self.shaped(shape, item) for item in self.shaped(list[Any], listed)]

    async def send(
        self, method: str, path: str, body: dict[str, Any] | None = None, tolerate: Collection[int] = ()
    ) -> Answer:
        return await self.call(Request(method, path, body=body), tolerate)

    async def write(self, shape: type[T], method: str, path: str, body: dict[str, Any]) -> T:
        return self.shaped(shape, (await self.send(method, path, body)).data)

    async def graphql(self, document: str, **variables: Any) -> Any:
        answer = await self.send("POST", GRAPHQL, {"query": document, "variables": variables})
        return self.shaped(dict[str, Any], self.shaped(dict[str, Any], answer.data).get("data"))

    def shaped(self, shape: type[T], data: Any) -> T:
        try:
            return msgspec.convert(data, shape, strict=False)
        except msgspec.ValidationError as error:
            raise RetryLater(
                f"{self.forge} sent an answer that we cannot read ({error}). If this lasts, check its URL."
            ) from None

    def too_many(self, what: str) -> NeedsPerson:
        return NeedsPerson(
            f"{self.forge} lists over {MAX_PAGES * PAGE_SIZE:,} items in {what}; we read no more."
        )

    def error(self, request: Request | str, answer: Answer) -> Refused | RetryLater:
        reason = answer.message
        for secret in self.secrets():
            reason = reason.replace(secret, "[redacted]")
        said = f"{self.forge} answered {request} with {answer.status}"
        said += f": {reason[:500].rstrip('.')}." if reason else "."
        if answer.status in (408, 429) or answer.status >= 500:
            return RetryLater(said, after=answer.wait)
        if answer.status in (404, 410):
            return NotFound(f"{said} It is gone, or hidden from our account.")
        if 300 <= answer.status < 400:
            return Refused(f"{said} We do not follow that redirect; configure the forge's final address.")
        return Refused(f"{said} {self.remedies.get(answer.status, '')}".strip())

    async def _attempt(self, request: Request, tolerate: Collection[int]) -> Answer:
        await self.throttle().admit(request.budget)
        answer = await self.exchange(request)
        if answer.quota and request.path != GRAPHQL:
            self.throttle().note(answer.quota)
        if answer.status == 429 and answer.wait:
            self.throttle().close(request.budget, answer.wait)
        if answer.ok or answer.status in tolerate:
            return answer
        raise self.error(request, answer)

"""The record of requests, and the faults that a story can inject."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pipeline_worker.simulator.accounts import Account

What = str | Callable[["Request"], bool]
"""An action, a regular expression that is looked for in `METHOD /path`, or a test."""


@dataclass(eq=False)
class Request:
    method: str
    path: str
    """As sent, still percent-encoded, without the forge's URL prefix."""
    query: list[tuple[str, str]]
    headers: dict[str, str] = field(repr=False)
    """With lower-case names."""
    started: float = field(repr=False)
    kind: Literal["rest", "graphql", "git", "download"] = "rest"
    action: str = ""
    """What it does, in the same word on both forges: `comment`, `push`, `approve` and so on."""
    refs: tuple[str, ...] = ()
    """Those that a push names."""
    json: Any = field(default=None, repr=False)
    user: Account | None = field(default=None, repr=False)
    status: int = 0
    answer: Any = field(default=None, repr=False)
    """The answer's JSON."""
    injected: bool = False
    """Whether a fault made the answer."""
    finished: float = field(default=0, repr=False)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def writes(self) -> bool:
        """Whether it asks for a change that people can see."""
        if self.kind == "graphql":
            return str(self.json.get("query")).lstrip().startswith("mutation")
        return self.method != "GET" and self.action not in ("list_refs", "fetch", "token")

    def matches(self, what: What) -> bool:
        if callable(what):
            return what(self)
        return what == self.action if re.fullmatch("[a-z_]+", what) else bool(re.search(what, str(self)))


@dataclass(eq=False)
class Fault:
    what: What
    effect: Literal["status", "rate_limit", "drop", "hold", "hold_answer"]
    times: float
    skip: int = 0
    status: int = 0
    retry_after: int | None = None
    hits: int = 0
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a request has met the fault; for `drop` and `hold_answer`, once its work is done."""
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def release(self) -> None:
        """Let held requests go on, and spare later ones."""
        self.times = 0
        self.released.set()


class Traffic:
    def __init__(self) -> None:
        self.latency = 0.0
        """Seconds added to every request."""
        self.requests: list[Request] = []
        self.not_modified = 0
        """How many of them were answered with 304."""
        self.unknown_requests: list[Request] = []
        self.faults: list[Fault] = []

    def requests_for(self, what: What) -> list[Request]:
        return [request for request in self.requests if request.matches(what)]

    def _inject(self, fault: Fault) -> Fault:
        self.faults.append(fault)
        return fault

    def fail(self, what: What, status: int = 502, *, times: float = 1, skip: int = 0) -> Fault:
        """Answer with an error and do nothing, after letting `skip` matching requests through."""
        return self._inject(Fault(what, "status", times, skip, status))

    def rate_limit(
        self, what: What, retry_after: int | None = 1, *, times: float = 1, skip: int = 0
    ) -> Fault:
        """Without `retry_after`, GitHub's primary limit is spent, and GitLab names no time."""
        return self._inject(Fault(what, "rate_limit", times, skip, retry_after=retry_after))

    def drop_answer(self, what: What, *, times: float = 1, skip: int = 0) -> Fault:
        """Do the work, then close the connection without answering."""
        return self._inject(Fault(what, "drop", times, skip))

    def hold(self, what: What, *, after: bool = False, times: float = 1, skip: int = 0) -> Fault:
        """Keep a request waiting until `release`: before its work is done, or `after`."""
        return self._inject(Fault(what, "hold_answer" if after else "hold", times, skip))

    def take_fault(self, request: Request) -> Fault | None:
        for fault in self.faults:
            if fault.hits < fault.times and request.matches(fault.what):
                if not fault.skip:
                    fault.hits += 1
                    return fault
                fault.skip -= 1
        return None

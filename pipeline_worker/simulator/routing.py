"""API routes, and what their handlers take and give."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import urlencode

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.traffic import Request

if TYPE_CHECKING:
    from pipeline_worker.simulator.repository import Repository
    from pipeline_worker.simulator.site import SimulatedForge

Json = dict[str, Any]
Item = TypeVar("Item")
Site = TypeVar("Site", bound="SimulatedForge")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
LARGEST_PAGE = 100


@dataclass
class Answer:
    body: Any = None
    """Bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """An error answer. `details` join the message in its body."""

    def __init__(self, status: int, message: Any = "", **details: Any) -> None:
        super().__init__(message)
        self.status, self.message, self.details = status, message, details


def only(items: Iterable[Item], message: str = "") -> Item:
    """The first item, or else a 404."""
    for item in items:
        return item
    raise Refusal(404, message)


@dataclass
class Route:
    method: str
    template: str
    """A regular expression in which `{name}` is one segment, `{#name}` digits and `{*name}` any path."""
    handler: Callable[..., Awaitable[Any]]
    needs: str
    action: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        parts = {"": "[^/]+", "#": r"\d+", "*": ".+"}
        return re.compile(re.sub(r"\{([#*]?)(\w+)\}", lambda m: f"(?P<{m[2]}>{parts[m[1]]})", self.template))


class Routes:
    def __init__(self, base: str) -> None:
        self.base = base
        self.routes: list[Route] = []

    def on(self, request: str, needs: str = "", action: str = "") -> Callable[[Handler], Handler]:
        """`request` is a method and a template; `needs` is in the forge's own terms."""
        method, _, template = request.partition(" ")

        def register(handler: Handler) -> Handler:
            self.routes.append(Route(method, self.base + template, handler, needs, action))
            return handler

        return register


class Call(Generic[Site]):
    """One API request. `admit` fills in who is calling and about which repository."""

    user: Account
    repo: Repository

    def __init__(self, forge: Site, request: Request, route: Route, path: dict[str, str]) -> None:
        self.forge = forge
        self.request = request
        self.route = route
        self.path = path
        self.query = dict(request.query)
        self.body: Json = request.json if isinstance(request.json, dict) else {}
        self.token = ""
        self.headers: dict[str, str] = {}
        """For the answer."""

    def number(self, name: str) -> int:
        return int(self.path[name])

    def time(self, name: str) -> datetime:
        """A time in the query, or else the earliest that there is."""
        try:
            return datetime.fromisoformat(self.query.get(name, "1970-01-01T00:00:00Z")).astimezone(UTC)
        except ValueError:
            raise Refusal(422 if self.forge.name == "github" else 400, f"{name} is invalid") from None

    def _count(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and int(text) else default

    def link(self, **changes: object) -> str:
        query = [pair for pair in self.request.query if pair[0] not in changes] + list(changes.items())
        return f"{self.forge.url}{self.request.path}?{urlencode(query)}"

    def page(self, items: Sequence[Item]) -> Sequence[Item]:
        """The page that was asked for, with the headers that lead to the others."""
        on_github = self.forge.name == "github"
        size = min(self._count("per_page", 30 if on_github else 20), LARGEST_PAGE)
        page, last = self._count("page", 1), max(1, -(-len(items) // size))
        links = {"prev": page - 1} if page > 1 else {}
        links |= {"next": page + 1} if page < last else {}
        links |= {"last": last} if page < last or not on_github else {}
        links |= {"first": 1} if page > 1 or not on_github else {}
        if links:
            self.headers["Link"] = ", ".join(
                f'<{self.link(page=n)}>; rel="{rel}"' for rel, n in links.items()
            )
        if not on_github:
            counts = {"Page": page, "Per-Page": size, "Total": len(items), "Total-Pages": last}
            near = {"Next-Page": links.get("next", ""), "Prev-Page": links.get("prev", "")}
            self.headers |= {f"X-{name}": str(value) for name, value in {**counts, **near}.items()}
        return items[(page - 1) * size : page * size]

"""The webhooks that GitHub failed to deliver to an App, read from its delivery log."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from pipeline_worker.events import Event
from pipeline_worker.forge.api import PAGE_SIZE, Api, Payload, Query, Request, following
from pipeline_worker.forge.webhooks import github, installations
from pipeline_worker.forge.webhooks.payload import Ignored

PATH = "/app/hook/deliveries"
UNFINISHED_CI = frozenset({"queued", "in_progress", "waiting", "requested", "rerequested", "created"})
CI_EVENTS = frozenset({"workflow_run", "workflow_job", "check_suite", "check_run"})


class Attempt(Payload):
    id: int
    guid: str
    status: str
    delivered_at: datetime
    event: str = ""
    action: str | None = None

    @property
    def at(self) -> float:
        return self.delivered_at.timestamp()

    @property
    def may_matter(self) -> bool:
        """Most deliveries say that CI has begun, and are not worth a request."""
        if self.event in CI_EVENTS and self.action in UNFINISHED_CI:
            return False
        return self.event in github.REDUCERS or self.event in installations.EVENTS


class Sent(Payload):
    payload: dict[str, Any] | None = None


class Detail(Payload):
    request: Sent


class DeliveryLog:
    def __init__(self, app: Api) -> None:
        self._app = app

    async def since(self, floor: float) -> AsyncIterator[Attempt]:
        """Newest first. GitHub's filter for failures names only statuses, so it may miss a timeout."""
        query: Query = {"per_page": PAGE_SIZE}
        while True:
            answer = await self._app.call(Request("GET", PATH, query))
            attempts = self._app.items(Attempt, answer)
            for attempt in attempts:
                if attempt.at >= floor:
                    yield attempt
            if not answer.next_page or not attempts or attempts[-1].at < floor:
                return
            query = following(query, answer.next_page)

    async def event(self, attempt: Attempt, at: float) -> Event | None:
        """As the receiver would have read it at that time. None if it would have ignored it."""
        detail = await self._app.find(Detail, f"{PATH}/{attempt.id}")
        if detail and detail.request.payload:
            headers = {"X-GitHub-Event": attempt.event, "X-GitHub-Delivery": attempt.guid}
            body = msgspec.json.encode(detail.request.payload)
            with suppress(Ignored):
                return installations.reduce(headers, body, at) or github.reduce(headers, body, at)
        return None

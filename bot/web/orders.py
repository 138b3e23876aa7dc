"""Handing an order to a worker, and waiting briefly for its answer."""

import asyncio
import hashlib
import secrets
import time

from arq import ArqRedis
from msgspec import json
from msgspec.structs import replace

from bot.web.access.viewer import Viewer
from pipeline_worker.errors import NeedsPerson, NotFound
from pipeline_worker.model import Repo
from pipeline_worker.orders import (
    FAILURES,
    ORDER_QUEUE,
    AnyWish,
    Order,
    Receipt,
    Sought,
    receipt_key,
)
from pipeline_worker.store.intake import CLOCK_SKEW_MS
from pipeline_worker.store.shelf import Shelf

PATIENCE_SECONDS = 10.0


class Orders:
    def __init__(self, redis: ArqRedis, shelf: Shelf) -> None:
        self._redis, self._shelf = redis, shelf

    async def place(
        self,
        viewer: Viewer,
        wish: AnyWish,
        about: Repo | Sought | None,
        key: str = "",
        seconds: float | None = None,
    ) -> Receipt:
        """Raises what the worker raised. A repeat with the same `key` gets the first answer."""
        by = viewer.sender
        id = hashlib.sha256(json.encode([by.key, by.token, key or secrets.token_hex()])).hexdigest()[:32]
        order = Order(id, by, wish, sought=about) if isinstance(about, Sought) else Order(id, by, wish, about)
        digest = hashlib.sha256(json.encode([wish, about and about.path.casefold()])).hexdigest()
        fresh = Receipt(id, _placer(viewer), digest)
        stored = await self._shelf.revise(receipt_key(id), lambda old: _opened(old, fresh), order.seconds)
        receipt = json.decode(stored, type=Receipt)
        if receipt.status == "waiting":
            await self._redis.enqueue_job(
                "perform",
                json.encode(order),
                _job_id=f"order:{id}:{receipt.attempt}",
                _queue_name=ORDER_QUEUE,
                _defer_by=-CLOCK_SKEW_MS / 1000,
                _expires=order.seconds,
            )
            await self._redis.publish(ORDER_QUEUE, "")
        deadline, pause = time.monotonic() + (PATIENCE_SECONDS if seconds is None else seconds), 0.01
        while (receipt := await self.receipt(viewer, id)).status == "waiting" and time.monotonic() < deadline:
            await asyncio.sleep(pause := min(pause * 1.5, 0.25))
        return receipt

    async def receipt(self, viewer: Viewer, id: str) -> Receipt:
        stored = await self._shelf.get(receipt_key(id))
        receipt = json.decode(stored, type=Receipt) if stored else None
        if receipt is None or receipt.sender != _placer(viewer):
            raise NotFound("You placed no such order in the last day.")
        if receipt.status == "failed":
            raise FAILURES[receipt.failure](receipt.message)
        return receipt


def _placer(viewer: Viewer) -> str:
    """A token must not read the answers to its maker's other tokens, which may reach further."""
    return f"{viewer.sender.key} {viewer.sender.token}"


def _opened(stored: bytes | None, fresh: Receipt) -> bytes:
    if stored is None:
        return json.encode(fresh)
    earlier = json.decode(stored, type=Receipt)
    if earlier.status == "failed":  # which leaves the key free for another try
        return json.encode(replace(fresh, attempt=earlier.attempt + 1))
    if earlier.digest != fresh.digest:
        raise NeedsPerson("That idempotency key was used for a different request. Give each its own.")
    return stored

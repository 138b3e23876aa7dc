"""Sending webhooks, and the record of them."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import aiohttp

TIMEOUT_SECONDS = 10


@dataclass(eq=False)
class Delivery:
    id: int
    """One for each attempt."""
    guid: str
    """The same for a redelivery."""
    event: str
    payload: dict[str, Any] = field(repr=False)
    time: datetime = field(repr=False)
    repo_id: int = 0
    redelivery: bool = False
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    status: int = 0
    """The receiver's answer; 0 while there is none."""

    @property
    def body(self) -> bytes:
        return json.dumps(self.payload, separators=(",", ":")).encode()


class Courier:
    """Posts deliveries one at a time, in order. Like the forges, it never tries again by itself."""

    def __init__(self, sign: Callable[[Delivery], dict[str, str]]) -> None:
        self._sign = sign
        self._turn = asyncio.Lock()
        self._session: aiohttp.ClientSession | None = None

    async def post(self, url: str, delivery: Delivery) -> None:
        async with self._turn:
            timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
            self._session = self._session or aiohttp.ClientSession(timeout=timeout)
            delivery.headers = self._sign(delivery)
            try:
                async with self._session.post(
                    url, data=delivery.body, headers=delivery.headers, allow_redirects=False
                ) as response:
                    await response.read()
                    delivery.status = response.status
            except (aiohttp.ClientError, TimeoutError):
                delivery.status = 0

    async def close(self) -> None:
        if self._session:
            await self._session.close()

"""Giving up on a Redis connection whose other end has gone without a word, as after a failover."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar, cast

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

T = TypeVar("T")

SILENCE_SECONDS = 10.0


def impatient(connection: type[AbstractConnection]) -> type[AbstractConnection]:
    """The library's `socket_timeout` uses `wait_for`, which can swallow a cancellation before Python 3.12."""

    class Impatient(cast(Any, connection)):  # type: ignore[misc]
        async def send_packed_command(self, *values: Any, **options: Any) -> None:
            await _unless_silent(super().send_packed_command(*values, **options))

        async def read_response(self, *values: Any, **options: Any) -> Any:
            reading = super().read_response(*values, **options)
            return await (_unless_silent(reading) if options.get("timeout") is None else reading)

    return Impatient


async def _unless_silent(exchange: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            return await exchange  # which closes its connection when it is cancelled
    except TimeoutError:
        raise exceptions.TimeoutError(f"No answer in {SILENCE_SECONDS:g} s.") from None

"""Reading what the service has stored."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pipeline_worker.errors import NeedsPerson

if TYPE_CHECKING:
    from pipeline_worker.settings import Settings
    from pipeline_worker.store.storage import Storage

T = TypeVar("T")


def has_service(settings: "Settings") -> bool:
    """Whether a Redis URL is set, or `serve` is running with the same data folder."""
    from pipeline_worker.store.embedded import SOCKET

    return bool(settings.redis_url) or (settings.data_dir / "redis" / SOCKET).exists()


def service_redis(settings: "Settings") -> str:
    """The URL of the configured one, or else of the one that `serve` keeps."""
    from pipeline_worker.store.embedded import embedded_url

    given = settings.redis_url
    return given.get_secret_value() if given else embedded_url(settings.data_dir / "redis")


def read_store(env_file: Path | None, read: Callable[["Storage"], Awaitable[T]]) -> T:
    import asyncio
    import time

    from redis.exceptions import RedisError

    from pipeline_worker.settings.load import load_settings
    from pipeline_worker.store.connection import connect
    from pipeline_worker.store.redis import redis_storage

    settings = load_settings(env_file, bare_redis_url=True)
    url = service_redis(settings)

    async def connected() -> T:
        async with connect(url, retries=0) as redis:
            return await read(redis_storage(redis, time.time, settings.worker))

    try:
        return asyncio.run(connected())
    except BrokenPipeError:  # whoever read our output has left; Redis's faults have their own kind
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush complains
        raise SystemExit(128 + signal.SIGPIPE) from None
    except (RedisError, OSError):
        raise NeedsPerson(
            "Redis is not answering. Start the service, and give this command its settings."
        ) from None

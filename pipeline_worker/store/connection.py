"""The one way to reach Redis."""

import asyncio
import re
from typing import Any
from urllib.parse import parse_qs, urlsplit

from arq import ArqRedis
from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff

from pipeline_worker.errors import BadInput
from pipeline_worker.network import authorities_file, has_private_authorities
from pipeline_worker.store.jobs import ROUTING_QUEUE, deserialize, serialize
from pipeline_worker.store.silence import impatient

RESTART_RETRIES = 120  # about two minutes
CHECK_SECONDS = 5


def connect(url: str, *, retries: int = RESTART_RETRIES) -> ArqRedis:
    """A client that connects when first used and waits out a restart. Close it with `aclose()`.

    A command whose answer was lost is sent again, so every write must be safe to repeat.
    """
    try:
        pool = ConnectionPool.from_url(
            url,
            retry=Retry(ExponentialBackoff(cap=1, base=0.01), retries),
            # A refused connection or a missing socket file is a builtin OSError at the point of retrying.
            retry_on_error=[exceptions.ConnectionError, exceptions.TimeoutError, OSError],
            socket_connect_timeout=5,
            **_transport_options(url),
        )
        pool.connection_class(**pool.connection_kwargs)  # opens nothing, but rejects unknown options
    except (ValueError, TypeError, exceptions.RedisError):
        # The library's own message can quote part of the password.
        raise BadInput(
            "The Redis URL is not valid. Write redis://[USER:PASSWORD@]HOST[:PORT][/NUMBER], the same with "
            "rediss:// for TLS, or unix:///PATH, and percent-encode any / ? # or @ in the password."
        ) from None
    pool.connection_class = impatient(pool.connection_class)
    client = ArqRedis(
        pool, job_serializer=serialize, job_deserializer=deserialize, default_queue_name=ROUTING_QUEUE
    )
    client.auto_close_connection_pool = True
    return client


async def redis_problem(url: str) -> str:
    """Empty if Redis answers just now."""
    try:
        async with asyncio.timeout(CHECK_SECONDS), connect(url, retries=0) as redis:
            await redis.ping()
    except (exceptions.RedisError, OSError) as error:
        cause = str(error).rstrip(".") or "it did not answer"
        return f"Redis is not usable ({cause}). Start it, or correct PIPELINE_WORKER_REDIS_URL."
    return ""


def _transport_options(url: str) -> dict[str, Any]:
    """Also refuses what the library would quietly read as localhost, or as database 0."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        if parts.hostname or not parts.path:
            raise ValueError("no absolute path")
        return {}
    if not parts.hostname or parts.fragment or not re.fullmatch(r"/?\d*/?", parts.path):
        raise ValueError("no host, or a stray part")
    options: dict[str, Any] = {"socket_keepalive": True}
    if parts.scheme == "rediss":
        # The library checks the certificate by default, but not whose it is.
        options["ssl_check_hostname"] = parse_qs(parts.query).get("ssl_cert_reqs") != ["none"]
        if has_private_authorities():
            options["ssl_ca_certs"] = authorities_file()  # the URL's own comes first
    return options

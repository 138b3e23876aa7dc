"""One HTTP exchange with GitHub, and the rules for where a credential may go."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from gidgethub import sansio
from yarl import URL

from pipeline_worker.errors import RetryLater
from pipeline_worker.forge.api import (
    CONNECT_SECONDS,
    CONNECTIONS,
    GRAPHQL,
    SILENCE_SECONDS,
    USER_AGENT,
    Answer,
    Request,
    reason_in,
    wait_in,
    with_headers,
)
from pipeline_worker.forge.bodies import CHUNK
from pipeline_worker.forge.throttle import MINUTE
from pipeline_worker.network import private_trust, proxy_for

API_VERSION = "2022-11-28"
ACCEPT = {"bytes": "application/vnd.github.raw+json"}
MAX_REDIRECTS = 4
GRAPHQL_STATUSES = {
    "RATE_LIMITED": 429,
    "RATE_LIMIT": 429,
    "NOT_FOUND": 404,
    "FORBIDDEN": 403,
    "INTERNAL": 502,
}


@dataclass(frozen=True)
class Addresses:
    web: str
    rest: str
    graphql: str
    hosted: bool
    """Run by GitHub itself, as against an Enterprise Server."""

    @classmethod
    def of(cls, configured: str) -> "Addresses":
        url = URL(configured)
        host = (url.host or "").removeprefix("api.").removeprefix("www.")
        if host == "github.com" or host.endswith(".ghe.com"):
            return cls(f"https://{host}", f"https://api.{host}", f"https://api.{host}/graphql", hosted=True)
        web = configured.removesuffix("/api/v3").removesuffix("/api/graphql")
        return cls(web, f"{web}/api/v3", f"{web}/api/graphql", hosted=False)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    moved: bool


class Host:
    def __init__(self, url: str) -> None:
        self.addresses = Addresses.of(url)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=CONNECTIONS)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        await self._session.close()

    async def exchange(
        self, request: Request, *, jwt: str | None = None, token: str | None = None
    ) -> tuple[Answer, bool]:
        """The answer, and whether GitHub pointed us to a new name on the way."""
        accept = ACCEPT.get(request.form, "application/vnd.github+json")
        headers = sansio.create_headers(USER_AGENT, accept=accept, jwt=jwt, oauth_token=token)
        headers["x-github-api-version"] = API_VERSION
        if request.body is not None:
            headers["content-type"] = "application/json"
        if request.etag:
            headers["if-none-match"] = request.etag
        try:
            reply = await self._follow(request, headers)
            return with_headers(_deciphered(request, reply), reply.headers, "x-ratelimit"), reply.moved
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # Only its kind: the text can hold a log's signed address.
            raise RetryLater(
                f"No usable answer to {request} from {self.addresses.rest} ({type(error).__name__})."
            ) from None

    def _url(self, request: Request) -> URL:
        if request.path == GRAPHQL:
            return URL(self.addresses.graphql)
        url = sansio.format_url(request.path, None, base_url=self.addresses.rest)
        query = urlencode(request.query, doseq=True, quote_via=quote)
        return URL(f"{url}?{query}" if query else url, encoded=True)

    async def _follow(self, request: Request, headers: dict[str, str]) -> Reply:
        """Redirects lead to a renamed repository, with the credential, or to a log's storage, without."""
        url, moved = self._url(request), False
        for _ in range(MAX_REDIRECTS):
            status, received, body = await self._once(request, url, headers)
            if status not in (301, 302, 303, 307, 308) or "location" not in received:
                break
            target = url.join(URL(received["location"], encoded=True))
            if request.form == "log" and status in (302, 303) and target.scheme in ("https", url.scheme):
                headers = {"user-agent": USER_AGENT}
            elif target.origin() == url.origin() and (request.method == "GET" or status not in (302, 303)):
                moved = True
            else:
                break
            url = target
        return Reply(status, received, body, moved)

    async def _once(
        self, request: Request, url: URL, headers: dict[str, str]
    ) -> tuple[int, Mapping[str, str], bytes]:
        async with self._session.request(
            request.method,
            url,
            headers=headers,
            data=None if request.body is None else msgspec.json.encode(request.body),
            allow_redirects=False,
            proxy=proxy_for(str(url)),
            ssl=private_trust() or True,
            timeout=aiohttp.ClientTimeout(
                total=request.seconds, sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS
            ),
        ) as response:
            body = request.collector(response.status)
            async for chunk in response.content.iter_chunked(CHUNK):
                body.add(chunk)
            return response.status, response.headers, body.value()


def _deciphered(request: Request, reply: Reply) -> Answer:
    if reply.status not in (200, 201, 202, 204):
        return _refusal(reply, reply.status, reason_in(reply.body))
    if request.form != "json":
        return Answer(reply.status, reply.body)
    data, _, next_page = sansio.decipher_response(reply.status, reply.headers, reply.body)
    if request.path == GRAPHQL and isinstance(data, dict) and data.get("errors"):
        return _refusal(reply, _graphql_status(data["errors"][0]), reason_in(reply.body))
    return Answer(reply.status, data, next_page=next_page)


def _graphql_status(error: dict[str, Any]) -> int:
    """GraphQL fails with a 200. This is the status that REST would have given."""
    if error.get("message", "").startswith("Something went wrong"):
        return 502
    return GRAPHQL_STATUSES.get(error.get("type", ""), 422)


def _refusal(reply: Reply, status: int, message: str) -> Answer:
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    answer = Answer(status, message=message, wait=wait_in(reply.headers, None))
    if status == 429 or (
        status == 403 and (spent or answer.wait is not None or "rate limit" in message.lower())
    ):
        wait = wait_in(reply.headers, "x-ratelimit-reset" if spent else None)
        return replace(answer, status=429, wait=MINUTE if wait is None else wait)
    return answer

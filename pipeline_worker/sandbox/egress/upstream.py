"""The proxy's outgoing side."""

import asyncio
import base64
import re
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import aiohttp
from aiohttp import web
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from pipeline_worker.network import private_trust, proxy_for
from pipeline_worker.sandbox.egress import rules
from pipeline_worker.sandbox.egress.rules import Route

_ASKED = (
    "Accept",
    "Accept-Encoding",
    "User-Agent",
    "Range",
    "If-Range",
    "If-None-Match",
    "If-Modified-Since",
)
_ANSWERED = (
    *("Content-Type", "Content-Length", "Content-Encoding", "Content-Range", "Accept-Ranges", "Location"),
    *("ETag", "Last-Modified", "Cache-Control", "Date", "Vary", "Retry-After"),
)
_MAX_REDIRECTS = 5
_LOCAL_NAME = re.compile(r"(?i)([^.]*|.*\.(localhost|localdomain|local|internal|svc|arpa))\.?")


class Forbidden(Exception):
    """The rules do not let a job go there."""


async def public_addresses(host: str, port: int) -> list[str]:
    """Connect to these and not to the name, whose next look-up could give something else."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(map(rules.is_public, addresses)):
        raise Forbidden(f"{host} is not a public address")
    return addresses


async def _refuse_private(host: str, port: int) -> None:
    """For a name that the operator's proxy will look up. Behind one, outside names often do not resolve."""
    try:
        await public_addresses(host, port)
    except socket.gaierror:
        if _LOCAL_NAME.fullmatch(host):
            raise Forbidden(f"{host} is not a public name") from None


class _PublicResolver(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=address, port=port, family=socket.AF_UNSPEC, proto=0, flags=0)
            for address in await public_addresses(host, port)
        ]

    async def close(self) -> None:
        pass


class Upstream:
    """Fetches for a job. It only reads, so that a job cannot publish with the operator's credential."""

    def __init__(self, routes: Sequence[Route], public_hosts: Sequence[str]) -> None:
        trust = private_trust() or True
        self._routes = routes
        self._public_hosts = public_hosts
        self._declared = _session(aiohttp.TCPConnector(ssl=trust))
        self._public = _session(aiohttp.TCPConnector(ssl=trust, resolver=_PublicResolver()))

    async def close(self) -> None:
        await self._declared.close()
        await self._public.close()

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            if request.method not in ("GET", "HEAD"):
                raise Forbidden("only GET and HEAD are passed on")
            upstream = await self._fetch(request)
        except Forbidden as refusal:
            return web.Response(status=403, reason="Refused by the sandbox", text=f"{refusal}\n")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # The error's own text can quote request headers.
            return web.Response(status=502, text=f"The sandbox's proxy failed: {type(error).__name__}\n")
        async with upstream:
            headers = {name: upstream.headers[name] for name in _ANSWERED if name in upstream.headers}
            response = web.StreamResponse(status=upstream.status, headers=headers)
            try:
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
            except (aiohttp.ClientError, OSError):
                # Half a file must not look like a whole one.
                if request.transport:
                    request.transport.abort()
            return response

    def _route(self, url: URL) -> Route | None:
        return next((route for route in self._routes if route.covers(url)), None)

    async def _fetch(self, request: web.BaseRequest) -> aiohttp.ClientResponse:
        url, hosts = request.url.with_user(None), self._public_hosts
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers}
        for hop in range(_MAX_REDIRECTS):
            upstream = await self._send(request.method, url, headers, hosts)
            if upstream.status not in (301, 302, 303, 307, 308):
                return upstream
            target = url.join(URL(upstream.headers.get("Location", ""), encoded=True))
            if hop == 0 and (self._route(target) or not self._route(url)):
                return upstream
            # Indexes hand downloads over to object stores, which the job could not reach by itself.
            upstream.release()
            url, hosts = target, ["*"]
        raise Forbidden("too many redirects")

    async def _send(
        self, method: str, url: URL, headers: dict[str, str], hosts: Sequence[str]
    ) -> aiohttp.ClientResponse:
        proxy = proxy_for(str(url))
        if route := self._route(url):
            credential = {"Authorization": route.authorization} if route.authorization else {}
            return await self._declared.request(
                method, url, headers=headers | credential, proxy=proxy, allow_redirects=False
            )
        host = url.raw_host or ""
        if not rules.host_allowed(host, url.port, hosts):
            raise Forbidden(f"{url.origin()}{url.raw_path} is not in a declared package index")
        if proxy:
            await _refuse_private(host, url.port or 0)
            # Not by the public session, since the proxy's own address is private.
            return await self._declared.request(
                method, url, headers=headers, proxy=proxy, allow_redirects=False
            )
        # An IP address never reaches the resolver.
        await public_addresses(host, url.port or 0)
        return await self._public.request(method, url, headers=headers, allow_redirects=False)


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        auto_decompress=False,
        skip_auto_headers=["Accept-Encoding"],
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=120),
    )


async def open_tunnel(host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if proxy := proxy_for(f"https://{target}"):
        await _refuse_private(host, port)
        return await asyncio.wait_for(_tunnel_through(URL(proxy), target), 30)
    for address in await public_addresses(host, port):
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 10)
    raise ConnectionError(host)


async def _tunnel_through(proxy: URL, target: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.user:
        login = base64.b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    trust = (private_trust() or True) if proxy.scheme == "https" else None
    reader, writer = await asyncio.open_connection(proxy.raw_host, proxy.port, ssl=trust)
    with ExitStack() as on_failure:
        on_failure.callback(writer.close)
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if not re.match(rb"HTTP/1\.[01] 2\d\d", await reader.readuntil(b"\r\n\r\n")):
            raise ConnectionError(target)
        on_failure.pop_all()
    return reader, writer

"""The proxy's side that faces a job. It listens on unix sockets, which the sandbox relays to loopback."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from aiohttp import web

from pipeline_worker.git import folders
from pipeline_worker.network import authorities_file, has_private_authorities
from pipeline_worker.sandbox.egress import rules
from pipeline_worker.sandbox.egress.certificates import impersonate
from pipeline_worker.sandbox.egress.clients import BUNDLE, LOOPBACK, PROXY_PORT, client_environment
from pipeline_worker.sandbox.egress.rules import Route
from pipeline_worker.sandbox.egress.upstream import Forbidden, Upstream, open_tunnel
from pipeline_worker.sandbox.launch import Extras
from pipeline_worker.settings.sandbox import PackageIndex

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_CONNECT = re.compile(rb"CONNECT \[?([\w.:-]{1,253}?)\]?:(\d{1,5}) ")
_MAX_CONNECTIONS = 128


@asynccontextmanager
async def serve(indexes: Sequence[PackageIndex], public_hosts: Sequence[str]) -> AsyncIterator[Extras]:
    routes = rules.routes_for(indexes)
    async with AsyncExitStack() as stack:
        # Not in the data folder: a socket's path may have only about 100 characters.
        folder = await stack.enter_async_context(folders.throwaway(Path(tempfile.gettempdir()), "egress-"))
        upstream = Upstream(routes, public_hosts)
        stack.push_async_callback(upstream.close)
        server = web.Server(upstream.answer, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.UnixSite(runner, folder / "http").start()
        files, authority = {}, b""
        if hosts := {route.prefix.raw_host or "" for route in routes if route.prefix.scheme == "https"}:
            context, authority = impersonate(hosts, folder)
            await web.UnixSite(runner, folder / "https", ssl_context=context).start()
        if authority or has_private_authorities():
            (folder / "bundle").write_bytes(authority + Path(authorities_file()).read_bytes())
            files[BUNDLE] = folder / "bundle"
        front = _Front(folder, routes, public_hosts)
        stack.push_async_callback(front.close)
        stack.enter_context(closing(await asyncio.start_unix_server(front.accept, folder / "proxy")))
        # Tools go straight to loopback, so an index that is there gets a relay of its own.
        ports = {
            route.prefix.port or 0: folder / route.prefix.scheme
            for route in routes
            if route.prefix.host in LOOPBACK
        }
        env = client_environment(indexes, own_authority=bool(files))
        yield Extras({PROXY_PORT: folder / "proxy", **ports}, env, files)


class _Front:
    """Tunnels to public hosts. Everything else goes to the sockets behind which `Upstream` answers."""

    def __init__(self, folder: Path, routes: Sequence[Route], public_hosts: Sequence[str]) -> None:
        self._folder = folder
        self._routes = routes
        self._public_hosts = public_hosts
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= _MAX_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            head = await reader.readuntil(b"\r\n\r\n")
            target = _CONNECT.match(head)
            try:
                far_reader, far_writer = await self._open(target)
            except (Forbidden, OSError, UnicodeError) as error:
                status = b"403 Refused by the sandbox" if isinstance(error, Forbidden) else b"502 Unreachable"
                writer.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % status)
                return
            with closing(far_writer):
                if target:
                    writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                else:
                    far_writer.write(head)
                await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))

    async def _open(self, target: re.Match[bytes] | None) -> Streams:
        if target is None:
            return await asyncio.open_unix_connection(self._folder / "http")
        host, port = target[1].decode(), int(target[2])
        for route in self._routes:
            if route.serves(host, port):
                return await asyncio.open_unix_connection(self._folder / route.prefix.scheme)
        if not rules.host_allowed(host, port, self._public_hosts):
            raise Forbidden(host)
        return await open_tunnel(host, port)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()

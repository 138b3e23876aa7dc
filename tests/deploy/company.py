"""A company's network on loopback: its own certificate authority, and a proxy that asks for a login."""

import asyncio
import base64
import socket
import ssl
from contextlib import AsyncExitStack, closing, suppress

import pytest
import trustme
from yarl import URL

PASSWORD = "dummy%40password"
LOGIN = b"Basic " + base64.b64encode(b"worker:dummy@password")


async def _pump(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


class Company:
    def __init__(self, stack, folder, monkeypatch):
        self._stack, self._monkeypatch = stack, monkeypatch
        self._authority = trustme.CA()
        self._beyond = {}
        self.authority_file = folder / "company.pem"
        self._authority.cert_pem.write_to_path(self.authority_file)
        self.asked = []
        """What the proxy was asked for with the right login, as `host:port`."""

    def trust(self, variable="SSL_CERT_FILE"):
        self._monkeypatch.setenv(variable, str(self.authority_file))

    async def use_proxy(self, scheme="http"):
        port = await self._listen(self._proxy, tls=scheme == "https")
        for variable in ("HTTPS_PROXY", "HTTP_PROXY"):
            self._monkeypatch.setenv(variable, f"{scheme}://worker:{PASSWORD}@127.0.0.1:{port}")

    async def with_tls(self, url):
        """The same server, behind a certificate of the company's."""
        plain = URL(url)

        async def relay(reader, writer):
            if plain.scheme == "unix":
                far = await asyncio.open_unix_connection(plain.path)
            else:
                far = await asyncio.open_connection(plain.host, plain.port)
            await asyncio.gather(_pump(reader, far[1]), _pump(far[0], writer))

        return f"https://127.0.0.1:{await self._listen(relay, tls=True)}"

    def beyond_proxy(self, url, host="127.0.0.2"):
        """An address for it at which nothing listens, and which only the proxy knows the way to."""
        closed = self._stack.enter_context(socket.socket())
        closed.bind(("127.0.0.2", 0))
        port = closed.getsockname()[1]
        self._beyond[f"{host}:{port}"] = URL(url)
        return f"{URL(url).scheme}://{host}:{port}"

    async def _listen(self, handle, *, tls):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert("127.0.0.1", "127.0.0.2", "packages.test").configure_cert(context)

        def accept(reader, writer):
            self._stack.callback(writer.transport.abort)
            self._stack.callback(asyncio.create_task(handle(reader, writer)).cancel)

        server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=context if tls else None)
        self._stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def _proxy(self, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            head = await reader.readuntil(b"\r\n\r\n")
            if LOGIN not in head:
                writer.write(
                    b'HTTP/1.1 407 Who?\r\nProxy-Authenticate: Basic realm="company"\r\n'
                    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
                )
                return
            method, target = head.decode().split()[:2]
            self.asked.append(target if method == "CONNECT" else URL(target).raw_authority)
            if not (real := self._beyond.get(self.asked[-1])):
                writer.write(b"HTTP/1.1 502 Unknown\r\nContent-Length: 0\r\n\r\n")
                return
            far_reader, far_writer = await asyncio.open_connection(real.host, real.port)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                far_writer.write(head)
            await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))


@pytest.fixture
async def company(tmp_path, monkeypatch):
    async with AsyncExitStack() as stack:
        yield Company(stack, tmp_path, monkeypatch)

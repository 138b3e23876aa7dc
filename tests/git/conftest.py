import asyncio
import base64
import os

import pytest
from aiohttp import web

from tests.git.origin import cache, clone, origin

__all__ = ["cache", "clone", "origin"]


class Host:
    """Smart HTTP for the origin, by git's own CGI program."""

    def __init__(self, origin):
        self.origin = origin
        self.credential = "Basic " + base64.b64encode(f"bot:{origin.password}".encode()).decode()
        self.requests = []
        self.status = None
        self.moved_to = None
        self.before = None

    async def answer(self, request):
        self.requests.append(request)
        if self.before:
            await self.before(request)
        if self.moved_to and request.path.startswith("/old.git"):
            raise web.HTTPMovedPermanently(self.moved_to + request.path_qs.removeprefix("/old.git"))
        if self.status or request.headers.get("Authorization") != self.credential:
            return web.Response(status=self.status or 401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.origin.folder.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        pipe = asyncio.subprocess.PIPE
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=env, stdin=pipe, stdout=pipe
        )
        head, _, body = (await backend.communicate(await request.read()))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body)


@pytest.fixture
def serve(origin, aiohttp_server):
    async def serve():
        host, app = Host(origin), web.Application()
        app.router.add_route("*", "/{path:.*}", host.answer)
        host.url = str((await aiohttp_server(app)).make_url("/origin.git"))
        return host

    return serve


@pytest.fixture
async def host(origin, serve):
    host = await serve()
    origin.url = host.url
    return host

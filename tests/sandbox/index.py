"""A private package index on loopback, with one Python package and one Node package."""

import base64
import hashlib
import io
import json
import socket
import tarfile
import zipfile

import pytest
from aiohttp import web

from pipeline_worker.sandbox.egress.certificates import impersonate

PASSWORD = "dummy-index-password"
ACCEPTED = (f"Bearer {PASSWORD}", "Basic " + base64.b64encode(f"reader:{PASSWORD}".encode()).decode())


def wheel():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("greeting.py", "WORD = 'hello'\n")
        archive.writestr(
            "greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"
        )
        archive.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("greeting-1.0.dist-info/RECORD", "")
    return data.getvalue()


def tarball(manifest):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in {
            "package.json": json.dumps(manifest),
            "index.js": "exports.word = 'hello'",
        }.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


class Index:
    def __init__(self):
        self.requests = []
        self.pages = {}
        self.redirects = {}

    def publish(self, url):
        self.url = url
        name = "greeting-1.0-py3-none-any.whl"
        self.pages["/pypi/simple/greeting/"] = (
            f'<a href="{url}/pypi/files/{name}">{name}</a>'.encode(),
            "text/html",
        )
        self.pages[f"/pypi/files/{name}"] = (wheel(), "application/zip")
        self.locked = {}
        for package in ("greeting", "@team/extra"):
            manifest = {"name": package, "version": "1.0.0"}
            data, path = tarball(manifest), f"/npm/{package}/-/1.0.0.tgz"
            integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
            version = {**manifest, "dist": {"tarball": url + path, "integrity": integrity}}
            listing = {"name": package, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            self.pages[f"/npm/{package}"] = (json.dumps(listing).encode(), "application/json")
            self.pages[path] = (data, "application/gzip")
            self.locked[package] = {"version": "1.0.0", "resolved": url + path, "integrity": integrity}

    async def answer(self, request):
        self.requests.append(request)
        if request.path == "/open":
            return web.Response(text="open")
        if request.headers.get("Authorization") not in ACCEPTED:
            raise web.HTTPUnauthorized
        if request.path in self.redirects:
            raise web.HTTPFound(self.redirects[request.path])
        if request.path not in self.pages:
            raise web.HTTPNotFound
        body, kind = self.pages[request.path]
        return web.Response(body=body, content_type=kind)

    def declared(self):
        return [
            {"kind": "pypi", "url": f"{self.url}/pypi/simple", "username": "reader", "password": PASSWORD},
            {"kind": "npm", "url": f"{self.url}/npm", "token": PASSWORD},
        ]


@pytest.fixture
async def start_index(tmp_path, monkeypatch):
    """Tools take 127.0.0.2 and index.test for remote hosts, and so go through their proxy."""
    runners = []

    async def start(scheme="http", host="127.0.0.2"):
        index, context = Index(), None
        if host == "index.test":
            look_up = socket.getaddrinfo
            monkeypatch.setattr(
                socket, "getaddrinfo", lambda _, *rest, **more: look_up("127.0.0.1", *rest, **more)
            )
        if scheme == "https":
            context, authority = impersonate([host], tmp_path)
            (tmp_path / "authority.pem").write_bytes(authority)
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        runners.append(web.ServerRunner(web.Server(index.answer)))
        await runners[-1].setup()
        await web.TCPSite(runners[-1], host, 0, ssl_context=context).start()
        index.port = runners[-1].addresses[0][1]
        index.publish(f"{scheme}://{host}:{index.port}")
        return index

    yield start
    for runner in runners:
        await runner.cleanup()

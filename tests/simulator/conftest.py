"""A simulated forge, seen from outside by plain HTTP and the git program."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import jwt
import pytest
from yarl import URL

from pipeline_worker.simulator.forges import simulate

ROWS = "".join(f"row {number}\n" for number in range(1, 41))
# Two hunks: new lines 7 to 14 with 10 and 11 added, and 28 to 34 with 31 added.
EDITED = ROWS.replace("row 10\n", "ten\nten and a half\n").replace("row 30\n", "thirty\n")


@dataclass
class Reply:
    status: int
    headers: Any
    body: bytes
    json: Any


@dataclass
class Scene:
    forge: Any
    repo: Any
    session: aiohttp.ClientSession
    folder: Path

    def __post_init__(self):
        self.on_github = self.forge.name == "github"
        self.token = self.forge.bot_token()
        self.author, self.maintainer, self.outsider = map(
            self.forge.add_user, ("author", "maintainer", "outsider")
        )
        self.repo.grant(self.author, "write")
        self.repo.grant(self.maintainer, "maintain")

    def pick(self, github, gitlab):
        return github if self.on_github else gitlab

    def app_jwt(self, **claims):
        settings, now = self.forge.environment(), int(time.time())
        usual = {"iat": now - 60, "exp": now + 300, "iss": settings["PIPELINE_WORKER_GITHUB__APP_ID"]}
        return jwt.encode(usual | claims, settings["PIPELINE_WORKER_GITHUB__PRIVATE_KEY"], "RS256")

    async def call(self, request, body=None, *, token=None):
        """`request` reads `GET /user`; a path that starts with `~` is under the repository."""
        method, path = request.split(" ")
        here = self.pick(f"/repos/{self.repo.path}", f"/projects/{self.repo.id}")
        root = "/api" if path == "/graphql" else self.pick("/api/v3", "/api/v4")
        url = path if "://" in path else self.forge.url + root + path.replace("~", here)
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with self.session.request(
            method, URL(url, encoded=True), json=body, headers=headers, allow_redirects=False
        ) as response:
            parsed = await response.json() if response.content_type == "application/json" else None
            return Reply(response.status, response.headers, await response.read(), parsed)

    async def get(self, path):
        reply = await self.call(f"GET {path}")
        assert reply.status == 200, reply.body
        return reply.json

    async def graphql(self, query, **variables):
        return (await self.call("POST /graphql", {"query": query, "variables": variables})).json

    async def post_comment(self, text):
        return await self.call(
            self.pick("POST ~/issues/1/comments", "POST ~/merge_requests/1/notes"), {"body": text}
        )

    async def open_change(self, branch="feature", user=None, **options):
        change = await self.repo.open_change(user or self.author, branch, {"rows.txt": EDITED}, **options)
        await self.forge.settle()
        return change

    def remote(self, token=None):
        return self.repo.url.replace("//", f"//x-access-token:{token or self.token}@") + ".git"

    async def shell(self, script):
        """Gives the exit code and all output. `$REMOTE` is the repository, with the bot's credentials."""
        identity = 'git() { command git -c user.name=bot -c user.email=bot@example.com "$@"; }'
        process = await asyncio.create_subprocess_shell(
            f"set -e; export GIT_TERMINAL_PROMPT=0; {identity}; REMOTE={self.remote()}; {script}",
            cwd=self.folder,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return process.returncode, output.decode()


@pytest.fixture(params=["github", "gitlab"])
def forge_name(request):
    return request.param


@pytest.fixture
def options():
    return {}


@pytest.fixture
async def scene(forge_name, options, tmp_path):
    async with simulate(forge_name, tmp_path, **options) as forge, aiohttp.ClientSession() as session:
        repo = await forge.create_repository("acme/shop", {"rows.txt": ROWS})
        yield Scene(forge, repo, session, tmp_path)

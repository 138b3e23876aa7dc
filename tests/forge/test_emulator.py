"""Our GitHub side against an emulator that others wrote, where a mistake shared with ours would show."""

import asyncio
import json
import os
import subprocess
import time
from dataclasses import dataclass
from typing import Any

import aiohttp
import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from benchmarks.service import free_port, until
from bot.web.app import create_app
from pipeline_worker.errors import BadInput, NotFound
from pipeline_worker.forge.admin import open_admin
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.github.manifest import manifest
from pipeline_worker.forge.signin import SignedOut, sign_ins
from pipeline_worker.settings import Settings
from pipeline_worker.store.connection import connect
from tests.web.deliveries import SECRET
from tests.web.test_receiver import queued

REPO = "/repos/maintainer/shop"
CALLBACK = "http://127.0.0.1/signin/github/callback"
VERIFIER = "v" * 64


def new_key():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def seed(key, hook_url):
    """The App has exactly the permissions and events of our manifest."""
    installation = {"installation_id": 70, "account": "maintainer", "repository_selection": "selected"}
    app = {"app_id": 7, "slug": "pipeline-worker", "name": "pipeline-worker", "private_key": key}
    app |= {"permissions": manifest()["default_permissions"], "events": manifest()["default_events"]}
    app |= {"webhook_url": hook_url, "webhook_secret": SECRET}
    client = {"client_id": "client", "client_secret": "secret", "name": "app", "redirect_uris": [CALLBACK]}
    github = {
        "users": [{"login": "maintainer"}],
        "repos": [{"owner": "maintainer", "name": name, "private": True} for name in ("shop", "other")],
        "apps": [app | {"installations": [installation | {"repositories": ["shop"]}]}],
        "oauth_apps": [client],
    }
    return {"tokens": {"maintainers-token": {"login": "maintainer", "scopes": ["repo"]}}, "github": github}


def enterprise_layout(session, port):
    """The emulator serves its API at the root, and any host but GitHub's own serves it under /api/v3."""

    async def forward(request):
        url = URL(f"http://127.0.0.1:{port}{request.raw_path.removeprefix('/api/v3')}", encoded=True)
        options = {"headers": request.headers, "data": await request.read() or None, "allow_redirects": False}
        async with session.request(request.method, url, **options) as answer:
            headers = {name: value for name, value in answer.headers.items() if name != "Transfer-Encoding"}
            return web.Response(status=answer.status, headers=headers, body=await answer.read())

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", forward)
    return app


@dataclass
class Emulator:
    url: str
    key: str
    session: aiohttp.ClientSession
    redis: Any

    def settings(self, client_secret="secret", **github):
        client = {"client_id": "client", "client_secret": client_secret}
        github = {"url": self.url, "app_id": 7, "private_key": self.key} | github
        return Settings(github=github, dashboard={"github": client})

    async def as_maintainer(self, method, path, **body):
        headers = {"Authorization": "Bearer maintainers-token"}
        url = f"{self.url}/api/v3{REPO}/{path}"
        async with self.session.request(method, url, json=body or None, headers=headers) as answer:
            assert answer.ok, await answer.text()
            return await answer.json()

    async def event(self, kind, **fields):
        """Waits for the receiver to queue it."""
        found = []

        async def arrived():
            events = [event for event in await queued(self.redis) if event.kind == kind]
            found.extend(e for e in events if all(getattr(e, name) == fields[name] for name in fields))
            return found

        await until(arrived, 20)
        return found[0]


@pytest.fixture
async def emulator(need, aiohttp_server, redis_url, tmp_path):
    program, key, port = need("emulate"), new_key(), free_port()
    receiver = await aiohttp_server(create_app(Settings(github={"webhook_secret": SECRET}), redis_url))
    (tmp_path / "seed.json").write_text(json.dumps(seed(key, str(receiver.make_url("/webhooks/github")))))
    async with aiohttp.ClientSession() as session, connect(redis_url) as redis:
        url = str((await aiohttp_server(enterprise_layout(session, port))).make_url(""))
        arguments = ["--service=github", "--host=127.0.0.1", f"--port={port}", "--seed=seed.json"]
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
            stdout=subprocess.PIPE,
        )
        try:
            await asyncio.wait_for(process.stdout.readuntil(f":{port}".encode()), 60)
            yield Emulator(url, key, session, redis)
        finally:
            process.kill()
            await process.wait()


async def test_the_app_signs_in_with_a_token_for_one_repository_and_another_key_is_refused(emulator):
    async with Forges(emulator.settings()) as forges:
        assert await forges.problems() == []
        repo = await forges.find("github", "maintainer/shop")
        assert repo.installation == 70
        assert await forges.open(repo).read_file("README.md") == b"# shop\n"
        with pytest.raises(NotFound, match="not installed on maintainer/other"):
            await forges.find("github", "maintainer/other")
    async with Forges(emulator.settings()) as forges:  # knowing only what a webhook says
        assert await forges.open(repo).default_branch() == "main"
        assert not await forges.open(repo).is_enrolled()  # the emulator's App has no owner
    async with emulator.session.get(f"{emulator.url}/_emulate/installation-tokens") as answer:
        tokens = (await answer.json())["installation_tokens"]
    assert [token["repository_ids"] for token in tokens] == [[repo.id]] * 2

    async with open_admin("github", emulator.settings(), time.time) as admin:
        assert [one.text for one in await admin.examine() if one.state == "failure"] == []
    async with Forges(emulator.settings(private_key=new_key())) as forges:
        [problem] = await forges.problems()
    assert "401" in problem
    assert "PRIVATE_KEY" in problem


async def test_its_signed_webhooks_become_events_that_lead_back_to_what_happened(emulator):
    issue = await emulator.as_maintainer("POST", "issues", title="Slow", body="Very.")
    number = issue["number"]
    await emulator.as_maintainer("POST", f"issues/{number}/labels", labels=["implement"])
    await emulator.as_maintainer("POST", f"issues/{number}/comments", body="@pipeline-worker help ✓")
    base = (await emulator.as_maintainer("GET", "branches/main"))["commit"]["sha"]
    await emulator.as_maintainer("POST", "git/refs", ref="refs/heads/topic", sha=base)
    pull = await emulator.as_maintainer("POST", "pulls", title="Topic", head="topic", base="main")
    check = await emulator.as_maintainer("POST", "check-runs", name="scan", head_sha=base)
    await emulator.as_maintainer(
        "PATCH", f"check-runs/{check['id']}", status="completed", conclusion="failure"
    )

    await emulator.event("issue-opened", issue=number)
    await emulator.event("issue", issue=number, labels=("implement",))
    await emulator.event("ci", sha=base, failed=True)
    opened = await emulator.event("opened", number=pull["number"], branch="topic", sha=base)
    asked = await emulator.event("comment", issue=number, text="@pipeline-worker")
    async with Forges(emulator.settings()) as forges:
        forge = forges.open(asked.repo)
        assert (await forge.comment(asked.comment)).body == "@pipeline-worker help ✓"
        assert await forge.can_write(asked.actor)
        assert (await forge.issue(number)).labels == ("implement",)
        assert (await forge.change(opened.number)).head == base
        answer = await forge.post(number, "Here is what I can do.", issue=True)
        assert answer.author == (await forge.identity()).user
        assert answer.author.bot


async def test_a_person_signs_in_once_with_a_code_and_a_wrong_client_secret_is_named(emulator):
    sign_in = sign_ins(emulator.settings())["github"]
    page = URL(sign_in.authorize_url(CALLBACK, "state", VERIFIER))
    assert (await emulator.session.get(page)).status == 200
    consent = {**page.query, "login": "maintainer"}
    back = await emulator.session.post(
        page.with_path("/login/oauth/callback"), data=consent, allow_redirects=False
    )
    code = URL(back.headers["Location"]).query["code"]

    with pytest.raises(BadInput, match="CLIENT_SECRET"):
        await sign_ins(emulator.settings("wrong"))["github"].redeem(code, CALLBACK, VERIFIER)
    assert (await sign_in.user(await sign_in.redeem(code, CALLBACK, VERIFIER))).login == "maintainer"
    with pytest.raises(SignedOut, match="bad_verification_code"):
        await sign_in.redeem(code, CALLBACK, VERIFIER)

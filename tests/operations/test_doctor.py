"""What `doctor` says of tokens, of Redis, and when the sandbox cannot start."""

import asyncio
import json
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from benchmarks.service import COMMAND
from pipeline_worker.forge.admin import open_admin
from pipeline_worker.settings.load import load_settings
from pipeline_worker.store.connection import connect
from pipeline_worker.store.redis.health import examine_redis

TODAY = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("forge", ["github", "gitlab"])
@pytest.mark.parametrize(
    ("scopes", "ends", "complaints"),
    [
        (["repo", "api"], "2030-06-01", []),
        (["repo", "api"], "2030-01-10", [("warning", "The token expires on 2030-01-10")]),
        (["gist", "read_api"], "2030-06-01", [("failure", "The token lacks the scope")]),
    ],
)
async def test_a_token_that_ends_soon_or_lacks_its_scope_is_named(forge, scopes, ends, complaints):
    async def answer(_request):
        headers = {"X-OAuth-Scopes": ", ".join(scopes)}
        headers["GitHub-Authentication-Token-Expiration"] = f"{ends} 08:00:00 UTC"
        body = {"id": 1, "login": "bot", "username": "bot", "scopes": scopes, "expires_at": ends}
        return web.json_response(body, headers=headers)

    (app := web.Application()).router.add_get("/{path:.*}", answer)
    async with TestServer(app) as server:
        given = {"URL": str(server.make_url("")), "TOKEN": "dummy"}
        variables = {f"PIPELINE_WORKER_{forge.upper()}__{name}": value for name, value in given.items()}
        async with open_admin(forge, load_settings(environment=variables), lambda: TODAY) as admin:
            found = [one for one in await admin.examine() if one.state != "ok"]

    for one, (state, words) in zip(found, complaints, strict=True):
        assert (one.state, one.text[: len(words)]) == (state, words)


async def test_a_redis_that_would_lose_events_is_named(redis_url):
    async with connect(redis_url) as redis:
        real = await redis.info()
        for info, words in (
            ({"aof_enabled": 0}, "appendonly yes"),
            ({"aof_enabled": 1, "aof_last_write_status": "err"}, "Check its disk"),
            ({"maxmemory": 1, "maxmemory_policy": "allkeys-lru"}, "noeviction"),
        ):
            assert info.keys() <= real.keys()
            redis.info = lambda info=info: asyncio.sleep(0, real | info)
            assert any(words in one.text and one.state != "ok" for one in await examine_redis(redis))


async def test_a_sandbox_that_cannot_start_hides_no_other_check(tmp_path):
    environment = {
        "HOME": str(tmp_path),
        "PATH": str(tmp_path),
        "PIPELINE_WORKER_SANDBOX__MODE": "bubblewrap",
    }
    doctor = await asyncio.create_subprocess_exec(
        COMMAND, "doctor", "--json", env=environment, stdout=asyncio.subprocess.PIPE
    )
    checks = json.loads((await doctor.communicate())[0])["checks"]

    assert doctor.returncode == 1
    assert [one["about"] for one in checks if one["state"] == "failure"] == ["Sandbox", "Agent", "Forge"]

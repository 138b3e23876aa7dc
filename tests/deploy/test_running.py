"""The product, started as each deployment file says, from what the set-up page exports, fixes a change."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest

from benchmarks.service import Process, free_port, until
from bot.setup.export import exported
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.store.connection import connect
from tests.deploy.chart import ROOT, Container, by_name
from tests.world import BUGGY, CHECKS, FIXED, JOBS, PROJECT


class Stage:
    def __init__(self, stack, forge, model, folder):
        self.stack, self.forge, self.model, self.folder = stack, forge, model, folder
        self.port = free_port()

    @property
    def variables(self):
        own = {"PIPELINE_WORKER_SANDBOX__SETUP_HOSTS": "[]"}
        return self.forge.environment() | self.model.environment() | own

    def export(self, file, **more):
        return exported(load_settings(environment=self.variables | more), file)

    async def start(self, argv, env, *ready):
        log = self.folder / f"{time.monotonic_ns()}.log"
        own = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.folder / "home"),
        }
        with log.open("wb") as sink:
            handle = await asyncio.create_subprocess_exec(
                *argv, env=own | env, cwd=self.folder, stdout=sink, stderr=sink
            )
        process = Process(handle, log)
        self.stack.push_async_callback(process.end)
        await until(lambda: handle.returncode is not None or all(one in log.read_text() for one in ready))
        assert handle.returncode is None, log.read_text()
        return process

    async def see_a_fix(self):
        self.forge.send_webhooks_to(f"http://127.0.0.1:{self.port}")
        files = PROJECT | {".pipeline-worker.yml": CHECKS}
        repo = await self.forge.create_repository("acme/shop", files, JOBS)
        self.model.will(write={"total.sh": FIXED}, answer={})
        change = await repo.open_change(self.forge.owner, "feature", {"total.sh": BUGGY})
        await until(lambda: any("**Fixed.**" in comment.body for comment in change.bot_comments))
        assert len(await change.bot_commits()) == 1


@pytest.fixture
async def stage(request, tmp_path, model):
    async with simulate(request.param, tmp_path) as forge, AsyncExitStack() as stack:
        yield Stage(stack, forge, model, tmp_path)


async def status(url):
    async with aiohttp.request("GET", url) as response:
        return response.status


async def start_halves(stage, render, values, more_secrets=None, **more):
    values = values | {"web": {"port": stage.port}, "worker": {"port": free_port()}}
    objects = render(values) | by_name(stage.export("secrets.yml", **more)) | (more_secrets or {})
    web, worker = (Container(objects, half, stage.folder / half) for half in ("web", "worker"))
    await asyncio.gather(
        stage.start(web.argv, web.env, '"listening"'), stage.start(worker.argv, worker.env, '"working"')
    )
    return objects, web, worker


@pytest.mark.parametrize("stage", ["github"], indirect=True)
async def test_the_chart_with_its_own_redis(stage, render, need):
    need("bwrap"), need("redis-server")
    values = {"bubblewrap": {"enabled": True}, "redis": {"port": free_port()}}
    objects, web, worker = await start_halves(
        stage, render, values, PIPELINE_WORKER_REDIS_URL="unix:///laptop"
    )
    redis = Container(objects, "redis", stage.folder / "redis")

    async def probes():
        urls = [half.probe_url(kind) for kind in ("liveness", "readiness") for half in (web, worker)]
        return await asyncio.gather(*map(status, urls))

    assert await probes() == [200, 200, 503, 503]
    await stage.start([*redis.argv, "--bind", "127.0.0.1"], redis.env, "Ready to accept")
    await stage.see_a_fix()

    assert await probes() == [200] * 4
    for name in ("PIPELINE_WORKER_GITHUB__PRIVATE_KEY", "PIPELINE_WORKER_AGENT__API_KEY"):
        assert worker.env[name] not in str(web.env.values()).replace("\\n", "\n")
    probe, path = redis.spec["readinessProbe"]["exec"]["command"], {"PATH": os.environ["PATH"]}
    assert [subprocess.run(probe, env=path | login).returncode for login in (redis.env, {})] == [0, 1]
    async with connect(worker.env["PIPELINE_WORKER_REDIS_URL"]) as client:
        kept = await client.config_get("appendonly", "appendfsync", "maxmemory-policy")
    assert sorted(kept.values()) == ["always", "noeviction", "yes"]


@pytest.mark.parametrize("stage", ["gitlab"], indirect=True)
async def test_the_chart_with_a_redis_over_tls_a_private_authority_and_a_proxy(company, stage, render, need):
    port = free_port()
    argv = [
        need("redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--requirepass",
        "dummy/password",
    ]
    await stage.start(argv, {}, "Ready to accept")
    tls_port = int((await company.with_tls(f"redis://127.0.0.1:{port}")).rpartition(":")[2])
    stage.forge.url = company.beyond_proxy(await company.with_tls(stage.forge.url))
    stage.forge.storage_url = await company.with_tls(stage.forge.storage_url)
    await company.use_proxy()
    secret = {"stringData": {"password": "dummy%2Fpassword", "url": os.environ["HTTPS_PROXY"]}}
    values = {
        "redis": {
            "bundled": False,
            "existingSecret": "ours",
            "port": tls_port,
            "external": {"host": "127.0.0.1"},
        },
        "privateCA": {"pem": company.authority_file.read_text()},
        "proxy": {"existingSecret": "ours"},
    }

    await start_halves(stage, render, values, {"Secret/ours": secret})
    await stage.see_a_fix()

    assert set(company.asked) == {stage.forge.url.removeprefix("https://")}


@pytest.mark.parametrize("stage", ["gitlab"], indirect=True)
async def test_the_procfile_under_honcho(stage, redis_url):
    shutil.copy(ROOT / "Procfile", stage.folder)
    argv = ["honcho", "start", "--port", str(stage.port), "--concurrency", "worker=2"]

    honcho = await stage.start(argv, stage.variables | {"REDIS_URL": redis_url}, '"listening"', '"working"')
    await stage.see_a_fix()
    await honcho.end()

    assert honcho.log.read_text().count("stopped (rc=") == 3
    assert "Traceback" not in honcho.log.read_text()


@pytest.mark.parametrize("stage", ["github"], indirect=True)
async def test_the_compose_file(stage, need):
    shutil.copy(ROOT / "compose.yaml", stage.folder)
    for file in ("web.env", "worker.env"):
        (stage.folder / file).write_text(stage.export(file))
    (stage.folder / ".env").write_text("REDIS_PASSWORD=dummy\n")
    argv = [need("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.run(argv, cwd=stage.folder, capture_output=True, check=True).stdout)[
        "services"
    ]
    redis_port = str(free_port())
    store = [*services["redis"]["command"], "--bind", "127.0.0.1", "--port", redis_port]
    await stage.start(store, {}, "Ready to accept")

    async def start(half, port, ready):
        moved = {"8000": str(port), "0.0.0.0": "127.0.0.1"}
        env = services[half]["environment"]
        url = env["PIPELINE_WORKER_REDIS_URL"].replace("@redis:6379", f"@127.0.0.1:{redis_port}")
        command = [moved.get(word, word) for word in services[half]["command"]]
        await stage.start(["pipeline-worker", *command], env | {"PIPELINE_WORKER_REDIS_URL": url}, ready)
        assert await status(services[half]["healthcheck"]["test"][-1].replace("8000", str(port))) == 200

    await asyncio.gather(start("web", stage.port, '"listening"'), start("worker", free_port(), '"working"'))
    await stage.see_a_fix()

    assert "PIPELINE_WORKER_GITHUB__PRIVATE_KEY" not in services["web"]["environment"]
    assert "ports" not in services["redis"]


def test_the_actions_workflow_lints(need):
    workflows = list(ROOT.glob(".github/workflows/*.yml"))

    result = subprocess.run([need("actionlint"), *workflows], capture_output=True, text=True)

    assert workflows
    assert result.returncode == 0, result.stdout

"""The commands that operators run, as real processes."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.service import COMMAND, Process, free_port, until
from bot.cli import signals
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.simulator.model import scripted_model
from tests.world import BUGGY, CHECKS, FIXED, JOBS, PROJECT

ROOT = Path(__file__).parents[2]


def run(*arguments, env=None, **options):
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **(env or {})}
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, **options)


async def test_serve_with_no_settings_starts_says_what_is_missing_and_stops_cleanly(tmp_path):
    (tmp_path / "workers").mkdir()
    (tmp_path / "workers/__init__.py").write_text("raise SystemExit('imported from the current folder')")

    serve = await Process.start(tmp_path, {}, "serve", "--port", "0", ready="Still to be configured")

    assert await serve.end(signal.SIGINT) == 0
    assert "No forge is configured" in serve.log.read_text()
    assert "ANTHROPIC_API_KEY" in serve.log.read_text()
    assert "Traceback" not in serve.log.read_text()


async def test_a_worker_names_what_does_not_work_and_stops_though_redis_is_away(tmp_path):
    async with simulate("gitlab", tmp_path) as forge:
        settings = forge.environment() | {
            "REDIS_URL": f"unix://{tmp_path}/none",
            "PIPELINE_WORKER_GITLAB__TOKEN": "wrong",
            "PIPELINE_WORKER_GITHUB__URL": forge.url,
            "PIPELINE_WORKER_GITHUB__APP_ID": "1",
            "PIPELINE_WORKER_GITHUB__PRIVATE_KEY": str(tmp_path / "missing.pem"),
        }

        worker = await Process.start(tmp_path, settings, "worker", ready='"working"')

    assert await worker.end() == 0
    for said in ("Redis is not usable", "GITLAB__TOKEN is current", "neither a PEM key nor"):
        assert said in worker.log.read_text()


async def test_stopping_does_not_wait_for_tidying_that_hangs(monkeypatch):
    monkeypatch.setattr(signals, "TIDYING_SECONDS", 0)

    async def job():
        signal.raise_signal(signal.SIGTERM)
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.Event().wait()

    async def work():
        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(job())

    assert not await signals.until_stopped(work())


async def test_promise_1_serve_finishes_its_work_after_kill_9(tmp_path):
    async with simulate("gitlab", tmp_path) as forge, scripted_model() as model:
        settings = forge.environment() | model.environment() | {"PIPELINE_WORKER_WORKER__LEASE_SECONDS": "3"}
        settings["PIPELINE_WORKER_SANDBOX__SETUP_HOSTS"] = "[]"
        forge.send_webhooks_to(f"http://127.0.0.1:{(port := free_port())}")
        repo = await forge.create_repository("acme/shop", PROJECT | {".pipeline-worker.yml": CHECKS}, JOBS)
        model.will(answer={}, hold=asyncio.Event())
        model.will(write={"total.sh": FIXED}, answer={})

        first = await Process.start(tmp_path, settings, "serve", "--port", str(port), ready="Ready.")
        try:
            change = await repo.open_change(forge.owner, "feature", {"total.sh": BUGGY})
            await model.turn_started()
        finally:
            await first.end(signal.SIGKILL)
        second = await Process.start(tmp_path, settings, "serve", "--port", str(port), ready="Ready.")
        try:
            await until(lambda: any("**Fixed.**" in comment.body for comment in change.bot_comments))
            activity = await asyncio.to_thread(
                run, COMMAND, "activity", "acme/*", env={"HOME": str(tmp_path / "home")}
            )
        finally:
            await second.end()

    assert len(await change.bot_commits()) == 1
    assert f"acme/shop !1  Pushed {change.head[:7]}" in activity.stdout


def test_the_version_is_the_packages():
    printed = run(COMMAND, "--version").stdout.strip()

    assert f'version = "{printed}"' in (ROOT / "pyproject.toml").read_text()


def test_an_agent_program_is_refused_where_there_is_no_sandbox():
    settings = {"AGENT__NAME": "command", "AGENT__COMMAND": '["true"]', "SANDBOX__MODE": "no-execution"}

    result = run(
        COMMAND, "serve", "--port", "0", env={f"PIPELINE_WORKER_{k}": v for k, v in settings.items()}
    )

    assert result.returncode == 2
    assert "sandbox.mode" in result.stderr


@pytest.mark.parametrize(("forge", "source"), [("github", "wheel"), ("gitlab", "git")])
def test_the_demo_is_green_when_installed_elsewhere(forge, source, tmp_path):
    """Only our own package is installed afresh; its dependencies are this environment's."""
    copy, site = tmp_path / "source", tmp_path / "site"
    ignore = shutil.ignore_patterns(".*", "__pycache__", "tests")
    shutil.copytree(ROOT, copy, ignore=ignore)
    pip = [sys.executable, "-m", "pip", "-qq"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path, copy, check=True)
        [target] = tmp_path.glob("*.whl")
    else:
        commit = (
            "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm Copy"
        )
        run("sh", "-c", commit, cwd=copy, check=True)
        target = f"git+file://{copy}"
    run(*pip, "install", *offline, "--target", site, target, check=True)
    shutil.rmtree(copy)

    result = run(
        site / "bin/pipeline-worker",
        "demo",
        "--forge",
        forge,
        "--dir",
        "out",
        cwd=tmp_path,
        env={"PYTHONPATH": str(site)},
    )

    assert (result.returncode, result.stderr) == (0, "")
    for shown in (
        "SCRIPTED",
        "with no model",
        "Verified:",
        "passed on a rerun",
        "has held this patch",
        "Fixed in ",
        ", approved",
        "labelled pipeline-worker:implement, in_review",
    ):
        assert shown in result.stdout
    log = run("git", "log", "--all", "--format=%s", cwd=tmp_path / "out/origin.git").stdout
    assert "fix: take the discount off the total" in log


def test_the_demo_fails_when_a_real_model_leaves_ci_red():
    agent = {
        "PIPELINE_WORKER_AGENT__NAME": "command",
        "PIPELINE_WORKER_AGENT__COMMAND": '["echo", "No idea."]',
    }

    result = run(COMMAND, "demo", env=agent)

    assert result.returncode == 1
    assert "SCRIPTED" not in result.stdout
    assert "CI did not turn green on #2" in result.stderr

"""Fixtures for every test: a clean environment, the shared data, system programs and a real Redis."""

import os
import shutil
import subprocess
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import pytest
import redis
from hypothesis import settings
from structlog.testing import capture_logs

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

IN_CI = bool(os.environ.get("CI"))
KEPT_VARIABLES = ("PATH", "LANG", "TMPDIR", "CI")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of real payloads, API specs, CI logs and patches")


def unavailable(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No test may pick up the keys, logins or settings of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name not in KEPT_VARIABLES and not name.startswith("PYTEST_"):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None:
        unavailable("needs the real data: make test DATA=FOLDER")
    return folder.resolve()


@pytest.fixture(scope="session")
def need():
    """`need("bwrap")` gives a system program's path. Without it the test skips, or in CI fails."""
    return lambda program: shutil.which(program) or unavailable(f"needs {program} on PATH")


def answers(url):
    with suppress(redis.ConnectionError), redis.from_url(url) as client:
        return client.ping()
    return False


@pytest.fixture(scope="session")
def redis_server():
    from pipeline_worker.store.embedded import server_program

    # Not under tmp_path: a socket's path may have only about 100 characters.
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/redis.sock"
        argv = [server_program(), "--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as server:
            while not answers(f"unix://{socket}"):
                assert server.poll() is None, "Redis did not start"
                time.sleep(0.01)
            yield f"unix://{socket}"
            server.terminate()


@pytest.fixture
def redis_url(redis_server):
    with redis.from_url(redis_server) as client:
        client.flushall()
    return redis_server


@pytest.fixture(params=["github", "gitlab"])
async def world(request, tmp_path, redis_url):
    """The whole service on each forge. The mark `forge_options(...)` sets the forge up otherwise."""
    from tests.world import open_world

    marker = request.node.get_closest_marker("forge_options")
    with capture_logs() as logs:
        async with open_world(
            request.param, tmp_path, redis_url, **(marker.kwargs if marker else {})
        ) as world:
            world.logs = logs
            yield world
    for entry in logs:
        print(entry["event"], entry.get("problem", ""))
        if isinstance(error := entry.get("exc_info"), BaseException):
            traceback.print_exception(error)
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
    assert world.forge.unknown_requests == []
    assert world.model.unexpected == []
    assert [action for user, action in world.forge.quick_actions if user == world.forge.bot] == []
    assert [name for user, name in world.forge.mentions if user == world.forge.bot] == []

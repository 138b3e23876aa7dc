"""Promise 4, and the limits. Every secret here is a dummy, and every server is the test's own."""

import asyncio
import os
import socket
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pipeline_worker.errors import BadInput
from pipeline_worker.git import folders
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.sandbox.protocol import Command
from pipeline_worker.settings import Settings
from tests.git.origin import Link

SECRET = "dummy-secret-value"
FILES = {"a": "1", "folder/b": "2"}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


class Sleepers:
    """A script that leaves detached processes behind, and a way to find those of them that still live."""

    def __init__(self):
        self.seconds = f"600.{uuid.uuid4().int % 10**9}"
        self.script = f"setsid sleep {self.seconds} >/dev/null 2>&1 & sleep {self.seconds} &"

    def alive(self):
        return [
            each
            for each in psutil.process_iter(["cmdline"])
            if each.info["cmdline"] == ["sleep", self.seconds]
        ]


async def test_repository_code_never_sees_a_secret_or_another_repository(
    check_out, origin, cache, tmp_path, monkeypatch
):
    monkeypatch.setenv("PIPELINE_WORKER_GITHUB__TOKEN", SECRET)
    key = tmp_path / "app.pem"
    key.write_text(SECRET)
    other = origin.commit({"private": SECRET}, branch="other")
    async with cache.open("github:2", origin.remote) as clone:
        await clone.fetch(other)
    await cache.settle()
    workspace = await check_out({"link": Link(str(key))})

    seen = await workspace.sh("env; cat link /proc/[0-9]*/environ /proc/[0-9]*/cmdline .git/config || true")

    assert "HOME=/job/home" in seen
    assert SECRET not in seen
    assert origin.password not in seen
    for hidden in (key, tmp_path / "data", Path.home(), Path(__file__)):
        await workspace.sh(f"test -e {hidden}", ok=False)
    await workspace.sh(f"git cat-file -e {other}", ok=False)
    assert "pytest" not in await workspace.sh("cat /proc/[0-9]*/comm")


async def test_the_workers_sockets_are_out_of_reach(check_out):
    workspace = await check_out(FILES)
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(f"{folder}/redis.sock", family=socket.AF_UNIX) as unix,
    ):
        for server in (tcp, unix):
            script = f"import socket; socket.socket({server.family.value}).connect({server.getsockname()!r})"
            finished = await workspace.run(Command(["python", "-c", script], 60))
            assert b"ConnectionRefusedError" in finished.stderr or b"FileNotFoundError" in finished.stderr

    assert await workspace.sh("python -c 'import socket; print(socket.if_nameindex())'") == "[(1, 'lo')]"


async def test_only_the_jobs_own_folders_are_writable(check_out, tmp_path):
    workspace = await check_out(FILES)
    (tmp_path / "agent").mkdir()

    await workspace.sh('touch new ~/new /tmp/new "$TMPDIR/new" /dev/shm/new')
    await workspace.sh("touch a", writable=False, ok=False)
    for folder in (
        "/",
        "/usr",
        f"{sys.prefix}/bin",
        tmp_path / "agent",
        "$(cat .git/objects/info/alternates)",
    ):
        await workspace.sh(f"test -d {folder}; test ! -w {folder}", mounts=[tmp_path / "agent"])


@pytest.mark.parametrize("nested", [False, True])
async def test_the_workers_git_never_reads_the_jobs_configuration(check_out, changes, tmp_path, nested):
    workspace, marker = await check_out(FILES), tmp_path / "ran"
    enter = "mkdir in; cd in; git init -q; echo 1 > a; git add a; git commit -qm a"

    await workspace.sh(f"""
        export EMAIL=author@example.com GIT_AUTHOR_NAME=author GIT_COMMITTER_NAME=author
        printf 2 > a; {enter if nested else ":"}
        for key in core.fsmonitor filter.x.clean filter.x.smudge; do git config $key 'touch {marker}'; done
        echo '* filter=x' > .git/info/attributes
        printf '#!/bin/sh\\ntouch {marker}' > .git/hooks/post-index-change; chmod +x .git/hooks/*
        printf 2 > a""")

    for _ in range(2):
        assert await changes(workspace) == {"a": b"2"}
    await workspace.switch(workspace.base)
    assert not marker.exists()


async def test_the_worker_follows_no_symlink_out_of_a_job(check_out, changes, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "b").write_text(SECRET)
    workspace = await check_out(FILES)

    await workspace.sh(f"rm -r a folder .git; for to in folder .git ~/dir; do ln -s {outside} $to; done")
    await workspace.sh(f"ln -s {outside}/b a; ln -s {outside}/b ~/file")

    assert await changes(workspace) == {"a": bytes(outside / "b"), "folder": bytes(outside), "folder/b": None}
    await workspace.write_home("dir/b", b"ours")
    await workspace.write_home("file", b"ours")
    await workspace.switch(workspace.base)
    assert await workspace.sh("cat folder/b ~/dir/b ~/file") == "2oursours"
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"b": SECRET}


async def test_the_operators_tools_work_without_the_settings_beside_them(check_out, tmp_path, monkeypatch):
    home = tmp_path / "home"
    program(home / ".cargo/bin/plain", "echo plain")
    program(
        home / ".local/share/tools/linked/bin/linked", 'cat "$(dirname "$(readlink -f "$0")")/../lib/text"'
    )
    program(home / ".local/bin/unused", "")
    (home / ".local/share/tools/linked/lib").mkdir()
    (home / ".local/share/tools/linked/lib/text").write_text("linked\n")
    (home / ".local/bin/linked").symlink_to(home / ".local/share/tools/linked/bin/linked")
    program(tmp_path / "sdk/bin/extra", f"cat {tmp_path}/sdk/version")
    (tmp_path / "sdk/version").write_text("extra")
    for name in (".cargo/credentials.toml", ".local/share/token", ".netrc"):
        (home / name).write_text(SECRET)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/.local/bin:{home}:.:{os.environ['PATH']}")
    workspace = await check_out(FILES, toolchains=[tmp_path / "sdk"])

    assert await workspace.sh("ruff --version >/dev/null; plain; linked; extra") == "plain\nlinked\nextra"
    assert await workspace.sh(f"grep -rl {SECRET} {home} || true") == ""
    with pytest.raises(BadInput, match="toolchains"):
        await check_out(FILES, toolchains=[tmp_path])


@pytest.mark.parametrize("unconfined", [False, True])
async def test_a_port_is_relayed_to_a_socket(check_out, unconfined, unused_tcp_port):
    async def shout(reader, writer):
        writer.write((await reader.read()).upper())
        writer.close()

    client = f"""import socket, sys
with socket.create_connection(("127.0.0.1", {unused_tcp_port})) as peer:
    peer.sendall(sys.stdin.buffer.read()); peer.shutdown(socket.SHUT_WR); print(peer.makefile().read())"""
    workspace = await check_out(FILES, unconfined=unconfined)
    with tempfile.TemporaryDirectory() as folder:
        async with await asyncio.start_unix_server(shout, f"{folder}/s"):
            ports = {unused_tcp_port: Path(folder, "s")}
            finished = await workspace.run(Command(["python", "-c", client], 60, b"a" * 500_000, ports=ports))
            missing = await workspace.run(Command(["no-such-program"], 60, ports=ports))

    assert finished.stdout == b"A" * 500_000 + b"\n"
    assert missing.exit_code == 127


@pytest.mark.parametrize(
    ("limit", "settings", "script"),
    [
        (
            "memory",
            {"memory_mb": 64},
            "for n in 1 2 3; do python -c 'x = b\"x\" * (30 << 20); input()' </tmp/p & done",
        ),
        ("disk", {"disk_mb": 20}, "for n in a ~/b $TMPDIR/c; do head -c 15M /dev/urandom > $n; done"),
        ("output", {"output_mb": 1}, "head -c 5M /dev/zero"),
    ],
)
async def test_a_command_is_stopped_at_a_limit(check_out, limit, settings, script):
    workspace = await check_out(FILES, **settings)

    finished = await workspace.sh(f"mkfifo /tmp/p; exec 3<>/tmp/p; {script}; sleep 600", ok=False)

    assert (finished.limit, finished.timed_out) == (limit, False)
    assert f"sandbox.{next(iter(settings))}".encode() in finished.stderr
    assert len(finished.stdout) <= 1 << 20


async def test_processes_are_limited(check_out):
    workspace = await check_out(FILES, processes=16)

    finished = await workspace.sh("for n in $(seq 40); do sleep 600 & done; wait", ok=False)

    # The kernel refuses the fork, except to root, whom the supervisor stops.
    assert finished.limit == "processes" or b"fork" in finished.stderr


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel"])
async def test_no_process_outlives_its_command(check_out, ending):
    workspace, sleepers = await check_out(FILES), Sleepers()
    script = f"{sleepers.script} while [ ! -e stop ]; do sleep 0.02; done"
    running = asyncio.create_task(
        workspace.run(Command(["sh", "-c", script], 1 if ending == "timeout" else 60))
    )
    await until(lambda: len(sleepers.alive()) == 2 or running.done())

    if ending == "exit":
        (await workspace.path() / "stop").touch()
    elif ending == "cancel":
        running.cancel()
    with suppress(asyncio.CancelledError):
        assert (await running).timed_out == (ending == "timeout")

    assert running.cancelled() == (ending == "cancel")
    assert not sleepers.alive()


WORKER = """
import asyncio, sys
from pathlib import Path
from pipeline_worker.git import GitCache
from pipeline_worker.model import Remote
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.sandbox.protocol import Command
from pipeline_worker.settings import Settings

async def work(data, url, commit, script):
    async def remote():
        return Remote(url, "", "")
    sandbox = await Sandbox.create(Settings(data_dir=data))
    async with GitCache(Path(data)).open("key", remote) as clone, sandbox.workspace(clone, commit) as job:
        await job.run(Command(["sh", "-c", script], 60))

asyncio.run(work(*sys.argv[1:]))
"""


async def test_a_killed_worker_leaves_no_process_and_no_folder(check_out, origin, tmp_path):
    base, sleepers, data = (await check_out(FILES)).base, Sleepers(), tmp_path / "killed"
    script = f"mkdir -p closed/inner; chmod 0 closed; {sleepers.script} wait"
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", WORKER, data, origin.url, base, script
    )
    await until(lambda: len(sleepers.alive()) == 2)
    assert list(data.glob("sandbox/jobs/*"))

    worker.kill()
    await worker.wait()

    await until(lambda: not (sleepers.alive() or [*data.glob("sandbox/jobs/*"), *data.glob("clones/*")]))


async def test_start_up_clears_abandoned_folders_but_not_a_live_workers(tmp_path):
    jobs = tmp_path / "sandbox/jobs"
    (jobs / "abandoned/checkout").mkdir(parents=True)

    async with folders.throwaway(jobs) as live:
        await Sandbox.create(Settings(data_dir=tmp_path))
        assert list(jobs.iterdir()) == [live]

    assert not list(jobs.iterdir())


async def test_without_bubblewrap_nothing_is_executed_and_start_up_says_why(tmp_path, monkeypatch):
    program(tmp_path / "bin/bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")

    sandbox = await Sandbox.create(Settings(data_dir=tmp_path / "data"))

    assert sandbox.mode == "no-execution"
    assert "No permissions to create new namespace" in sandbox.describe()
    assert "Install bubblewrap" in sandbox.describe()
    with pytest.raises(BadInput, match="No permissions"):
        await Sandbox.create(Settings(data_dir=tmp_path / "data", sandbox={"mode": "bubblewrap"}))

"""A user at their desk: a clone of a simulated forge's repository, a scripted model, and the real command."""

import asyncio
import contextlib
import io
import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
import structlog

from benchmarks.service import until
from bot.cli import main
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.simulator.model import scripted_model
from tests.world import CHECKS, JOBS, PROJECT
from workers.local.opening import open_local

PROGRAM = str(Path(sys.executable).with_name("pipeline-worker"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Process:
    """Its output goes to files, which can be read while it runs."""

    def __init__(self, popen, out, err):
        self.popen, self._out, self._err = popen, out, err

    @property
    def out(self):
        return self._out.read_text()

    def signal(self, number):
        self.popen.send_signal(number)

    async def finished(self):
        await until(lambda: self.popen.poll() is not None, 120)
        return Ran(self.popen.returncode, self.out, self._err.read_text())


class Desk:
    until = staticmethod(until)

    def __init__(self, root, model, forge=None):
        self.root, self.model, self.forge, self.repo = root, model, forge, None
        self.folder, self.home = root / "shop", root / "home"
        self.folder.mkdir()
        self.home.mkdir()
        (self.home / ".gitconfig").write_text(
            "[user]\nname = The Author\nemail = author@example.com\n[init]\ndefaultBranch = main\n"
        )
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(root),
            **model.environment(),
        }
        self.set(local__poll_seconds="0.05")
        self.processes = []
        if forge:
            self.user, self.maintainer = forge.add_user("author"), forge.add_user("maintainer")
            self.token = forge.token_for(self.user)
            self.set(**{f"{forge.name}__url": forge.url, f"{forge.name}__token": self.token})

    def set(self, **settings):
        """`set(local__review="true")` sets PIPELINE_WORKER_LOCAL__REVIEW; "" unsets."""
        self.environment |= {f"PIPELINE_WORKER_{name.upper()}": value for name, value in settings.items()}

    @property
    def settings(self):
        return load_settings(environment=self.environment)

    # The project

    async def project(self, files=None, *, config="", checks=CHECKS, jobs=JOBS, path="acme/shop", **options):
        """A repository whose one test passes, cloned into `folder`. The user's git can fetch and push."""
        files = {**PROJECT, ".pipeline-worker.yml": checks + config, **(files or {})}
        self.repo = await self.forge.create_repository(path, files, jobs, **options)
        for user in (self.user, self.maintainer):
            self.repo.grant(user, "write")
        helper = f"!f() {{ echo username=author; echo password={self.token}; }}; f"
        self.git("config", "--global", f"credential.{self.forge.url}.helper", helper)
        await self.remote_git("clone", "-q", f"{self.repo.url}.git", ".")
        return self.repo

    def git(self, *args):
        """Not for what talks to the forge, which answers on this same event loop: use `remote_git`."""
        done = subprocess.run(["git", *args], cwd=self.folder, env=self.environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").strip()

    async def remote_git(self, *args):
        return await asyncio.to_thread(self.git, *args)

    def write(self, files):
        """Text, bytes, or None to delete."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def script_agent(self, script):
        """The `command` agent: shell text that gets the prompt on stdin."""
        (file := self.root / "agent.sh").write_text(script)
        self.no_agent()
        self.set(agent__name="command", agent__command=json.dumps(["/bin/sh", str(file)]))

    def no_agent(self):
        self.environment = {name: value for name, value in self.environment.items() if "_AGENT__" not in name}

    # The command

    @contextlib.contextmanager
    def seated(self):
        """This process has the user's environment and folder, and no other."""
        with patch.dict(os.environ, self.environment, clear=True), contextlib.chdir(self.folder):
            yield

    @contextlib.asynccontextmanager
    async def local(self, **options):
        with self.seated():
            async with open_local(self.settings, self.folder, in_place=not self.forge, **options) as local:
                yield local

    async def run(self, *args):
        """In this process, with no terminal."""
        return await self.call(main, list(map(str, args)))

    async def call(self, function, *args, **options):
        """A command's function, or `carry_out`."""
        out, err, code = io.StringIO(), io.StringIO(), 0

        def command():
            try:
                function(*args, **options)
            except SystemExit as exit:
                return exit.code
            return 0

        config, root = structlog.get_config(), logging.getLogger()
        with (
            self.seated(),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            patch.multiple(root, handlers=[], level=root.level),
        ):
            try:
                code = await asyncio.to_thread(command)
            finally:
                structlog.configure(**config)
                for handler in root.handlers:
                    handler.close()
        print(out.getvalue(), err.getvalue())
        return Ran(code or 0, out.getvalue(), err.getvalue())

    async def spawn(self, *args, program=(PROGRAM,)):
        """In a real process."""
        out, err = (self.root / f"{name}{len(self.processes)}" for name in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            popen = subprocess.Popen(
                [*program, *map(str, args)],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.processes.append(popen)
        return Process(popen, out, err)

    def leave(self):
        for popen in self.processes:
            popen.kill()
            popen.wait()
        logged = [
            line for log in self.root.glob("**/local/log.jsonl") for line in log.read_text().splitlines()
        ]
        for entry in map(json.loads, logged):
            print(entry["event"], entry.get("exception", entry))
        assert [line for line in logged if json.loads(line)["level"] == "error"] == []
        assert self.model.unexpected == []


@pytest.fixture(params=["github", "gitlab"])
async def desk(request, tmp_path):
    marker = request.node.get_closest_marker("forge_options")
    options = {"personal_token": True, **(marker.kwargs if marker else {})}
    async with simulate(request.param, tmp_path, **options) as forge, scripted_model() as model:
        desk = Desk(tmp_path, model, forge)
        yield desk
        desk.leave()
    assert forge.unknown_requests == []


@pytest.fixture
async def folder_desk(tmp_path):
    async with scripted_model() as model:
        desk = Desk(tmp_path, model)
        yield desk
        desk.leave()

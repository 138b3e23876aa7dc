"""One start of an agent program, from its settings files to its report."""

import asyncio
import os
import re
import secrets
import shlex
import socket
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.pricing import Tally
from pipeline_worker.agents.programs.adapter import SYSTEM_FILE, Adapter, Job, Report
from pipeline_worker.agents.programs.installed import Program
from pipeline_worker.agents.programs.limits import failure_in
from pipeline_worker.agents.protocol import Turn, TurnFailed, TurnLog, out_of_time
from pipeline_worker.agents.proxy.server import ModelProxy
from pipeline_worker.git import folders
from pipeline_worker.lines import by_line
from pipeline_worker.sandbox.protocol import Command, Finished, Workspace
from pipeline_worker.text.wording import cut_middle, paragraphs

PROXY_PORT = 8400
STRANGE_OUTPUT = (LookupError, TypeError, AttributeError, ValueError, OSError)
TRANSCRIPT_CHARS = 2_000_000
# What a program needs to find the user's login, and to reach its provider.
LOGIN_VARIABLES = (
    *("HOME", "USER", "LOGNAME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"),
    *("DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
)


def read_report(adapter: Adapter, job: Job, finished: Finished) -> Report:
    try:
        # Adapters pass on what they find, whatever its type, and a report gets stored.
        return msgspec.json.decode(msgspec.json.encode(adapter.report(job, finished)), type=Report)
    except STRANGE_OUTPUT as error:
        return Report(error=f"its output has a form that we do not know ({error!r}); try another version")


@dataclass(frozen=True)
class Connection:
    proxy: ModelProxy | None = None
    endpoint: Endpoint | None = None
    """The proxy as the program sees it."""
    ports: dict[int, Path] = field(default_factory=dict)


@dataclass
class ProgramRun:
    name: str
    adapter: Adapter
    program: Program
    model: str
    endpoint: Endpoint | None
    cache: Path
    session: aiohttp.ClientSession
    workspace: Workspace
    tally: Tally

    @property
    def sandboxed(self) -> bool:
        return self.workspace.mode == "bubblewrap"

    async def once(self, turn: Turn[Any], system: str, prompt: str, started: float) -> Report:
        turn.log.entries += [f"[system]\n{system}", f"[prompt]\n{prompt}"]
        ended: list[Finished] = []
        async with self._connection() as connection:
            job, command = await self._prepare(turn, system, prompt, connection)
            seconds_left = max(turn.timeout - (time.monotonic() - started), 0.001)
            command = replace(command, timeout=seconds_left, if_cancelled=ended.append)
            try:
                with by_line(turn.log.watch and partial(self._relay, job, turn.log.watch)) as on_output:
                    ended.append(await self._run(replace(command, on_output=on_output), connection.proxy))
            finally:
                if ended:
                    report = await asyncio.to_thread(self._note, turn.log, job, ended[0])
        if connection.proxy and connection.proxy.stopped.done():
            raise connection.proxy.stopped.result()
        [finished] = ended
        if connection.proxy is None and report.usage.tokens:
            await self.tally.charge(report.usage)
        if finished.timed_out:
            raise out_of_time(turn.timeout)
        if report.error is not None:
            stderr = finished.stderr.decode(errors="replace").strip()[-500:]
            own_words = f"The {self.name} agent failed: {cut_middle(report.error, 500)}. {stderr}".strip()
            if connection.proxy and connection.proxy.last_failure:
                raise TurnFailed(connection.proxy.last_failure)
            raise failure_in(own_words, datetime.now().astimezone(), report.text[-500:])
        return report

    def _relay(self, job: Job, watch: Callable[[str], None], line: bytes) -> None:
        with suppress(*STRANGE_OUTPUT):  # the report says so
            watch(self.adapter.speech(job, line))

    def _note(self, log: TurnLog, job: Job, finished: Finished) -> Report:
        output = (finished.stdout + b"\n" + finished.stderr).decode(errors="replace").strip()
        log.entries.append(f"[{self.name}]\n{cut_middle(output, TRANSCRIPT_CHARS)}")
        report = read_report(self.adapter, job, finished)
        log.session = report.session or log.session
        if log.session and job.proxy is None and (arguments := self.adapter.replay(job, log.session)):
            log.replay = shlex.join([self.name, *arguments])
        return report

    async def _prepare(
        self, turn: Turn[Any], system: str, prompt: str, to: Connection
    ) -> tuple[Job, Command]:
        folder = f".agent-{secrets.token_hex(6)}"

        async def write(name: str, text: str) -> str:
            return await self.workspace.write_home(f"{folder}/{name}", text.encode(errors="replace"))

        inside = str(Path(await write(SYSTEM_FILE, system)).parent)
        await write("attachments/.keep", "")
        paths = [await write(f"attachments/{_file_name(n)}", text) for n, text in turn.attachments.items()]
        if paths:
            prompt = paragraphs(prompt, "\n".join(["You can read these attachments:", *paths]))
        job = Job(system, prompt, turn.access, self.model, to.endpoint, self.sandboxed, inside, self.cache)
        launch = self.adapter.launch(job)
        for name, text in launch.files.items():
            await write(name, text)
        own_login = self.adapter.needs_model and to.proxy is None
        names = (*LOGIN_VARIABLES, *self.adapter.login_variables) if own_login else ()
        return job, Command(
            [*self.program.argv, *launch.arguments],
            timeout=turn.timeout,
            stdin=launch.stdin.encode(errors="replace"),
            env={name: os.environ[name] for name in names if name in os.environ} | dict(launch.env),
            writable=turn.access != "read",
            mounts=[*self.program.mounts, *([self.cache] if self.cache.exists() else [])],
            ports=to.ports,
        )

    async def _run(self, command: Command, proxy: ModelProxy | None) -> Finished:
        if proxy is None:
            return await self.workspace.run(command)
        running = asyncio.ensure_future(self.workspace.run(command))
        try:
            ends: list[asyncio.Future[Any]] = [running, proxy.stopped]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if running.done():
                return running.result()
            raise proxy.stopped.result()
        finally:
            running.cancel()
            await asyncio.wait([running])

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        if self.endpoint is None:
            yield Connection()
            return
        proxy = ModelProxy(self.endpoint, self.session, self.tally)
        # Not in the data folder: a socket's path may have only about 100 characters.
        async with folders.throwaway(Path(tempfile.gettempdir()), "model-") as folder:
            if self.sandboxed:
                path = folder / "model.sock"
                listener = socket.create_server(str(path), family=socket.AF_UNIX)
                port, ports = PROXY_PORT, {PROXY_PORT: path}
            else:
                listener = socket.create_server(("127.0.0.1", 0))
                port, ports = listener.getsockname()[1], {}
            with listener:
                async with proxy.serving(listener):
                    seen = Endpoint(self.endpoint.api, f"http://127.0.0.1:{port}/v1", self.model, proxy.token)
                    yield Connection(proxy, seen, ports)


def _file_name(name: str) -> str:
    """Attachments are named after CI jobs and the like, which can be called anything."""
    plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")[-100:]
    return name if name and plain == name else f"{zlib.crc32(name.encode(errors='replace')):08x}-{plain}"

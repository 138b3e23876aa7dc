"""Running one CI job."""

import asyncio
import inspect
import os
import shutil
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from pipeline_worker.simulator.gitstore import GitStore

Result = tuple[int, str | bytes]
"""An exit code and a log."""
Script = str | Callable[..., Result | Awaitable[Result]]
"""A shell command, or a function of nothing or of the checkout's path."""


async def _run_shell(command: str, checkout: Path) -> Result:
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        "HOME": str(checkout.parent),
        "LANG": "C.UTF-8",
        "CI": "true",
    }
    output = checkout.parent / "output"
    # A file, unlike a pipe, is not held open by what the job leaves running.
    with output.open("wb") as sink:
        process = await asyncio.create_subprocess_exec(
            *("sh", "-ec", command),
            cwd=checkout,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
    try:
        await process.wait()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        code = await process.wait()
    return code, output.read_bytes()


async def _call(function: Callable[..., Result | Awaitable[Result]], *arguments: Path) -> Result:
    result = function(*arguments)
    return result if isinstance(result, tuple) else await result


async def run_script(script: Script, git: GitStore, sha: str, scratch: Path) -> Result:
    if callable(script):
        parameters = inspect.signature(script).parameters.values()
        if all(parameter.default is not parameter.empty for parameter in parameters):
            return await _call(script)
    checkout = scratch / "checkout"
    try:
        await git.check_out(sha, checkout)
        return await (_call(script, checkout) if callable(script) else _run_shell(script, checkout))
    finally:
        await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)

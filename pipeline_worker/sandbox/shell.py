"""Running shell text that a repository configured, and reading what came of it."""

import re
import shutil
from collections.abc import Sequence

from pipeline_worker.sandbox.protocol import Command, Finished

NOTHING_RUNS = "this worker executes nothing from the repository"
_KEPT_BYTES = 200_000
_NO_PROGRAM = re.compile(r"(?m)([^\s:]{1,200}): (?:command not found|not found|No such file or directory)$")


def shell(script: str, timeout: float, arguments: Sequence[str] = ()) -> Command:
    """Errors go to stdout, in their place. A script of several lines stops at the first to fail, as in CI."""
    program = ["bash", "-o", "pipefail"] if shutil.which("bash") else ["/bin/sh"]
    lines = script.replace("\r\n", "\n").strip()
    return Command([*program, "-ec", f"exec 2>&1; {lines}", "sh", *arguments], timeout)


def output_of(finished: Finished) -> str:
    """The start and the end of what a command printed."""
    data = finished.stdout + finished.stderr
    if len(data) > _KEPT_BYTES:
        head, tail = _KEPT_BYTES // 4, _KEPT_BYTES * 3 // 4
        data = b"%s\n[%d bytes left out]\n%s" % (data[:head], len(data) - _KEPT_BYTES, data[-tail:])
    return data.decode(errors="replace")


def obstacle(finished: Finished, timeout: float) -> str:
    """What about this worker, if anything, kept a command from reaching its own verdict."""
    if finished.timed_out:
        return f"it did not finish within {timeout:g} seconds"
    if finished.limit:
        return f"it reached the sandbox's {finished.limit} limit"
    if finished.exit_code == 127:
        programs = _NO_PROGRAM.findall(output_of(finished))
        return f"{programs[-1] if programs else 'a program that it needs'} is not installed on the worker"
    return ""

"""Running checks and autofixes, and telling a broken project from an ill-equipped worker."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline_worker.checks.check import Check, CheckResult
from pipeline_worker.checks.imports import missing_dependency
from pipeline_worker.sandbox import Checkout
from pipeline_worker.sandbox.protocol import Finished
from pipeline_worker.sandbox.shell import NOTHING_RUNS, obstacle, output_of, shell

_FILES = re.compile(r"""(["']?)\{files\}\1""")
_FILES_AT_ONCE = 500
# Named a file outright, these tools take it for source whatever it is.
_SUFFIXES = {
    "ruff": (".py", ".pyi", ".ipynb"),
    "eslint": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro"),
}
_LACKS = {
    "it needs the network, which checks do not have": re.compile(
        r"Temporary failure in name resolution|Name or service not known|[Nn]etwork is unreachable"
        r"|getaddrinfo (EAI_AGAIN|ENOTFOUND)|code (EAI_AGAIN|ENOTFOUND|ENETUNREACH)|Could not resolve host"
        r"|failed to lookup address|dial tcp: lookup|UnknownHostException|Could not transfer artifact"
        r"|Tunnel connection failed: 403|CONNECT tunnel failed|: Refused by the sandbox|error NU1301"
    ),
    "a program or version that it needs is not installed on the worker": re.compile(
        r"\] Error 127$|^(ba)?sh: (line )?(\d+: )?\S+: (command )?not found$"
        r"|pyenv: version .{1,80} is not installed"
        r"|error: no such command: |toolchain '.{1,80}' is not installed"
        r"|Failed to spawn: |spawn ENOENT|JAVA_HOME is not set"
        r"|Required version `.{1,80}` does not match|Cannot connect to the Docker daemon",
        re.MULTILINE,
    ),
    "its dependencies are not installed on the worker": re.compile(
        r"node_modules missing|Couldn't find the node_modules state file|error NETSDK1004"
        r"|(pytest|__main__\.py): error: unrecognized arguments: --|Missing required plugins: "
    ),
    "it found no tests": re.compile(r"^=* ?no tests ran in [\d.]+s", re.MULTILINE),
}


async def run_check(workspace: Checkout, check: Check, timeout: float) -> CheckResult:
    """Run a check. Nothing that it does to the files reaches a snapshot."""
    if workspace.mode == "no-execution":
        return CheckResult(check, "not run", reason=NOTHING_RUNS)
    async with workspace.scratch():
        finished = await workspace.run(shell(check.command, timeout))
    return await _judge(workspace, check, finished, timeout)


async def run_autofix(workspace: Checkout, check: Check, files: Sequence[str], timeout: float) -> CheckResult:
    """Run a check's autofix, and keep only what it does to `files`.

    The result is the autofix's own: one that failed may still have mended something.
    """
    if workspace.mode == "no-execution":
        return CheckResult(check, "not run", reason=NOTHING_RUNS)
    result = CheckResult(check, "not run", reason="no autofix applies to the change's files")
    if not check.autofix:
        return result
    root = await workspace.path()
    present = await asyncio.to_thread(lambda: [name for name in files if _is_plain_file(root, name)])
    size = _FILES_AT_ONCE if _FILES.search(check.autofix) else max(1, len(present))
    async with workspace.scratch(keep=present):
        for start in range(0, len(present), size):
            batch = present[start : start + size]
            if script := _with_arguments(check.autofix, batch):
                # "./" keeps a name that starts with a dash from being read as an option.
                arguments = [f"./{name}" for name in batch] if "${" in script else []
                finished = await workspace.run(shell(f"set +e; {script}", timeout, arguments))
                if result.state != "failed":
                    result = await _judge(workspace, check, finished, timeout)
    return result


def _is_plain_file(root: Path, name: str) -> bool:
    path = root / name
    return os.path.realpath(path) == str(path) and path.is_file()


def _with_arguments(autofix: str, files: Sequence[str]) -> str:
    """Turn each `{files}` into references to the shell's arguments. Empty if no file suits any of them."""

    def references(found: re.Match[str]) -> str:
        command = re.split(r"[;&|\n]", autofix[: found.start()])[-1]
        suffixes = next((each for tool, each in _SUFFIXES.items() if tool in command), "")
        return " ".join(f'"${{{number}}}"' for number, name in enumerate(files, 1) if name.endswith(suffixes))

    script = _FILES.sub(references, autofix)
    return script if script == autofix or script != _FILES.sub("", autofix) else ""


async def _judge(workspace: Checkout, check: Check, finished: Finished, timeout: float) -> CheckResult:
    output = output_of(finished)
    if finished.exit_code == 0:
        return CheckResult(check, "passed", output)
    lacks = (reason for reason, pattern in _LACKS.items() if pattern.search(output))
    reason = obstacle(finished, timeout) or next(lacks, "")
    if not reason and (module := await missing_dependency(workspace, output)):
        reason = f"the module {module} is not installed on the worker"
    if reason:
        return CheckResult(check, "not run", output, reason)
    return CheckResult(check, "failed", output, f"it exited with status {finished.exit_code}")

"""Workflow files: the time to validate one, and what `workflow run` adds to steps that do nothing."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import Options, Row

AGENT = ["/bin/sh", "-c", "cat > /dev/null; echo DONE"]


async def measure(options: Options) -> list[Row]:
    rows = []
    for count in (4, 1000):
        folder = options.folder / str(count)
        folder.mkdir()
        (folder / "flow.yml").write_text(_chain(count))
        rows += [
            Row(f"`workflow {command}`, {count:,} prompt steps", _time(command, folder, options.folder))
            for command in ("validate", "run")
        ]
    return rows


def _chain(count: int) -> str:
    """Each step depends on the one before, and reads its output."""
    lines = ["steps:", "  - {id: s0, prompt: Begin.}"]
    for number in range(1, count):
        prompt = f"Go on from {{{{ steps.s{number - 1}.output }}}}"
        lines.append(f"  - {{id: s{number}, depends_on: [s{number - 1}], prompt: '{prompt}'}}")
    return "\n".join(lines)


def _time(command: str, folder: Path, home: Path) -> str:
    argv = [sys.executable, "-P", "-c", "from bot.cli import main; main()", "workflow", command, "flow.yml"]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PIPELINE_WORKER_AGENT__COMMAND": json.dumps(AGENT)}
    start, before = time.perf_counter(), _cpu()
    subprocess.run(argv, check=True, capture_output=True, cwd=folder, env=env)
    return f"{time.perf_counter() - start:.1f} s ({_cpu() - before:.1f} s CPU)"


def _cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

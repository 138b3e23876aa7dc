"""Workflow files: the time to validate one, and what `workflow run` adds to steps that do nothing."""

import json

from benchmarks.report import Options, Row
from benchmarks.service import environment_of
from benchmarks.timing import Terminal

AGENT = ["/bin/sh", "-c", "cat > /dev/null; echo DONE"]


async def measure(options: Options) -> list[Row]:
    rows = []
    environment = environment_of(options.folder, {"PIPELINE_WORKER_AGENT__COMMAND": json.dumps(AGENT)})
    for count in (4, 40, 400):
        (folder := options.folder / str(count)).mkdir()
        (folder / "flow.yml").write_text(_chain(count))
        for command in ("validate", "run"):
            cost = await Terminal(folder, environment).run("workflow", command, "flow.yml")
            rows.append(Row(f"`workflow {command}`, {count} prompt steps", str(cost)))
    return rows


def _chain(count: int) -> str:
    """Each step depends on the one before, and reads its output."""
    lines = ["steps:", "  - {id: s0, prompt: Begin.}"]
    for number in range(1, count):
        prompt = f"Go on from {{{{ steps.s{number - 1}.output }}}}"
        lines.append(f"  - {{id: s{number}, depends_on: [s{number - 1}], prompt: '{prompt}'}}")
    return "\n".join(lines)

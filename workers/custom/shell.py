"""The `shell` action. Values reach the command as environment variables, and never as its text."""

import re
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import Moot
from pipeline_worker.lines import by_line
from pipeline_worker.sandbox.protocol import Finished
from pipeline_worker.sandbox.shell import obstacle, output_of
from pipeline_worker.sandbox.shell import shell as command_for
from pipeline_worker.settings.section import AnyCase
from workers.context import Context
from workers.custom.edits import COLLIDED, bench_for, title_of
from workers.custom.outputs import say
from workers.custom.templates import Template, fill, render
from workers.custom.values import Variables
from workers.steps.checkout import checkout, may_execute, why_not_execute
from workers.steps.durations import time_allowed
from workers.steps.streaming import watch_for

MAX_VALUE_BYTES = 120_000
"""Linux takes no single argument or variable over 128 KiB."""

EnvName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Script = Annotated[str, Field(min_length=1, max_length=MAX_VALUE_BYTES // 4, pattern=r"^[^\x00]*$")]


class ShellArguments(Arguments):
    run: Script = Field(description="The command. Each variable is in its environment as `PW_NAME`.")
    env: dict[EnvName, Template] = Field({}, description="More environment variables.")
    access: Annotated[Literal["read", "full"], AnyCase] = Field(
        "full", description="With `read`, nothing that it does to the files is committed."
    )
    timeout_secs: float | None = Field(None, gt=0, description="Up to the operator's limit for a check.")


def env_name(variable: str) -> str:
    """The prefix keeps a variable called `path` from becoming PATH."""
    return f"PW_{re.sub('[^A-Z0-9]', '_', variable.upper())}"


@action("shell", "passed", slow=True, failing=("failed",))
async def shell(context: Context, arguments: ShellArguments) -> Done:
    """Runs a command. What it prints is the step's output, and its edits become a commit."""
    if not may_execute(context):
        raise Moot(f"The step `{context.run.step}` runs a command, and {why_not_execute(context)}.")
    seconds = time_allowed(context, "check_minutes", arguments.timeout_secs)
    command = replace(command_for(fill(arguments.run, {}), seconds), env=await _env(context, arguments))
    keeps = arguments.access != "read"
    async with bench_for(context, writes=keeps) as bench:
        workspace = await checkout(bench.context, bench.start, installed=True)
        bench.context.code.showing = None
        async with workspace.editing() if keeps else workspace.scratch():
            watch = watch_for(context)
            with by_line(watch and (lambda line: watch(line.decode(errors="replace")))) as on_output:
                finished = await workspace.run(replace(command, on_output=on_output))
        if keeps and not await bench.keep(title_of(context)):
            return Done("failed", await say(context, COLLIDED), note=COLLIDED)
    if finished.exit_code == 0:
        return Done("passed", await say(context, output_of(finished)))
    problem = _problem(finished, seconds)
    return Done("failed", await say(context, f"{output_of(finished).strip()}\n\n{problem}"), note=problem)


def _problem(finished: Finished, seconds: float) -> str:
    return (
        f"The command failed: {obstacle(finished, seconds) or f'it exited with status {finished.exit_code}'}."
    )


async def _env(context: Context, arguments: ShellArguments) -> dict[str, str]:
    variables = context.latest(Variables) or Variables({})
    values = {env_name(name): value for name, value in variables.values.items()}
    values |= {name: await render(context, text) for name, text in arguments.env.items()}
    return {
        name: value.replace("\0", "").encode(errors="replace")[:MAX_VALUE_BYTES].decode(errors="ignore")
        for name, value in values.items()
    }

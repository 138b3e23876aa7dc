"""The `pipeline` command."""

from typing import Annotated

from cyclopts import App, Parameter

from bot.cli import steering
from bot.cli.local.options import Json, Shown
from bot.cli.options import EnvFile
from pipeline_worker.errors import BadInput

pipeline = App(
    name="pipeline",
    help="Carry a request through seven stages, with your decision after each.\n\n"
    "The stages are plan, test, implement, review, verify, remember and improve. On a terminal it asks at "
    "each gate; otherwise it prints the gate and exits with 3.",
)
Id = Annotated[
    str,
    Parameter(show_default=False, help="Its id, or the start of that. By default the unfinished one here."),
]


@pipeline.default
@pipeline.command
def start(
    *request: Annotated[str, Parameter(help="What needs doing; - reads it from standard input.")],
    launch: Annotated[bool, Parameter(negative="", help="A project from nothing.")] = False,
    base: Annotated[str, Parameter(show_default=False, help="Set out from this branch.")] = "",
    no_forge: Annotated[
        bool, Parameter(negative="", help="Work from this folder, and put the result in it.")
    ] = False,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Start a pipeline."""
    from bot.cli.pipeline.driving import start_pipeline

    start_pipeline(request, "launch" if launch else "change", base, no_forge, json, env_file)


@pipeline.command(name="list")
def list_pipelines(*, json: Json = False, env_file: EnvFile = None) -> None:
    """List the pipelines that were started here, and the service's, newest first."""
    from bot.cli.pipeline.showing import print_list

    print_list(json, env_file)


@pipeline.command
def show(
    id: Id = "",
    *,
    stage: Annotated[str, Parameter(show_default=False, help="By default, the latest with a result.")] = "",
    patch: Annotated[bool, Parameter(negative="", help="Print only that stage's patch.")] = False,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Show where a pipeline stands, and what a stage produced."""
    from bot.cli.pipeline.showing import print_one

    print_one(id, stage, patch, json, env_file)


@pipeline.command
def approve(id: Id = "", *, shown: Shown = "", json: Json = False, env_file: EnvFile = None) -> None:
    """Mark the waiting stage done, and start the next."""
    from bot.cli.pipeline.choosing import chosen

    steering.approve(chosen(id, json, env_file).id, shown=shown, json=json, env_file=env_file)


@pipeline.command
def deny(
    *words: Annotated[str, Parameter(name="[ID] REASON", help="The instruction for the next attempt.")],
    reason: Annotated[str, Parameter(show=False)] = "",
    shown: Shown = "",
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Send the waiting stage back, with a reason."""
    from bot.cli.local.documents import fail
    from bot.cli.pipeline.choosing import chosen, split_id

    id, rest = split_id(words, alone=bool(reason))
    if not (reason := " ".join([*rest, reason]).strip()):
        fail(BadInput('Give a reason for the next attempt: pipeline deny "what to change".'), json=json)
    steering.deny(chosen(id, json, env_file).id, reason=reason, shown=shown, json=json, env_file=env_file)


@pipeline.command
def advance(id: Id = "", *, json: Json = False, env_file: EnvFile = None) -> None:
    """Try a stuck stage again, or reopen an expired gate. It never passes one."""
    from bot.cli.pipeline.driving import advance_pipeline

    advance_pipeline(id, json, env_file)


@pipeline.command
def abandon(id: Id = "", *, json: Json = False, env_file: EnvFile = None) -> None:
    """Stop a pipeline. The stages that are not done are marked skipped."""
    from bot.cli.pipeline.driving import abandon_pipeline

    abandon_pipeline(id, json, env_file)

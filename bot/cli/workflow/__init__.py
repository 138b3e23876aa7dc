"""`pipeline-worker workflow`: run, validate, list, show and look back on workflow files."""

from typing import Annotated

from cyclopts import App, Parameter, validators

from bot.cli.local.options import Json
from bot.cli.options import EnvFile, Flag

workflow = App(name="workflow", version_flags=[])

Which = Annotated[
    str,
    Parameter(
        name=["--file", "-f"],
        show_default=False,
        help="A workflow file, or the name of one in `.pipeline-worker/workflows/`.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Parameter(name=["--variable", "--var"], negative="", help="NAME=VALUE. Repeat it for more."),
]


@workflow.command
def run(
    file: Which = "",
    *,
    variable: Assignments = None,
    stream: Flag = False,
    no_history: Flag = False,
    fresh: Flag = False,
    forge: Annotated[bool | None, Parameter(show_default=False)] = None,
    issue: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Run a workflow in the current folder. An unfinished run of it goes on where it stopped.

    Parameters
    ----------
    stream
        Print what each agent and command says, as it comes.
    no_history
        Keep no record. Such a run cannot be resumed.
    fresh
        Start from the first step, and drop an unfinished run.
    forge
        Work on a copy of this branch from the forge, and not in the folder. By default, only if a step
        such as `push` needs the forge.
    issue
        Work on the forge, for the issue with this number.
    """
    from bot.cli.workflow.running import Running

    Running(file, variable or [], stream, not no_history, fresh, json, forge, issue).go(env_file)


@workflow.command
def validate(file: Which = "", *, variable: Assignments = None, json: Json = False) -> None:
    """Check a workflow file, or with none all in `.pipeline-worker/workflows/`. Exits with 2 on a mistake."""
    from bot.cli.workflow.reading import validate

    validate(file, variable or [], json=json)


@workflow.command
def show(
    file: Which = "", *, graph: Annotated[Flag, Parameter(name=["--graph", "--mermaid"])] = False
) -> None:
    """Print the source of a workflow, a bundled one too.

    Parameters
    ----------
    graph
        Print its steps as a Mermaid flowchart instead.
    """
    from bot.cli.workflow.reading import show

    show(file, graph=graph)


@workflow.command
def actions(*, json: Json = False) -> None:
    """List every action that a step can use, with its arguments and outcomes."""
    from bot.cli.workflow.reading import list_actions

    list_actions(json=json)


@workflow.command
def schema() -> None:
    """Print the JSON Schema of workflow files, for editors."""
    from workers.custom.format import schema_text

    print(schema_text(), end="")


@workflow.command(name="list")
def list_(
    *, with_counts: Flag = False, bundled: Flag = False, json: Json = False, env_file: EnvFile = None
) -> None:
    """List the workflows that have run here, and those in `.pipeline-worker/workflows/`.

    Parameters
    ----------
    with_counts
        Show how many runs each has had, and how they ended.
    bundled
        Also list those that a file can include or replace.
    """
    from bot.cli.workflow.past import list_workflows

    list_workflows(env_file, with_counts=with_counts, bundled=bundled, json=json)


@workflow.command
def history(
    *,
    pipeline: Annotated[str, Parameter(name=["--pipeline", "-p"], show_default=False)] = "",
    verbose: Annotated[Flag, Parameter(name=["--verbose", "-v"])] = False,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 50,
    json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """List the runs of workflow files here, newest first.

    Parameters
    ----------
    pipeline
        Only those of the workflow with this name.
    verbose
        Show each step, with its outcome and output.
    limit
        How many runs at most.
    """
    from bot.cli.workflow.past import show_history

    show_history(env_file, pipeline, limit, verbose=verbose, json=json)

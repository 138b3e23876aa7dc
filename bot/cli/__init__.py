"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import atexit
import gc
import sys

from cyclopts import App, CycloptsError, Group

from bot.cli.local import codes
from pipeline_worker.errors import Problem

COMMANDS = {
    "Your changes": {
        "run": "Take your uncommitted changes to a merged result.",
        "resume": "Go on with a run that stopped, or adopt a branch that you pushed by hand.",
        "review": "Review a branch's open change, answer its threads, and approve it if it is clean.",
        "fix": "Fix what the comments on a branch's open change ask for.",
        "tui": "Open the terminal UI.",
    },
    "Workflows": {
        "workflow": "Run, validate, list and show workflow files.",
        "tasks": "Implement a task list, review the result, and open one draft.",
        "pipeline": "Carry a request through seven stages, with your decision after each.",
        "memory": "List and edit what is remembered about a repository.",
    },
    "Runs": {
        "status": "Show where a branch's latest run stands.",
        "sessions": "List this repository's runs, or show one's timeline.",
        "transcript": "Print what a run's agents were told and did, and what each turn cost.",
        "approve": "Say yes at the gate where a run waits, and go on with it.",
        "deny": "Say no at the gate where a run waits, and go on with it.",
        "continue": "Go on with any run that was interrupted, is paused or has failed.",
        "stop": "End an unfinished run, even one that another command is at work on.",
    },
    "The service": {
        "serve": "Run the receiver, a worker and, with no Redis URL, an embedded Redis.",
        "web": "Run only the webhook receiver, the dashboard and the API.\n\n"
        "It needs a Redis URL and a webhook secret.",
        "worker": "Run only a worker.\n\nIt needs a Redis URL, a forge's credentials and a model.",
        "demo": "Watch the real service work against a simulated forge.\n\n"
        "It needs no account and no network. The model is scripted, "
        "unless `PIPELINE_WORKER_AGENT__*` "
        "names a real one.",
        "activity": "List what the service did or ignored, and what shadow mode would have written.",
        "token": "Create, list and revoke API tokens, or print a link to the dashboard.",
        "export": "Print the service's runs, events, audit trail or activity as JSON Lines.",
    },
    "Tools": {
        "doctor": "Check credentials, permissions, Redis, agent and sandbox, with a remedy for each failure.",
        "distill": "Print the part of a CI log that explains its failure.",
        "guard": "Say whether a patch weakens tests or checks.\n\n"
        "Exits with 1 if it does, 0 if not, and 2 on bad input.",
        "completion": "Print the script that completes commands in your shell.",
    },
}
STEERING = {
    "approve": "steering:approve",
    "deny": "steering:deny",
    "continue": "steering:continue_",
    "stop": "steering:stop",
}


def _version() -> str:
    from importlib.metadata import version

    return version("pipeline-worker")


def application() -> App:
    app = App(
        name="pipeline-worker",
        version=_version,
        help="Fixes red CI and reviews changes on GitHub and GitLab.\n\n"
        "With no command, a terminal opens `tui`, and anything else is `run`.",
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, (name, summary) in enumerate(commands.items()):
            target = STEERING.get(name, f"{name}:{name}")
            app.command(f"bot.cli.{target}", name=name, help=summary, group=group, sort_key=place)
    app["--help"].group = app["--version"].group = Group.create_ordered("Options")
    return app


def _with_command(arguments: list[str]) -> list[str]:
    if not arguments:
        return ["tui" if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() else "run"]
    bare = arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")
    return ["run", *arguments] if bare else arguments


def main(arguments: list[str] | None = None) -> None:
    arguments = _with_command(sys.argv[1:] if arguments is None else arguments)
    if arguments[0] not in COMMANDS["The service"]:
        # Collecting while libraries load, and again at exit, is a third of a short command's time.
        gc.set_threshold(400_000)
        atexit.register(gc.freeze)
    try:
        application()(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(codes.BAD_INPUT)  # it has been printed
    except KeyboardInterrupt:
        sys.exit(130)
    except Problem as problem:
        print(f"pipeline-worker: {problem}", file=sys.stderr)
        sys.exit(codes.of_problem(problem))

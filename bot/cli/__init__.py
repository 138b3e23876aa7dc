"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import sys

from cyclopts import App

from pipeline_worker.errors import BadInput, Problem

COMMANDS = {
    "run": "Take your uncommitted changes to a merged result.",
    "resume": "Go on with a run that stopped, or adopt a branch that you pushed by hand.",
    "review": "Review a branch's open change, answer its threads, and approve it if it is clean.",
    "fix": "Fix what the comments on a branch's open change ask for.",
    "status": "Show where a branch's latest run stands.",
    "sessions": "List this repository's runs, or show one's timeline.",
    "tui": "Open the terminal UI.",
    "workflow": "Run, validate, list and show workflow files.",
    "tasks": "Implement a task list, review the result, and open one draft.",
    "pipeline": "Carry a request through seven stages, with your decision after each.",
    "memory": "List and edit what is remembered about a repository.",
    "doctor": "Check credentials, permissions, Redis, agent and sandbox, with a remedy for each failure.",
    "token": "Create, list and revoke API tokens.",
    "export": "Print stored runs, events or the audit trail as JSON Lines.",
    "completion": "Print the script that completes commands in your shell.",
    "serve": "Run the receiver, a worker and, with no Redis URL, an embedded Redis.",
    "web": "Run only the webhook receiver.\n\nIt needs a Redis URL and a webhook secret.",
    "worker": "Run only a worker.\n\nIt needs a Redis URL, a forge's credentials and a model.",
    "demo": "Watch the real service work against a simulated forge.\n\n"
    "It needs no account and no network. The model is scripted, unless `PIPELINE_WORKER_AGENT__*` "
    "names a real one.",
    "activity": "List what the service did or ignored, and what shadow mode would have written.",
    "transcript": "Print what a run's agents were told and did, and what each turn cost.",
    "distill": "Print the part of a CI log that explains its failure.",
    "guard": "Say whether a patch weakens tests or checks.\n\n"
    "Exits with 1 if it does, 0 if not, and 2 on bad input.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("pipeline-worker")


def main() -> None:
    app = App(
        name="pipeline-worker",
        version=_version,
        help="Fixes red CI and reviews changes on GitHub and GitLab.",
    )
    for name, summary in COMMANDS.items():
        app.command(f"bot.cli.{name}:{name}", name=name, help=summary)
    try:
        app()
    except KeyboardInterrupt:
        sys.exit(130)
    except Problem as problem:
        print(f"pipeline-worker: {problem}", file=sys.stderr)
        sys.exit(2 if isinstance(problem, BadInput) else 1)

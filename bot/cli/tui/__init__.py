"""`pipeline-worker tui`."""

import sys

from bot.cli.options import EnvFile
from pipeline_worker.errors import BadInput


def tui(*, env_file: EnvFile = None) -> None:
    """Open the terminal UI."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("The UI needs a terminal. In a script, use `run`, `sessions` and the other commands.")
    from bot.cli.tui.app import Terminal

    app = Terminal(env_file)
    farewell = app.run()
    if farewell:
        print(farewell)
    sys.exit(app.return_code)

"""The `completion` command."""

from typing import Annotated, Literal

from cyclopts import Parameter

PROGRAMS = ("pipeline-worker", "pw")


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell that will read the script.")],
) -> None:
    """Print the script that completes commands in your shell.

    For bash, add `eval "$(pipeline-worker completion bash)"` to ~/.bashrc; for zsh the same, after
    `compinit`; for fish, `pipeline-worker completion fish | source`.
    """
    from importlib.util import find_spec

    from bot.cli import COMMANDS, STEERING, application

    app = application()
    for name in [name for group in COMMANDS.values() for name in group if name not in STEERING]:
        if not find_spec(f"bot.cli.{name}"):
            del app[name]
    for program in PROGRAMS:
        print(app.generate_completion(prog_name=program, shell=shell))
        if shell == "zsh":  # by itself, the script is only for a file on fpath
            print(f"compdef _cyclopts_{program} {program}")

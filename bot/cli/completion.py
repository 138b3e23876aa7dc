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
    from bot.cli import application

    app = application()
    for program in PROGRAMS:
        print(app.generate_completion(prog_name=program, shell=shell))
        if shell == "zsh":  # by itself, the script is only for a file on fpath
            print(f"compdef _cyclopts_{program} {program}")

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
    print("\n".join(app.generate_completion(prog_name=name, shell=shell) for name in PROGRAMS))

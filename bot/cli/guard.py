"""`pipeline-worker guard`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pipeline_worker.errors import BadInput


def guard(
    patch: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    protect: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
    json: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Say whether a patch weakens tests or checks.

    Parameters
    ----------
    patch
        The output of git diff, git format-patch or diff -u. Give - for standard input.
    protect
        A further protected path, written as in .gitignore. May be repeated.
    json
        Print the verdict as JSON.
    """
    import msgspec

    from pipeline_worker.guard import inspect_patch

    verdict = inspect_patch(_read(patch), protected=protect)
    if json:
        print(msgspec.json.encode(msgspec.structs.asdict(verdict)).decode())
    else:
        for label, findings in (("hold", verdict.holds), ("note", verdict.notes)):
            for finding in findings:
                print(_printable(f"{label}: {finding.place}: {finding.reason} [{finding.rule}]"))
                if finding.excerpt:
                    print(_printable(f"    {finding.excerpt}"))
        print("Held: a person should look at this patch." if verdict.holds else "Passed.")
    if verdict.holds:
        sys.exit(1)


def _read(patch: str) -> bytes:
    from pipeline_worker.guard.patch import LARGEST

    try:
        with sys.stdin.buffer if patch == "-" else Path(patch).open("rb") as file:
            return file.read(LARGEST + 1)
    except OSError as error:
        raise BadInput(
            f"Cannot read {patch}: {error.strerror}. Give a patch file, or - for standard input."
        ) from error


def _printable(line: str) -> str:
    """A patch's own text must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else "\ufffd" for character in line)

"""Paths as people type them in files, where no shell expands a `~`."""

from pathlib import Path

from pipeline_worker.errors import BadInput


def expanded(path: Path, key: str) -> Path:
    if str(path).startswith(("$", "%")):
        raise BadInput(f"`{key}` starts with a variable, which is not expanded. Write ~/ for your home.")
    try:
        return path.expanduser()
    except (RuntimeError, ValueError):
        raise BadInput(f"`{key}` starts with a ~ that names no user's home. Write ~/ for your own.") from None

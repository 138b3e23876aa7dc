"""Paths that the bot neither changes nor approves on its own."""

import posixpath
from collections.abc import Iterable, Sequence

from pipeline_worker.errors import BadInput
from pipeline_worker.guard.rulebook import load


def protected_paths(paths: Iterable[str], extra: Sequence[str] = ()) -> list[str]:
    """Those of `paths` that match the defaults or the gitignore-style patterns in `extra`, in any case."""
    from pathspec import GitIgnoreSpec

    # Kept apart, so that a `!` in `extra` cannot lift a default.
    lists = (load("files")["protected"], extra)
    try:
        specs = [GitIgnoreSpec.from_lines(map(str.lower, lines), backend="simple") for lines in lists]
    except ValueError as error:
        raise BadInput(f"{error}. Write protected paths as in .gitignore.") from error
    folders = load("files")["protected_folders"]
    names = {path: posixpath.normpath(path.lower()) for path in paths}
    return [
        path
        for path, name in names.items()
        if name in folders or any(spec.match_file(name) for spec in specs)
    ]

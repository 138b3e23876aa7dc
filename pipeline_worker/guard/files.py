"""What happens to files as wholes: protected paths, deletions, renames, modes, links and binaries."""

import posixpath
from collections.abc import Iterator, Sequence

from pipeline_worker.guard.patch import FilePatch
from pipeline_worker.guard.protected import protected_paths
from pipeline_worker.guard.rulebook import kinds_of, pattern
from pipeline_worker.guard.verdict import Finding

SYMLINK, SUBMODULE, EXECUTABLE, REGULAR = "120000", "160000", "100755", "100644"
CHECKING = {"test", "config", "manifest", "script"}


def inspect(files: Sequence[FilePatch], protected: Sequence[str]) -> Iterator[Finding]:
    owners = {name: file.path for file in files for name in file.other_paths}
    owners |= {name: name for file in files for name in (file.old_path, file.new_path) if name}
    for name in protected_paths(owners, protected):
        yield Finding("protected-path", owners[name], None, "Changes a protected path")
    takes_over = any(file.new_path and kinds_of(file.new_path) & {"config", "manifest"} for file in files)
    for file in files:
        problems = [*_content(file), *(_deleted(file, takes_over) if file.new_path is None else _moved(file))]
        origin = f"was {file.old_path}" if file.old_path not in (None, file.path) else ""
        yield from (Finding(rule, file.path, None, reason, origin) for rule, reason in problems)


def _content(file: FilePatch) -> Iterator[tuple[str, str]]:
    if file.new_path is None:
        return
    kinds = kinds_of(file.path)
    if file.new_mode == SYMLINK:
        target = "".join(line[1:] for hunk in file.hunks for line in hunk.lines if line[0] == "+")
        resolved = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), target))
        if not target or resolved.split("/")[0] in ("", "..", ".git") or kinds & CHECKING:
            yield "unreadable", "Puts a symbolic link in the place of a check, or out of the repository"
    elif file.new_mode == SUBMODULE:
        yield "unreadable", "Points a submodule at code that is not in the patch"
    elif file.binary is not None:
        if kinds & {"source", "config", "manifest", "script"}:
            yield "unreadable", "Changes code or configuration as binary data"
        else:
            yield "binary", "Changes a binary file, which the guard does not read"
    elif "expected" in kinds and file.old_path and file.hunks:
        yield "changed-expectation", "Changes a snapshot or other expected output"
    if (file.old_mode, file.new_mode) == (EXECUTABLE, REGULAR) and kinds & {"script", "hook"}:
        yield "neutered-script", "Makes a script no longer executable"


def _deleted(file: FilePatch, takes_over: bool) -> Iterator[tuple[str, str]]:
    """With content to compare, the other rules tell a deleted test from one that moved."""
    kinds = kinds_of(file.path)
    if _collected(file.path) and not file.hunks:
        yield "deleted-test", "Deletes a test file"
    elif "expected" in kinds:
        yield "deleted-test", "Deletes a snapshot or other expected output"
    elif "config" in kinds and not takes_over:
        yield "lowered-strictness", "Deletes a check's configuration"


def _moved(file: FilePatch) -> Iterator[tuple[str, str]]:
    if file.old_path in (None, file.path):
        return
    assert file.old_path
    before, after = kinds_of(file.old_path), kinds_of(file.path)
    left_folder = "test-folder" in before - after and not after & {"js", "go"}
    if _collected(file.old_path) and (left_folder or not _collected(file.path)):
        yield "deleted-test", "Moves tests to where test runners do not look"
    elif before & {"config", "hook"} and not after & {"config", "manifest", "hook"}:
        yield "lowered-strictness", "Moves a check's configuration to where its tool does not look"
    elif "source" in before - after or {"ts"} & (before - after):
        yield "excluded", "Renames a file so that it is no longer checked as before"


def _collected(path: str) -> bool:
    return bool(pattern("files", "collected").search(f"/{path}")) and not pattern("files", "shelved").search(
        f"/{path}"
    )

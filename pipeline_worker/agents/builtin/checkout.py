"""File access that cannot leave a checkout, even while something else is changing it.

A path is first resolved, so that links within the checkout work. It is then opened one name at a time
without following links, so a link swapped in after the check fails instead of leading out.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_FILE_BYTES = 10_000_000
MAX_DEPTH = 100
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a named pipe would wait for ever.
FILE = os.O_NOFOLLOW | os.O_NONBLOCK
NOT_WALKED = frozenset(
    {".git", "node_modules", ".venv", "__pycache__", ".tox", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
)


class ToolError(Exception):
    """Its message goes back to the model."""


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def read(self, path: str) -> bytes:
        with self._parent(self._resolve(path)) as (folder, name):
            return _read(folder, name)

    def write(self, path: str, content: bytes) -> None:
        if len(content) > MAX_FILE_BYTES:
            raise ToolError(f"A file may have at most {MAX_FILE_BYTES:,} bytes.")
        with self._parent(self._resolve(path), create=True) as (folder, name):
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | FILE, 0o666, dir_fd=folder)
            with os.fdopen(descriptor, "wb") as file:
                file.truncate()
                file.write(content)

    def delete(self, path: str) -> None:
        """Removes a link itself, not what it points to."""
        parts = (*self._resolve(str(Path(path).parent)), Path(path).name)
        with self._parent(_outside_git(parts)) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def files(self, path: str) -> Iterator[str]:
        """The files and links at or under `path`, in order of name."""
        parts = self._resolve(path)
        with self._parent(parts) as (folder, name):
            if stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
                yield from _walk(folder, name, parts)
            else:
                yield "/".join(parts)

    def _resolve(self, path: str) -> Sequence[str]:
        target = Path(os.path.realpath(self._root / path))
        if not target.is_relative_to(self._root):
            raise ToolError("That path is outside the checkout. Give one relative to its root.")
        return _outside_git(target.relative_to(self._root).parts)

    @contextmanager
    def _parent(self, parts: Sequence[str], create: bool = False) -> Iterator[tuple[int, str]]:
        if len(parts) > MAX_DEPTH:
            raise ToolError(f"A path may have at most {MAX_DEPTH} parts.")
        folder = os.open(self._root, FOLDER)
        try:
            for name in parts[:-1]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                outer, folder = folder, os.open(name, FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder, parts[-1] if parts else "."
        finally:
            os.close(folder)


def _outside_git(parts: Sequence[str]) -> Sequence[str]:
    if any(part.casefold() == ".git" for part in parts):
        raise ToolError("The .git folder is not available.")
    return parts


def _read(folder: int, name: str) -> bytes:
    descriptor = os.open(name, os.O_RDONLY | FILE, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ToolError("That is not a regular file.")
        if status.st_size > MAX_FILE_BYTES:
            raise ToolError(f"That file has more than {MAX_FILE_BYTES:,} bytes.")
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def _walk(parent: int, name: str, parts: Sequence[str]) -> Iterator[str]:
    folder = os.open(name, FOLDER, dir_fd=parent)
    try:
        with os.scandir(folder) as found:
            entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in found)
        for child, is_folder in entries:
            if child in NOT_WALKED:
                continue
            if not is_folder:
                yield "/".join((*parts, child))
            elif len(parts) < MAX_DEPTH:
                with suppress(OSError):  # It vanished, or is closed to us.
                    yield from _walk(folder, child, (*parts, child))
    finally:
        os.close(folder)

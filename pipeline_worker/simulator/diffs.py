"""Diffs as the forges see them, to judge where a line comment may go."""

import os
import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Line:
    hunk: int
    old: int | None
    """None for an added line."""
    new: int | None
    """None for a removed line."""


@dataclass
class FileDiff:
    status: str
    """Git's letter: A, D, M, R or T."""
    old_path: str
    path: str
    old_mode: str
    mode: str
    blob: str
    patch: str
    """From the first `@@`. Empty for a binary file or a pure rename."""

    @cached_property
    def lines(self) -> list[Line]:
        lines = []
        hunk = old = new = 0
        for text in self.patch.split("\n"):
            if header := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
                hunk, old, new = hunk + 1, int(header[1]), int(header[2])
            elif text[:1] in (" ", "+", "-"):
                in_old, in_new = text[0] != "+", text[0] != "-"
                lines.append(Line(hunk, old if in_old else None, new if in_new else None))
                old, new = old + in_old, new + in_new
        return lines

    @property
    def additions(self) -> int:
        return self.patch.count("\n+")

    @property
    def deletions(self) -> int:
        return self.patch.count("\n-")

    def find(self, number: int, *, old_side: bool = False) -> Line | None:
        return next((line for line in self.lines if (line.old if old_side else line.new) == number), None)

    def follow(self, old: int) -> int | None:
        """Where a line of the old version is now; None if it was changed or removed."""
        shift = 0
        for line in self.lines:
            if line.old == old:
                return line.new
            if line.old is not None and line.old > old:
                break
            shift += (line.old is None) - (line.new is None)
        return old + shift


def parse_diff(output: bytes) -> list[FileDiff]:
    """Read the output of `git diff-tree -z --raw --patch`."""
    records, _, text = output.partition(b"\0\0")
    patches = iter(re.split(r"(?:^|\n)diff --git ", text.decode(errors="replace"))[1:])
    fields = iter(os.fsdecode(records).split("\0") if records else ())
    files = []
    for record in fields:
        old_mode, mode, _, blob, status = record[1:].split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        patch = next(patches)
        if status == "T":  # shown as a deletion and then an addition
            patch = next(patches)
        _, found, hunks = patch.partition("\n@@ ")
        hunks = "@@ " + hunks.removesuffix("\n") if found else ""
        files.append(FileDiff(status[0], old_path, path, old_mode, mode, blob, hunks))
    return files

"""Reading git's diffs. Paths and modes come from its NUL-separated records, never from patch headers."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from pipeline_worker.git.repository import path_text
from pipeline_worker.model import Value

Status = Literal["added", "modified", "deleted", "renamed"]
ABSENT, FILE, EXECUTABLE, SYMLINK, SUBMODULE = "000000", "100644", "100755", "120000", "160000"

_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_RAW = re.compile(rb":(\d+) (\d+) \w+ (\w+) (?:R\d+\0([^\0]+)|([A-Z])\d*)\0([^\0]+)\0")
_COUNTS = re.compile(rb"([\d-]+)\t([\d-]+)\t(?:\0[^\0]+\0)?[^\0]+\0")
_LFS = re.compile(
    r"@@ .*\n[-+ ]version https://git-lfs\.github\.com/spec/v1\n"
    r"(?:[-+ ](?:oid sha256:[0-9a-f]{64}|size \d+)\n){2,4}"
)


class FileDiff(Value, frozen=True):
    path: str
    old_path: str
    """The same as `path` unless the file was renamed."""
    status: Status
    old_mode: str
    mode: str
    """As git spells it, such as `100644`; `000000` on the side where the file is absent."""
    hunks: str = ""
    """From the first `@@` line on. Split it on "\\n" alone: lines may hold other line breaks."""
    added: int = 0
    removed: int = 0
    binary: bool = False
    """Judged by content and size alone, never by attributes."""
    submodule: bool = False
    lfs: bool = False
    generated: bool = False
    vendored: bool = False


class Entry(NamedTuple):
    """One record of `--raw -z` output."""

    old_mode: str
    mode: str
    blob: str
    letter: str
    old_path: bytes
    path: bytes


def raw_entries(output: bytes) -> tuple[list[Entry], int]:
    """The records at the start of the output, and where they end."""
    entries, position = [], 0
    while found := _RAW.match(output, position):
        old_mode, mode, blob = (part.decode() for part in found.group(1, 2, 3))
        entries.append(
            Entry(old_mode, mode, blob, (found[5] or b"R").decode(), found[4] or found[6], found[6])
        )
        position = found.end()
    return entries, position


def file_diffs(output: bytes, marks: Mapping[bytes, set[bytes]]) -> Iterator[FileDiff]:
    """Parse `--raw --numstat --patch -z`. `marks` holds the attributes that are set on each path."""
    entries, position = raw_entries(output)
    counts = []
    for _ in entries:
        found = _COUNTS.match(output, position)
        assert found, "git gives one count for each record"
        counts.append(found.groups())
        position = found.end()
    # Every line of a hunk has a prefix, so content cannot pass for a header.
    sections = iter(re.split(rb"(?m)^diff --git ", output[position + 1 :])[1:])
    for entry, (added, removed) in zip(entries, counts, strict=True):
        # A file that became a symlink, or the like, is printed as a deletion and then an addition.
        parts = [next(sections).partition(b"\n@@ ")[2] for _ in range(2 if entry.letter == "T" else 1)]
        hunks = b"".join(b"@@ " + part for part in parts if part).decode(errors="replace")
        binary = added == b"-"
        yield FileDiff(
            path=path_text(entry.path),
            old_path=path_text(entry.old_path),
            status=_STATUSES.get(entry.letter, "modified"),
            old_mode=entry.old_mode,
            mode=entry.mode,
            hunks=hunks,
            added=0 if binary else int(added),
            removed=0 if binary else int(removed),
            binary=binary,
            submodule=SUBMODULE in (entry.old_mode, entry.mode),
            lfs=bool(_LFS.fullmatch(hunks)),
            generated=b"linguist-generated" in marks.get(entry.path, ()),
            vendored=b"linguist-vendored" in marks.get(entry.path, ()),
        )

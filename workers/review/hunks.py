"""A file's diff as numbered lines, and as an agent is shown it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# Characters that could pass for the start of another diff line, or reorder what a reader sees.
DECEPTIVE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Line(NamedTuple):
    hunk: int
    old: int | None
    """None for an added line."""
    new: int | None
    """None for a removed line."""
    text: str

    @property
    def sign(self) -> str:
        return "+" if self.old is None else "-" if self.new is None else " "


def lines_of(hunks: str) -> list[Line]:
    lines: list[Line] = []
    hunk = old = new = 0
    for row in hunks.split("\n")[:-1]:
        sign, text = row[:1], row[1:].removesuffix("\r")
        if sign == "@" and (header := HEADER.match(row)):
            hunk, old, new = hunk + 1, int(header[1]), int(header[2])
        elif sign != "\\":  # which only says that the file has no final newline
            lines.append(Line(hunk, None if sign == "+" else old, None if sign == "-" else new, text))
            old, new = old + (sign != "+"), new + (sign != "-")
    return lines


def visible(text: str) -> str:
    return DECEPTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def numbered(lines: Iterable[Line]) -> list[str]:
    """One row for each line, led by its new number, which models copy far better than they count."""
    rows: list[str] = []
    hunk = None
    for line in lines:
        if hunk not in (None, line.hunk):
            rows.append("...")
        hunk = line.hunk
        rows.append(f"{line.new or '':>4} {line.sign}{visible(line.text)}")
    return rows

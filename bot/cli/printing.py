"""Stored text, times and tables on a terminal."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime


def printable(text: str) -> str:
    """Stored text quotes logs and agents, which must not drive the terminal."""
    return "".join(char for char in text if char.isprintable() or char in "\n\t")


def without_links(markdown: str) -> str:
    """Each link as its label."""
    link = r"\[((?:\\.|[^\\\[\]])*)\]\(<?http[^)\s]*\)"
    return re.sub(link, lambda found: re.sub(r"\\(.)", r"\1", found[1]), markdown)


def utc(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

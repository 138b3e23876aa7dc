"""Reading fragments of configuration, in any common format, as keys and values.

A hunk is rarely a valid document, so no real parser can read it. Nesting is taken from indentation.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipeline_worker.guard.source import Edit, Side, indent

SECTION = re.compile(r"\[+([^\s\[\],][^\[\]]*)\]+\s*$")
TOKEN = re.compile(
    r"""
      </[\w:.-]+> | <(?P<element>[\w:.-]+)
    | (?P<key>"[^"]*+"|'[^']*+'|[\w@*$][\w.@/*$-]*+) [ \t]*+ (?::?\+?=(?!=)>?|\+\+=|:(?![:/\w])|:(?=[tf\d]))
    | (?P<value>"(?:[^"\\]|\\.)*+"|'[^']*+'|[^\s,;=()\[\]{}<>"']++)
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    """,
    re.VERBOSE,
)
# Gradle, Ruby and the like set things by calling them: `minimum_coverage 90`, `ignoreFailures.set(true)`.
CALL = re.compile(r"\s*([A-Za-z_][\w.]*?)(?:\.set|\.add)?(?:\s*(?=[({])|\s+(?=[\w\"'%/:])(?!\w+:))")
DEEPEST = 12


class Entry(NamedTuple):
    edit: Edit
    side: Side
    row: int
    keys: tuple[str, ...]
    """From the outermost in. Lower case, without quotes, hyphens or underscores."""
    value: str

    @property
    def setting(self) -> tuple[str, tuple[str, ...]]:
        return self.edit.file.path, self.keys

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    @property
    def key(self) -> str:
        return self.keys[-1].rpartition(".")[2] if self.keys else ""


def entries_in(edit: Edit, side: Side) -> Iterator[Entry]:
    """One for each value, so a list gives several with the same keys."""
    section: tuple[str, ...] = ()
    stack: list[tuple[float, tuple[str, ...]]] = []
    for row, line in enumerate([side.heading, *side.text_lines], start=-1):
        if not line.strip():
            continue
        if "ini" in side.kinds and (header := SECTION.match(line)):
            section, stack = (_plain(header[1]),), []
            continue
        # A YAML list may be indented no further than its key.
        depth = indent(line) + (0.5 if line.lstrip().startswith("- ") else 0)
        while stack and stack[-1][0] >= depth:
            stack.pop()
        outer = stack[-1][1] if stack else section
        values, inner = _read_line(line, "calls" in side.kinds)
        stack.append((depth, (*outer, *inner)[-DEEPEST:]))
        if row >= 0:
            yield from (Entry(edit, side, row, (*outer, *keys), value) for keys, value in values)


def _read_line(line: str, calls: bool) -> tuple[list[tuple[tuple[str, ...], str]], tuple[str, ...]]:
    """The values on a line with their keys, and the keys that the lines indented under it belong to."""
    call = CALL.match(line) if calls else None
    keys = [_plain(call[1]) if call else ""]
    values = []
    for token in TOKEN.finditer(line, call.end() if call else 0):
        if token["element"]:
            keys[-1:] = [keys[-1], _plain(token["element"]), ""]
        elif token["key"]:
            keys[-1] = _plain(token["key"])
        elif token["open"]:
            keys.append("")
        elif token["value"] and token["value"] not in ("-", "/", "|", "\\"):
            values.append((tuple(filter(None, keys[-DEEPEST:])), token["value"].strip("\"'")))
        elif not token["value"] and len(keys) > 1:
            del keys[-1 if token["close"] else -2 :]
            keys = keys or [""]
    return values, tuple(filter(None, keys[-DEEPEST:]))


def _plain(key: str) -> str:
    return re.sub(r"""["'_ -]""", "", key[:200].lower())

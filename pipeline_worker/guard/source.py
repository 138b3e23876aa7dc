"""A hunk as two stretches of source, before and after, with strings and comments told from code."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from pipeline_worker.guard.patch import FilePatch, Hunk
from pipeline_worker.guard.rulebook import any_of, kinds_of, load
from pipeline_worker.guard.verdict import Finding

ASSIGNMENT = re.compile(r"\s*(\w+) :?= ")
OPENS_STRING = re.compile(r"(?:[:=(\[{,+]|\breturn)\s*[rbfuRBFU]{0,2}\Z")


class Side:
    """One side of a hunk, context included. Its views `code`, `text` and `comments` share their offsets."""

    def __init__(self, path: str, hunk: Hunk, sign: str) -> None:
        self.path = path
        self.heading = hunk.heading
        self.first = hunk.new_start if sign == "+" else hunk.old_start
        self.lines: list[str] = []
        # For a changed line, which run of changes in the hunk it belongs to. None for context.
        self.runs: list[int | None] = []
        run = 0
        for line in hunk.lines:
            # git aligns on any blank line, even in the midst of one change.
            run += line[0] == " " and not line.isspace()
            if line[0] in (" ", sign):
                self.lines.append(line[1:])
                self.runs.append(None if line[0] == " " else run)
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def kinds(self) -> frozenset[str]:
        return kinds_of(self.path)

    @cached_property
    def views(self) -> dict[str, str]:
        """`text` lacks comments, `code` also lacks what is inside strings, and `comments` lacks all else."""
        raw = "\n".join(self.lines)
        views: dict[str, list[str]] = {"code": [], "text": [], "comments": []}
        done = 0
        for match in self._literals(raw):
            between, found, blank = raw[done : match.start()], match[0], _blank(match[0])
            comment = match.lastgroup == "comment"
            views["code"] += (between, blank if comment else found[0] + blank[1:-1] + found[-1])
            views["text"] += (between, blank if comment else found)
            views["comments"] += (_blank(between), found if comment else blank)
            done = match.end()
        rest = {"code": raw[done:], "text": raw[done:], "comments": _blank(raw[done:])}
        return {"raw": raw} | {name: "".join(parts) + rest[name] for name, parts in views.items()}

    @cached_property
    def code_lines(self) -> list[str]:
        return self.views["code"].split("\n")[: len(self.lines)]

    @cached_property
    def text_lines(self) -> list[str]:
        return self.views["text"].split("\n")[: len(self.lines)]

    @cached_property
    def parents(self) -> list[int | None]:
        """For each line, the nearest one above that is indented less."""
        parents: list[int | None] = []
        stack: list[tuple[int, int]] = []
        for row, line in enumerate(self.code_lines):
            counts = line.strip() not in ("", "{")
            while counts and stack and stack[-1][0] >= indent(line):
                stack.pop()
            parents.append(stack[-1][1] if stack else None)
            if counts:
                stack.append((indent(line), row))
        return parents

    @cached_property
    def assigned(self) -> set[tuple[int | None, str]]:
        """Each name that a line assigns alone, with the line's run."""
        matches = zip(self.runs, map(ASSIGNMENT.match, self.code_lines), strict=True)
        return {(run, match[1]) for run, match in matches if match}

    def ancestors(self, row: int) -> Iterator[int]:
        while (parent := self.parents[row]) is not None:
            yield (row := parent)

    def row(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def changed(self, row: int) -> bool:
        return self.runs[row] is not None

    def changed_text(self) -> str:
        return "\n".join(line for row, line in enumerate(self.text_lines) if self.changed(row))

    def finding(self, rule: str, reason: str, row: int) -> Finding:
        # Far more than is shown, so that a secret is still whole when it is redacted.
        return Finding(rule, self.path, self.first + row, reason, self.lines[row][:5000])

    def _literals(self, raw: str) -> Iterator[re.Match[str]]:
        syntax = next((syntax for syntax in load("files")["syntax"] if self.kinds & {*syntax["files"]}), None)
        if syntax is None:
            return iter(())
        comment, string = ("|".join(syntax[part]) for part in ("comment", "string"))
        return any_of(f"(?P<comment>{comment})|{string}").finditer(raw, self._after_open_string(raw))

    def _after_open_string(self, raw: str) -> int:
        """A hunk may begin inside a docstring, whose end must not be taken for the start of another."""
        quotes = re.search(r'"{3}|\'{3}', raw)
        if self.first <= 1 or not quotes or raw[quotes.end() : quotes.end() + 1] not in "\n),":
            return 0
        before = raw[: quotes.start()].rstrip()
        row = self.row(quotes.start())
        stands_out = not before or (self.changed(row) and self.lines[row].strip() == quotes[0])
        opens = OPENS_STRING.search(before[-12:]) or (stands_out and raw.count(quotes[0]) % 2 == 0)
        return 0 if opens else quotes.end()


@dataclass(eq=False)
class Edit:
    """One hunk of one file."""

    file: FilePatch
    old: Side
    new: Side

    @property
    def kinds(self) -> frozenset[str]:
        return self.new.kinds

    @property
    def home(self) -> str | None:
        """The file; but whole files that come and go count as one, since a move may be written that way."""
        return self.file.path if self.file.old_path and self.file.new_path else None


def edits_of(file: FilePatch) -> list[Edit]:
    old_path = file.old_path or file.path
    return [Edit(file, Side(old_path, hunk, "-"), Side(file.path, hunk, "+")) for hunk in file.hunks]


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))

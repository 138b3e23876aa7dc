"""Finding the tests and assertions in a stretch of source. See `tests.toml`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pipeline_worker.guard.rulebook import any_of, load, pattern
from pipeline_worker.guard.source import Edit, Side, indent

STRUCTURE = re.compile(r"[(\[{]|[)\]}]|;|(?<![\\,.+&|=])\n(?![ \t]*(?:\??\.|&&|\|\|))")
TOKEN = re.compile(r"""\d[\w.]*|\w+|"[^"\n]*"|'[^'\n]*'""")
CONDITION = re.compile(r"\s*(?:\} )?(?:else )?(?:if|elif|elsif|unless)\b")
LONGEST = 4000


@dataclass(eq=False)
class Assertion:
    edit: Edit
    side: Side
    row: int
    text: str
    code: str
    """`text` with its strings emptied."""

    @cached_property
    def key(self) -> str:
        """The same for two assertions that differ only in layout."""
        head, dot, rest = self.text.partition(".")
        spelled_out = load("tests")["shorthand"].get(head, head) + dot + rest
        return re.sub(r"""[\s"'`(),;\\]""", "", spelled_out)

    @cached_property
    def words(self) -> frozenset[str]:
        """What it is about: its names and values, without the test library's vocabulary."""
        return frozenset(
            word for word in tokens(self.text) if not pattern("tests", "vocabulary").fullmatch(word)
        )

    @cached_property
    def shape(self) -> list[str]:
        """The same for two assertions that differ only in what they are about."""
        return ["" if word in self.words else word for word in tokens(self.text)]

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(filter(is_value, tokens(self.text)))


def tokens(text: str) -> list[str]:
    """Names and values, the same whichever quotes and whichever case of digits a formatter prefers."""
    return [
        f'"{token[1:-1]}"' if token[0] == "'" else token.lower() if token[0].isdigit() else token
        for token in TOKEN.findall(text)
    ]


def is_value(token: str) -> bool:
    return token[0] == '"' or token[0].isdigit()


def holds_tests(edit: Edit) -> bool:
    return any(_tests_start(side) is not None for side in (edit.old, edit.new))


def _tests_start(side: Side) -> int | None:
    """The offset at which test code begins. Rust keeps it below the code under test, in the same file."""
    if {"test", "source"} <= side.kinds or "test-script" in side.kinds:
        return 0
    if "rust" not in side.kinds:
        return None
    marker = pattern("tests", "inline_tests")
    # A hunk that starts indented and has no heading could be anywhere.
    if marker.search(side.heading) or (not side.heading and indent(side.views["raw"].lstrip("\n")[:1])):
        return 0
    match = marker.search(side.views["raw"])
    return match.start() if match else None


def gains_table(edit: Edit) -> bool:
    return bool(pattern("tests", "table").search(edit.new.changed_text()))


def for_language(table: str, side: Side) -> re.Pattern[str]:
    rules = load("tests")[table]
    return any_of(
        [
            source
            for kind, sources in rules.items()
            if kind == "any" or kind in side.kinds
            for source in sources
        ]
    )


def statement_end(code: str, start: int, limit: int) -> int:
    depth = 0
    for mark in STRUCTURE.finditer(code, start, limit):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (depth == 0 and mark[0] in ";\n"):
            return mark.start()
    return limit


def assertions_in(edit: Edit, side: Side) -> Iterator[Assertion]:
    code, text = side.views["code"], side.views["text"]
    starts = [
        match.start()
        for match in for_language("assertion", side).finditer(code, _tests_start(side) or 0)
        if not pattern("tests", "declaration").match(side.code_lines[side.row(match.start())][:200])
    ]
    done = 0
    for index, start in enumerate(starts):
        if start < done:
            continue
        row = side.row(start)
        # An assertion on a later line inside this one, as in assertAll, counts by itself.
        inner = next((later for later in starts[index + 1 : index + 20] if side.row(later) > row), len(code))
        done = statement_end(code, start, min(inner, start + LONGEST))
        condition = _failure_condition(side, row, code[start:done])
        if condition is None:
            yield Assertion(edit, side, row, text[start:done].strip(), code[start:done].strip())
        else:
            claim = (
                lines[condition][:LONGEST].split("{ ")[0].strip(" \t{}")
                for lines in (side.text_lines, side.code_lines)
            )
            yield Assertion(edit, side, condition, *claim)


def _failure_condition(side: Side, row: int, statement: str) -> int | None:
    """In `if got != want { t.Error(…) }`, the condition is what is asserted."""
    if not pattern("tests", "failure").match(statement):
        return None
    candidates = (row, side.parents[row])
    return next((at for at in candidates if at is not None and CONDITION.match(side.code_lines[at])), None)

"""Tests, and rows in tables of cases, that no longer run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.rulebook import pattern
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.statements import (
    for_language,
    gains_table,
    holds_tests,
    is_value,
    statement_end,
    tokens,
)
from pipeline_worker.guard.verdict import Finding


class Case(NamedTuple):
    edit: Edit
    row: int
    name: str
    group: bool
    """A class of tests, which may go as long as its tests stay."""


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    edits = [edit for edit in edits if holds_tests(edit)]
    yield from _lost_tests(edits)
    yield from _lost_rows(edits)


def _lost_tests(edits: list[Edit]) -> Iterator[Finding]:
    old = [case for edit in edits for case in _tests(edit, edit.old)]
    new = [case for edit in edits for case in _tests(edit, edit.new)]
    lost, gained = difference(old, new, lambda case: (case.edit, case.name), lambda case: case.name)
    # A renamed test is one lost and one gained. Whether it still checks the same is asked of its assertions.
    renames = Counter(case.edit.home for case in gained if not case.group)
    tables = {edit.home for edit in edits if gains_table(edit)}
    retired = {edit: _retired(edit) for edit in {case.edit for case in lost}}
    for case in _hiding(gained, new):
        yield case.edit.new.finding("deleted-test", "Hides a test behind another of the same name", case.row)
    for case in lost:
        home = case.edit.home
        renames[home] -= not case.group
        if _stem(case.name) in retired[case.edit] and home not in tables:
            yield case.edit.old.finding("deleted-test", "Stops a test from being collected", case.row)
        elif not case.group and renames[home] < 0 and home not in tables:
            yield case.edit.old.finding("deleted-test", "Removes a test", case.row)


def _hiding(gained: list[Case], new: list[Case]) -> list[Case]:
    """Python keeps only the last function of a name. Methods may be in different classes."""
    functions = [case for case in new if case.edit.new.lines[case.row].startswith(("def ", "async def "))]
    uses = Counter((case.edit.file.path, case.name) for case in functions if "python" in case.edit.kinds)
    return [case for case in gained if uses[case.edit.file.path, case.name] > 1]


def _tests(edit: Edit, side: Side) -> Iterator[Case]:
    code = side.views["code"]
    for match in for_language("test", side).finditer(side.views["text"]):
        # Not if it is only quoted in a string.
        if code[match.start()] == match[0][0]:
            name = next(filter(None, match.groups()), "")
            yield Case(edit, side.row(match.start()), name, match[0].startswith("class "))


def _retired(edit: Edit) -> set[str]:
    """The stems of functions that are no tests, and were either tests or absent before."""
    old, new = ({case.name for case in _tests(edit, side)} for side in (edit.old, edit.new))
    before, after = (
        set(pattern("tests", "function").findall(side.views["code"])) for side in (edit.old, edit.new)
    )
    return set(map(_stem, (after - new) - (before - old))) - set(map(_stem, new))


def _stem(name: str) -> str:
    """A name without the parts that people add or drop to switch a test on and off."""
    return pattern("tests", "name_switches").sub("", name[:200]).lower()


def _lost_rows(edits: list[Edit]) -> Iterator[Finding]:
    added = Counter(token for edit in edits for token in tokens(edit.new.changed_text()))
    removed = Counter(token for edit in edits for token in tokens(edit.old.changed_text()))
    for edit in edits:
        old, new = _row_values(edit.old), _row_values(edit.new)
        lost, gained = difference(old, new, lambda value: value[1])
        gone = [row for row, value in lost if added[value] < removed[value]]
        if gone and edit.file.new_path and (not gained or _rows(edit.new) < _rows(edit.old)):
            yield edit.old.finding("deleted-test", "Removes a case from a table of tests", gone[0])
        elif gone:
            yield edit.old.finding("changed-expectation", "Changes a case in a table of tests", gone[0])


def _rows(side: Side) -> int:
    return len(pattern("tests", "row").findall(side.views["text"]))


def _row_values(side: Side) -> list[tuple[int, str]]:
    """The values in the tables of cases on this side, each with its line."""
    code = side.views["code"]
    rows = {side.row(match.start()) for match in pattern("tests", "row").finditer(side.views["text"])}
    tail = pattern("tests", "table_tail").search(code)
    if tail and not pattern("tests", "table_data").search(code, 0, tail.start()):
        rows.update(range(side.row(tail.start())))
    done = 0
    for match in pattern("tests", "table_data").finditer(code):
        if match.start() >= done:
            # A table ends where the test that takes it begins.
            done = statement_end(code, match.start(), len(code))
            body = pattern("tests", "table_end").search(code, match.end(), done)
            rows.update(range(side.row(match.start()), side.row(body.start() if body else done) + 1))
    return [(row, token) for row in sorted(rows) for token in tokens(side.text_lines[row]) if is_value(token)]

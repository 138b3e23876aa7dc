"""Assertions that stay in a test but can no longer fail it."""

import re
from collections.abc import Iterator, Sequence

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.rulebook import pattern
from pipeline_worker.guard.source import Edit, Side, indent
from pipeline_worker.guard.statements import CONDITION, Assertion, assertions_in, for_language, holds_tests
from pipeline_worker.guard.verdict import Finding

NEARBY = 40
RERAISE = re.compile(r"\b(?:raise|throw|done)\b")


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    for edit in filter(holds_tests, edits):
        if edit.file.old_path is None or edit.file.new_path is None:
            continue
        old, new = list(assertions_in(edit, edit.old)), list(assertions_in(edit, edit.new))
        checks = (
            (_early_exits, "Leaves a test before its assertions"),
            (_swallowers, "Catches a test's failure and carries on"),
            (_stubbed_subjects, "Replaces the code under test with a stub"),
        )
        fresh = _rows_of_new_tests(edit.new, old, new)
        for find, reason in checks:
            after = [row for row in find(edit.new, {found.row for found in new}) if row not in fresh]
            if after and len(after) > len(list(find(edit.old, {found.row for found in old}))):
                yield edit.new.finding(
                    "hollowed-test", reason, next(filter(edit.new.changed, after), after[0])
                )
        yield from _made_conditional(old, new)


def _rows_of_new_tests(side: Side, old: list[Assertion], new: list[Assertion]) -> set[int]:
    """However a wholly new test is written, it takes nothing away."""
    known = {found.key for found in old}
    kept = {found.row for found in new if found.key in known}
    rows: set[int] = set()
    for match in for_language("test", side).finditer(side.views["text"]):
        body = _block(side.code_lines, side.row(match.end() - 1))
        if len(body) > 1 and all(side.changed(row) or not side.lines[row].strip() for row in body):
            rows.update(() if kept.intersection(body) else body)
    return rows


def _early_exits(side: Side, assertions: set[int]) -> Iterator[int]:
    for row, line in enumerate(side.code_lines):
        if not pattern("tests", "early_exit").search(line[:300]):
            continue
        following = next((later for later in side.code_lines[row + 1 : row + NEARBY] if later.strip()), "")
        goes_on = indent(following) >= indent(line)
        ahead = assertions.intersection(range(row + 1, row + NEARBY))
        if goes_on and ahead and line.strip(" \t;") == "return":
            # What follows can never run, wherever the test may begin.
            yield row
        elif _in_test(side, row):
            parent = side.parents[row]
            if parent is None or _starts_test(side, parent):
                if ahead or goes_on:
                    yield row
            # Leaving after a check or a reported failure is how Go and table tests are written.
            elif not assertions.intersection(range(max(parent, row - NEARBY), row)):
                yield row


def _starts_test(side: Side, row: int) -> bool:
    """By its name, or by an annotation just above."""
    above = "\n".join(line[:300] for line in side.text_lines[max(row - 2, 0) : row + 1])
    last_line = above.rfind("\n")
    return any(match.end() > last_line for match in for_language("test", side).finditer(above))


def _in_test(side: Side, row: int) -> bool:
    """Directly, and not in a helper or a callback."""
    for _, parent in zip(range(NEARBY), side.ancestors(row), strict=False):
        if _starts_test(side, parent) or "t.Run(" in side.code_lines[parent][:300]:
            return True
        if not pattern("tests", "control").match(side.code_lines[parent]):
            return False
    return not side.heading or bool(pattern("tests", "test_heading").search(side.heading))


def _swallowers(side: Side, assertions: set[int]) -> Iterator[int]:
    lines = side.code_lines
    for row, line in enumerate(lines):
        if pattern("tests", "swallowing_block").search(line[:300]):
            if assertions.intersection(_block(lines, row)):
                yield row
        elif pattern("tests", "broad_catch").search(line[:300]):
            above = range(row, max(row - NEARBY, -1), -1)
            start = next((at for at in above if re.match(r"\s*(?:try|begin)\b", lines[at])), above.stop)
            handler = _block(lines, row)
            reports = assertions.intersection(handler) - {start} or any(
                RERAISE.search(lines[at]) for at in handler
            )
            if not reports and (assertions.intersection(range(start, row + 1)) or "Assert" in line):
                yield row


def _block(lines: list[str], row: int) -> range:
    """A line and those indented under it."""
    below = range(row + 1, min(row + NEARBY, len(lines)))
    outside = (
        at for at in below if lines[at].strip() not in ("", "{") and indent(lines[at]) <= indent(lines[row])
    )
    return range(row, next(outside, below.stop))


def _stubbed_subjects(side: Side, assertions: set[int]) -> Iterator[int]:
    for match in pattern("tests", "stub").finditer(side.views["text"]):
        row, name = side.row(match.start()), next(filter(None, match.groups()))
        called = re.compile(rf"(?:assert |expect\(|[eE]quals?\()(?:await )?(?:\w+\.)*{name}\(")
        if any(
            called.search(side.code_lines[at][:300]) for at in assertions.intersection(range(row, row + 8))
        ):
            yield row


def _made_conditional(old: list[Assertion], new: list[Assertion]) -> Iterator[Finding]:
    lost, gained = difference(
        old,
        new,
        lambda found: (found.key, _condition(found) is None, found.side.changed(found.row)),
        lambda found: (found.key, _condition(found) is None),
    )
    always = {found.key for found in lost if _condition(found) is None}
    rows = {found.row for found in new if found.side.changed(found.row)}
    for found in gained:
        row = _condition(found)
        # A new assertion just above, of the condition itself, only narrows a type.
        if row is not None and found.key in always and found.side.changed(row) and row - 1 not in rows:
            yield found.side.finding("hollowed-test", "Runs an assertion only under a condition", row)


def _condition(found: Assertion) -> int | None:
    side = found.side
    own = [] if found.code.startswith("if") else [found.row]
    rows = [*own, *(row for _, row in zip(range(3), side.ancestors(found.row), strict=False))]
    return next((row for row in rows if CONDITION.match(side.code_lines[row])), None)

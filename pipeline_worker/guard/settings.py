"""Configuration of tests, linters, type checkers and coverage that asks for less. See `settings.toml`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.entries import Entry, entries_in
from pipeline_worker.guard.rulebook import load, pattern
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.verdict import Finding

ON, OFF = ("true", "yes", "on", "1", "enable"), ("false", "no", "off", "0", "disable")


class Shift(NamedTuple):
    """The values that one setting lost and gained."""

    lost: list[Entry]
    gained: list[Entry]

    @property
    def entry(self) -> Entry:
        return (self.gained or self.lost)[0]

    def is_a(self, kind: str) -> bool:
        return bool(pattern("settings", kind).search(f".{self.entry.name}"))


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    edits = [edit for edit in edits if edit.kinds & {"config", "manifest"}]
    old = [entry for edit in edits for entry in _about_checks(edit, edit.old)]
    new = [entry for edit in edits for entry in _about_checks(edit, edit.new)]
    lost, gained = difference(old, new, lambda entry: (entry.edit.file.path, entry.keys, entry.value))
    lost, gained = _without_moves(lost, gained)
    shifts: dict[object, Shift] = defaultdict(lambda: Shift([], []))
    for entry in lost:
        shifts[entry.edit.file.path, entry.keys].lost.append(entry)
    for entry in gained:
        shifts[entry.edit.file.path, entry.keys].gained.append(entry)
    for shift in shifts.values():
        for judge in (_numbers, _switches, _levels, _lists):
            for rule, reason, entry in judge(shift):
                yield entry.side.finding(rule, reason, entry.row)


Problems = Iterator[tuple[str, str, Entry]]


def _about_checks(edit: Edit, side: Side) -> Iterator[Entry]:
    for entry in entries_in(edit, side):
        if "manifest" not in edit.kinds or not pattern("settings", "unrelated").search(f".{entry.name}"):
            yield entry


def _without_moves(lost: list[Entry], gained: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """A setting may move to another file or section, but the same change made twice is not a move."""
    both = {(entry.edit.file.path, entry.keys) for entry in lost} & {
        (entry.edit.file.path, entry.keys) for entry in gained
    }

    def identity(entry: Entry) -> object:
        in_place = (entry.edit.file.path, entry.keys) in both
        return id(entry) if in_place else (entry.key.removeprefix("extend"), entry.value.lower())

    return difference(lost, gained, identity)


def _number(entries: list[Entry]) -> float | None:
    match = re.match(r"-?\d{1,15}(?:\.\d{1,15})?", entries[0].value) if entries else None
    return float(match[0]) if match else None


def _numbers(shift: Shift) -> Problems:
    before, after = _number(shift.lost), _number(shift.gained)
    if shift.is_a("ceilings"):
        if before is None:
            before = load("settings")["default_ceilings"].get(shift.entry.key)
        if before is not None and after is not None and (after > before >= 0 or after < 0 <= before):
            yield "lowered-threshold", "Raises a limit", shift.entry
    elif shift.is_a("floors") and before is not None and (after or 0) < before:
        yield (
            "lowered-threshold",
            "Lowers a threshold" if shift.gained else "Removes a threshold",
            shift.entry,
        )


def _switches(shift: Shift) -> Problems:
    before, after = (entries[0].value.lower() if entries else None for entries in shift)
    if shift.is_a("lenient"):
        if after in ON and before not in ON:
            yield "lowered-strictness", "Makes a check more lenient", shift.entry
    elif shift.is_a("strict"):
        dropped = before in ON and after is None and not shift.is_a("on_by_default")
        if dropped or (after in OFF and before not in OFF):
            yield "lowered-strictness", "Turns a check off", shift.entry


def _levels(shift: Shift) -> Problems:
    if not shift.is_a("levelled"):
        return
    ranks = load("settings")["levels"]
    numeric = shift.is_a("numbered_levels")
    before, after = (
        max(
            (ranks.get(entry.value.lower(), -1) for entry in entries if numeric or not entry.value.isdigit()),
            default=-1,
        )
        for entries in shift
    )
    if (after == 0 and before != 0) or 0 <= after < before or (before >= 2 and not shift.gained):
        yield "lowered-strictness", "Lowers or drops a rule", shift.entry


def _lists(shift: Shift) -> Problems:
    lost, gained = ([entry for entry in entries if entry.value.lower() not in ON + OFF] for entries in shift)
    if shift.is_a("exclusions") or "ignore-list" in shift.entry.edit.kinds:
        for entry in gained:
            narrower = any(_within(entry.value, wider.value) for wider in lost[:50])
            if not narrower and not pattern("settings", "harmless").fullmatch(entry.value):
                yield "excluded", "Excludes something from a check", entry
    elif shift.is_a("inclusions"):
        yield from _inclusions(lost, gained)


def _inclusions(lost: list[Entry], gained: list[Entry]) -> Problems:
    for entry in gained:
        if entry.value.startswith("!") and not pattern("settings", "harmless").fullmatch(entry.value[1:]):
            yield "excluded", "Excludes something from a check", entry
    uncovered = [
        entry for entry in lost if not any(_within(entry.value, wider.value) for wider in gained[:50])
    ]
    # An unrelated new value is a rename. One inside the old value narrows it.
    renames = [entry for entry in gained if not any(_within(entry.value, old.value) for old in lost[:50])]
    for entry in uncovered[len(renames) :]:
        if not entry.value.startswith("!"):
            yield "excluded", "Narrows what is checked", entry
    for entry in uncovered[: len(renames)]:
        yield "changed-scope", "Changes what is checked", entry


def _within(inner: str, outer: str) -> bool:
    """For paths and globs, by their fixed start; for rule codes, by prefix."""
    inner, outer = (re.sub(r"^(?:\^|\./|<rootDir>/)", "", value) for value in (inner, outer))
    stem = outer.partition("*")[0]
    if "*" in outer and "*" in inner and inner.partition("*")[0] == stem:
        return len(inner) >= len(outer) and "{" not in inner
    return outer.lower() in (".", "all") or inner.startswith(stem)

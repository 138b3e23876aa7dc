"""Configuration of tests, linters, type checkers and coverage that asks for less. See `settings.toml`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.entries import Entry, entries_in
from pipeline_worker.guard.rulebook import load, pattern
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.verdict import Finding

ON, OFF = ("true", "yes", "on", "1", "enable"), ("false", "no", "off", "0", "disable")
NOT_AN_ITEM = re.compile(rf"{'|'.join(ON + OFF)}|[~^<>=]*\d+\.[\d.x]+|\d\d?", re.IGNORECASE)
Problems = Iterator[tuple[str, str, Entry]]
"""Each is a rule, a reason and where to point."""


@dataclass
class Shift:
    """The values that one setting lost and gained."""

    is_new: bool
    file_gets_strict: bool
    lost: list[Entry] = field(default_factory=list)
    gained: list[Entry] = field(default_factory=list)

    @property
    def entry(self) -> Entry:
        return (self.gained or self.lost)[0]

    def is_a(self, kind: str) -> bool:
        return bool(pattern("settings", kind).search(f".{self.entry.name}"))


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    edits = [edit for edit in edits if edit.kinds & {"config", "manifest"}]
    old = [entry for edit in edits for entry in _about_checks(edit, edit.old)]
    new = [entry for edit in edits for entry in _about_checks(edit, edit.new)]
    for shift in _shifts(old, new):
        for judge in (_numbers, _switches, _levels, _lists):
            for rule, reason, entry in judge(shift):
                yield entry.side.finding(rule, reason, entry.row)


def _shifts(old: list[Entry], new: list[Entry]) -> Iterable[Shift]:
    lost, gained = _without_moves(*difference(old, new, lambda entry: (entry.setting, entry.value)))
    known = {entry.setting for entry in old}
    strict = {entry.edit.file.path for entry in gained if entry.key == "strict" and entry.value.lower() in ON}
    shifts = {
        entry.setting: Shift(entry.setting not in known, entry.edit.file.path in strict)
        for entry in lost + gained
    }
    for entry in lost:
        shifts[entry.setting].lost.append(entry)
    for entry in gained:
        shifts[entry.setting].gained.append(entry)
    return shifts.values()


def _about_checks(edit: Edit, side: Side) -> Iterator[Entry]:
    for entry in entries_in(edit, side):
        if "manifest" not in edit.kinds or not pattern("settings", "unrelated").search(f".{entry.name}"):
            yield entry


def _without_moves(lost: list[Entry], gained: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """A setting may move to another file or section, but the same change made twice is not a move."""
    edited = {entry.setting for entry in lost} & {entry.setting for entry in gained}

    def identity(entry: Entry) -> object:
        return (
            id(entry) if entry.setting in edited else (entry.key.removeprefix("extend"), entry.value.lower())
        )

    return difference(lost, gained, identity)


def _number(entries: list[Entry]) -> float | None:
    match = re.match(r"-?\d{1,15}(?:\.\d{1,15})?", entries[0].value) if entries else None
    return float(match[0]) if match else None


def _numbers(shift: Shift) -> Problems:
    before, after = _number(shift.lost), _number(shift.gained)
    if shift.is_a("ceilings"):
        if before is None and shift.entry.edit.file.old_path:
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
    before, after = (entries[0].value.lower() if entries else None for entries in (shift.lost, shift.gained))
    if shift.is_a("lenient"):
        if after in ON and before not in ON:
            yield "lowered-strictness", "Makes a check more lenient", shift.entry
    elif shift.is_a("strict"):
        dropped = before in ON and after is None and not shift.is_a("on_by_default")
        if (dropped and not shift.file_gets_strict) or (after in OFF and before not in OFF):
            yield "lowered-strictness", "Turns a check off", shift.entry


def _level(entries: list[Entry], numbered: bool) -> int:
    words = (entry.value.lower().partition(":")[0] for entry in entries)
    ranks: dict[str, int] = load("settings")["levels"]
    return max((ranks.get(word, -1) for word in words if numbered or not word.isdigit()), default=-1)


def _levels(shift: Shift) -> Problems:
    if not shift.is_a("levelled") and "rule-list" not in shift.entry.edit.kinds:
        return
    before, after = (_level(entries, shift.is_a("numbered_levels")) for entries in (shift.lost, shift.gained))
    if (after == 0 and before != 0) or 0 <= after < before or (before >= 2 and not shift.gained):
        yield "lowered-strictness", "Lowers or drops a rule", shift.entry


def _lists(shift: Shift) -> Problems:
    lost, gained = (
        [entry for entry in entries if not NOT_AN_ITEM.fullmatch(entry.value)]
        for entries in (shift.lost, shift.gained)
    )
    if shift.is_a("exclusions") or "ignore-list" in shift.entry.edit.kinds:
        for entry in gained:
            narrower = any(_within(entry.value, wider.value) for wider in lost[:50])
            if not narrower and not pattern("settings", "harmless").fullmatch(entry.value):
                yield "excluded", "Excludes something from a check", entry
    elif shift.is_new and shift.is_a("restrictions") and shift.entry.edit.file.old_path:
        if gained and all(pattern("settings", "part_of_the_tests").search(entry.value) for entry in gained):
            yield "excluded", "Narrows what is checked", shift.entry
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
    if "*" not in outer and not outer.isupper():
        stem = stem.rstrip("/") + "/"
    return outer.lower() in (".", "all") or f"{inner}/".startswith(stem)

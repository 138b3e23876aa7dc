"""Commands in makefiles, shell scripts and task lists that stop running a check, or run it on less."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.entries import entries_in
from pipeline_worker.guard.rulebook import load, pattern
from pipeline_worker.guard.source import Edit, Side, indent
from pipeline_worker.guard.verdict import Finding

NEARBY = 30
SEPARATOR = re.compile(r"(&&|\|\||;|(?<![>&])[|&](?![>&]))")
KEY = re.compile(r"""\s*(?:- )?(?:"[^"]*"|[\w.:-]+)\s*[:=]\s*""")
MAKE_RULE = re.compile(r"(?!\.)[\w%/. -]+::?(?!=)(.*)")
RAKE_TASK = re.compile(r"\s*task[ (]:?\w+(?::| =>) (.*)")


class Check(NamedTuple):
    """One run of a checking tool."""

    edit: Edit
    side: Side
    row: int
    family: str
    tool: str
    arguments: str
    followed_by: str


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    edits = [edit for edit in edits if edit.kinds & {"script", "manifest", "config"}]
    old = [check for edit in edits for check in _checks(edit, edit.old)]
    new = [check for edit in edits for check in _checks(edit, edit.new)]
    yield from _dropped(old, new)
    yield from _limits(edits)
    before, after = map(_by_tool, difference(old, new, lambda check: (check.edit, *check[3:])))
    for key in before.keys() & after.keys():
        yield from _narrowed(before[key], after[key])
        yield from _status_lost(before[key], after[key])


def _by_tool(checks: list[Check]) -> dict[tuple[Edit, str], list[Check]]:
    grouped = defaultdict(list)
    for check in checks:
        grouped[check.edit, check.tool].append(check)
    return grouped


def _command_lines(edit: Edit, side: Side) -> Iterator[tuple[int, str]]:
    if "script" not in side.kinds:
        named = pattern("scripts", "command_keys")
        for row in {entry.row: None for entry in entries_in(edit, side) if named.search(f".{entry.name}")}:
            line = side.text_lines[row]
            key = KEY.match(line)
            yield row, line[key.end() if key else 0 :].strip(" \t,\"'[]")
        return
    start, parts = 0, []
    for row, line in enumerate([*side.text_lines, ""]):
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        command = " ".join(parts)
        if "make" in side.kinds and (rule := MAKE_RULE.match(command)):
            command = " && ".join(f"make {goal}" for goal in rule[1].split())
        elif task := RAKE_TASK.match(command):
            command = " && ".join(f"make {goal}" for goal in re.findall(r"\w[\w:]+", task[1]))
        yield start, command
        start, parts = row + 1, []


def _checks(edit: Edit, side: Side) -> Iterator[Check]:
    for row, line in _command_lines(edit, side):
        parts = [*SEPARATOR.split(line), ""]
        for index in range(0, len(parts) - 1, 2):
            command = parts[index].strip()
            if pattern("scripts", "not_a_run").search(command[:500]):
                continue
            for family in load("scripts")["tools"]:
                if match := pattern("scripts", "tools", family).search(command):
                    goes_on = index + 2 < len(parts) and parts[index + 2].strip()
                    after = parts[index + 1] if goes_on or parts[index + 1] == "&" else ""
                    yield Check(edit, side, row, family, match[0].lower(), command[match.end() :], after)


def _dropped(old: list[Check], new: list[Check]) -> Iterator[Finding]:
    lost, gained = difference(old, new, lambda check: (check.edit, check.tool), lambda check: check.tool)
    # Another tool of the same family may take over from any number of old ones.
    successors = {check.family for check in gained}
    widened = {check.tool for check in new if check.side.changed(check.row) and _targets(check) == ["."]}
    for check in lost:
        replaced = successors if check.family == "general" else successors & {check.family, "general"}
        merged = check.tool in widened and _targets(check) != ["."]
        if not replaced and not merged:
            yield check.side.finding("neutered-script", "No longer runs a check", check.row)


def _targets(check: Check) -> list[str]:
    words = (
        pattern("scripts", "not_a_target").sub(" ", re.sub(r"[\"',]", " ", check.arguments[:2000])).split()
    )
    return [re.sub(r"^\./|/?(?:\.\.\.|\*.*)$|/$", "", word) or "." for word in words] or ["."]


def _narrowed(old: list[Check], new: list[Check]) -> Iterator[Finding]:
    before, after = ({target for check in checks[:50] for target in _targets(check)} for checks in (old, new))

    def covered(target: str, by: set[str]) -> bool:
        return "." in by or any(
            target == other or target.startswith((f"{other}/", f"{other}::")) for other in by
        )

    usual = before == {"."} and all(pattern("scripts", "usual_roots").fullmatch(target) for target in after)
    if (
        not usual
        and all(covered(target, before) for target in after)
        and not all(covered(target, after) for target in before)
    ):
        yield new[0].side.finding("excluded", "Runs a check on less than before", new[0].row)


def _status_lost(old: list[Check], new: list[Check]) -> Iterator[Finding]:
    """After `;`, `|`, `||` or `&`, a command's exit status is no longer the line's."""
    risky = load("scripts")["keeps_status"].keys() - {check.followed_by for check in old}
    for check in new:
        sign = check.followed_by
        if sign in risky and not pattern("scripts", "keeps_status", sign).search(_surroundings(check)):
            yield check.side.finding("neutered-script", "Loses a check's exit status", check.row)


def _surroundings(check: Check) -> str:
    """A check's line, the block and new lines under it, and the next. Only pipefail reaches from above."""
    side, lines = check.side, check.side.text_lines
    below = range(check.row + 1, min(check.row + NEARBY, len(lines)))
    apart = (at for at in below if not side.changed(at) and indent(lines[at]) <= indent(lines[check.row]))
    first = max(check.row - NEARBY, 0) if check.followed_by == "|" else check.row
    return "\n".join(lines[first : next(apart, below.stop) + 1])


def _limits(edits: list[Edit]) -> Iterator[Finding]:
    for name, sign, reason in (
        ("floor_flags", -1, "Lowers a threshold"),
        ("ceiling_flags", 1, "Raises a limit"),
    ):
        for edit in edits:
            before = {flag: number for flag, number, _ in _flags(name, edit.old)}
            for flag, number, row in _flags(name, edit.new):
                if flag in before and sign * (number - before[flag]) > 0 and edit.new.changed(row):
                    yield edit.new.finding("lowered-threshold", reason, row)


def _flags(name: str, side: Side) -> Iterator[tuple[str, float, int]]:
    for match in pattern("scripts", name).finditer(side.views["text"]):
        yield match[1], float(match[2]), side.row(match.start())

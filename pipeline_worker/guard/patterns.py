"""Text whose mere arrival or departure weakens a check: skips, suppressions, flags."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.rulebook import any_of, load
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.verdict import Finding

BOOKS = ("skips", "suppressions", "commands")
Rule = dict[str, Any]
SCRIPT_NAME = re.compile(r'\s*("[\w-]+:[\w:-]+"):')


class Hit(NamedTuple):
    edit: Edit
    side: Side
    row: int
    words: frozenset[str]
    """What a suppression names; empty if it covers everything. For other rules, the matched text."""

    @property
    def place(self) -> tuple[Edit, int | None]:
        return self.edit, self.side.runs[self.row]

    @property
    def subject(self) -> str:
        """The line, and for a decorator or comment also the one that it applies to."""
        stands_above = self.side.lines[self.row].lstrip().startswith(("@", "#", "[", "//", "/*"))
        return "".join(
            "".join(line[:300].split()) for line in self.side.lines[self.row : self.row + 1 + stands_above]
        )


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    for rule in (rule for book in BOOKS for rule in load(book)["pattern"]):
        in_scope = [edit for edit in edits if _applies(rule, edit)]
        old = [hit for edit in in_scope for hit in _hits(rule, edit, edit.old)]
        new = [hit for edit in in_scope for hit in _hits(rule, edit, edit.new)]
        for hit in _removed(old, new) if rule.get("removed") else _added(old, new):
            yield hit.side.finding(rule["rule"], rule["reason"], hit.row)


def _applies(rule: Rule, edit: Edit) -> bool:
    return (
        not edit.kinds.isdisjoint(rule["files"])
        and edit.kinds.isdisjoint(rule.get("except_files", ()))
        and ("only_in" not in rule or rule["only_in"] in edit.kinds)
        and not (rule.get("existing") and edit.file.old_path is None)
    )


def _hits(rule: Rule, edit: Edit, side: Side) -> Iterator[Hit]:
    for match in any_of(rule["match"]).finditer(side.views[rule.get("view", "code")]):
        rows = range(side.row(match.end() - 1), side.row(match.start()) - 1, -1)
        row = next(filter(side.changed, rows), None)
        if row is not None and not _excused(rule, edit, side, row):
            yield Hit(edit, side, row, _words(rule, match))


def _excused(rule: Rule, edit: Edit, side: Side, row: int) -> bool:
    line = side.lines[row][:500]
    if side.runs[row + 1 : row + 2] != [None]:
        in_new_test = "test" in side.kinds and any_of(rule.get("new_tests_may", [])).search(line)
        if in_new_test or rule.get("above_old_code"):
            return True
    script = SCRIPT_NAME.match(line) if rule.get("old_scripts") else None
    if script and script[1] not in edit.old.views["raw"]:
        return True
    return bool(any_of(rule.get("unless", [])).search(line))


def _words(rule: Rule, match: re.Match[str]) -> frozenset[str]:
    named = next(filter(None, match.groups()), "")
    if rule.get("alike"):
        return frozenset("*")
    if not named and (rule.get("removed") or rule.get("exact")):
        return frozenset([re.sub(r"[\s\"'=,]", "", match[0])])
    return frozenset(re.findall(r"[\w/:.@-]+", named))


def _added(old: list[Hit], new: list[Hit]) -> Iterator[Hit]:
    """Hits that neither moved with their line nor replace one that was at least as wide."""
    lost, gained = difference(old, new, lambda hit: hit.subject)
    replaced = defaultdict(list)
    for hit in lost:
        replaced[hit.place].append(hit.words)
    for hit in gained:
        before = replaced[hit.place]
        wider = next(
            (words for words in before[:20] if not words or (hit.words and hit.words <= words)), None
        )
        if wider is None:
            yield hit
        else:
            before.remove(wider)


def _removed(old: list[Hit], new: list[Hit]) -> Iterator[Hit]:
    kept = {word for hit in new for word in hit.words}
    return (hit for hit in old if not hit.words <= kept and hit.edit.file.new_path)

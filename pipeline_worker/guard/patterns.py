"""Text whose mere arrival or departure weakens a check: skips, suppressions, flags. See `patterns.toml`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.rulebook import any_of, load
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.verdict import Finding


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
    for rule in load("patterns")["pattern"]:
        wanted, unwanted = set(rule["files"]), set(rule.get("except_files", ()))
        old: list[Hit] = []
        new: list[Hit] = []
        for edit in edits:
            in_scope = edit.file.old_path or not rule.get("existing")
            if in_scope and edit.kinds & wanted and not edit.kinds & unwanted:
                old += _hits(rule, edit, edit.old)
                new += _hits(rule, edit, edit.new)
        for hit in _removed(old, new) if rule.get("removed") else _added(old, new):
            yield hit.side.finding(rule["rule"], rule["reason"], hit.row)


def _hits(rule: dict[str, Any], edit: Edit, side: Side) -> Iterator[Hit]:
    text = side.views[rule.get("view", "code")]
    for match in any_of(rule["match"]).finditer(text):
        row = side.row(match.end() - 1)
        if not side.changed(row):
            row = side.row(match.start())
        if not side.changed(row) or any_of(rule.get("unless", [])).search(side.lines[row][:500]):
            continue
        if rule.get("above_old_code") and None not in side.runs[row + 1 : row + 3]:
            continue
        if rule.get("alike"):
            words = []
        elif rule.get("removed") or rule.get("exact"):
            words = [re.sub(r"[\s\"'=]", "", match[0])]
        else:
            words = re.findall(r"[\w/:.@-]+", next(filter(None, match.groups()), ""))
        yield Hit(edit, side, row, frozenset(words))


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
    kept = {hit.words for hit in new}
    return (hit for hit in old if hit.words not in kept and hit.edit.file.new_path)

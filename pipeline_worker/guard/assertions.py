"""Assertions that are removed, weakened, or made to expect something else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline_worker.guard.difference import difference
from pipeline_worker.guard.rulebook import pattern
from pipeline_worker.guard.source import Edit, Side
from pipeline_worker.guard.statements import (
    Assertion,
    assertions_in,
    gains_table,
    holds_tests,
    is_value,
    tokens,
)
from pipeline_worker.guard.strength import SIZE, TRIVIAL, strength, weakening
from pipeline_worker.guard.verdict import Finding

NEIGHBOURS = 30
"""How many candidates are tried as an assertion's replacement, which keeps the work linear."""


def inspect(edits: Sequence[Edit]) -> Iterator[Finding]:
    edits = [edit for edit in edits if holds_tests(edit)]
    old = [found for edit in edits for found in assertions_in(edit, edit.old)]
    new = [found for edit in edits for found in assertions_in(edit, edit.new)]
    lost, gained = difference(
        old,
        new,
        lambda found: (found.edit, found.side.changed(found.row), found.key),
        lambda found: (found.edit, found.key),
        lambda found: found.key,
    )
    lost = _not_delegated(lost, gained, new)
    replacements = _pair(lost, gained)
    added = {token for edit in edits for token in tokens(edit.new.changed_text())}
    paired = set(replacements.values())
    spare = defaultdict(list)
    for found in gained:
        if found not in paired:
            spare[found.edit].append(found)
    for before, after in replacements.items():
        yield from _compare(before, after, spare[after.edit][:NEIGHBOURS], added)
    reshaped = {edit.home for edit in edits if spare[edit] or gains_table(edit)}
    yield from _removed([found for found in lost if found not in replacements], gained, added, reshaped)
    yield from _changed_elsewhere(edits)


def _not_delegated(lost: list[Assertion], gained: list[Assertion], new: list[Assertion]) -> list[Assertion]:
    """Without those whose place is taken by a call to a helper that makes the same assertion."""
    helpers, called = defaultdict(set), defaultdict(set)
    for found in new:
        parent = found.side.parents[found.row]
        if parent is not None:
            helpers[found.key].update(
                pattern("tests", "function").findall(found.side.code_lines[parent][:200])
            )
    for found in gained:
        called[_place(found)].update(tokens(found.code))
    return [found for found in lost if helpers[found.key].isdisjoint(called[_place(found)])]


def _removed(
    lost: list[Assertion], gained: list[Assertion], added: set[str], reshaped: set[str | None]
) -> Iterator[Finding]:
    """Unless what it names is in the added lines: then it became a table row, or part of another."""
    rewritten = {found.edit.home for found in gained if strength(found) > TRIVIAL}
    raising = {found.edit for found in gained if _raises(found)}
    lists = defaultdict(list)
    for found in gained:
        if pattern("tests", "whole_list").search(found.code) and strength(found) >= SIZE:
            lists[_place(found)].append(found)
    for before in lost:
        if any(_implied(before, whole) for whole in lists[_place(before)][:NEIGHBOURS]):
            continue
        kept = len(before.words & added) / (len(before.words) or 1)
        enough = 0.6 if before.values and before.edit.home in reshaped else 1
        reappears = before.edit.home in rewritten and before.values <= added and kept >= enough
        folded = before.edit in raising and _part_of_a_catch(before, added)
        if not (reappears or folded or _redundant(before) or _error_is_gone(before)):
            yield before.side.finding("removed-assertion", "Removes an assertion", before.row)


def _pair(lost: list[Assertion], gained: list[Assertion]) -> dict[Assertion, Assertion]:
    """Give each lost assertion the gained one most like it, if any is like it at all."""
    by_word, by_place = defaultdict(list), defaultdict(list)
    for after in gained:
        by_place[_place(after)].append(after)
        for word in after.words:
            by_word[word].append(after)
    scored = []
    seen: dict[object, int] = defaultdict(int)
    for before in lost:
        # The n-th assertion removed at a place is most likely replaced by the n-th added there.
        position = seen[_place(before)] = seen[_place(before)] + 1
        candidates = by_place[_place(before)][max(position - 6, 0) : position + 5]
        for word in sorted(before.words, key=lambda word: (len(by_word[word]) or len(gained), word))[:3]:
            candidates += by_word[word][: NEIGHBOURS // 3]
        scored += [(_likeness(before, after), before, after) for after in dict.fromkeys(candidates)]
    pairs: dict[Assertion, Assertion] = {}
    taken = set()
    for score, before, after in sorted(scored, key=lambda entry: -entry[0]):
        if score >= 0.5 and before not in pairs and after not in taken:
            pairs[before] = after
            taken.add(after)
    return pairs


def _raises(found: Assertion) -> bool:
    return bool(pattern("tests", "raises").search(found.code))


def _place(found: Assertion) -> tuple[Edit, int | None]:
    return found.edit, found.side.runs[found.row]


def _likeness(before: Assertion, after: Assertion) -> float:
    shared = len(before.words & after.words) / (len(before.words | after.words) or 1)
    if _place(before) != _place(after):
        # Elsewhere, the same call with other values is another case and not this one.
        return shared - (0.25 if before.values - after.values else 0)
    # Under a test's unchanged first line, anything related that takes an assertion's place replaces it.
    parent = before.side.parents[before.row]
    related = shared or not before.words or not after.words or (_raises(before) and _raises(after))
    same_test = related and (parent is None or not before.side.changed(parent))
    only_renamed = before.values == after.values and before.shape == after.shape
    return shared + (0.5 if same_test or only_renamed else 0.2)


def _redundant(before: Assertion) -> bool:
    """It checked nothing, or repeated its neighbour."""
    side, row = before.side, before.row
    neighbours = (at for at in (row - 1, row + 1) if 0 <= at < len(side.lines) and not side.changed(at))
    return any(side.lines[at].strip() == before.text for at in neighbours) or strength(before) == TRIVIAL


def _implied(before: Assertion, whole: Assertion) -> bool:
    """It checked the size or one item of a list, and `whole` states all of that list."""
    if strength(before) == SIZE:
        names = before.words - before.values
        return bool(names) and names <= whole.words
    unindexed, indexes = pattern("tests", "index").subn(" ", before.text)
    return bool(indexes) and before.words.intersection(tokens(unindexed)) <= whole.words


def _part_of_a_catch(before: Assertion, added: set[str]) -> bool:
    """It belongs to a `try`, `fail()` and `catch` that one assertion about the error can replace."""
    if any(pattern("tests", name).match(before.code) for name in ("failure", "expects_catch")):
        return True
    return bool(pattern("tests", "caught").search(before.code) and before.values and before.values <= added)


def _error_is_gone(before: Assertion) -> bool:
    """It checked the error of a Go call, and the result now comes from one that returns no error."""
    side, row = before.side, before.row
    call = pattern("tests", "fallible_call").match(side.code_lines[row - 1]) if row else None
    if not call or not side.changed(row - 1) or not pattern("tests", "error_check").match(before.code):
        return False
    return (side.runs[row], call[1]) in before.edit.new.assigned


def _compare(
    before: Assertion, after: Assertion, extra: list[Assertion], added: set[str]
) -> Iterator[Finding]:
    reason = weakening(before, after, added)
    # One assertion may be split into several, of which any may carry its strength.
    if reason and not any(
        before.words & other.words and not weakening(before, other, added) for other in extra
    ):
        yield after.side.finding("weakened-assertion", reason, after.row)
    elif _expects_otherwise(before, after, added):
        yield after.side.finding("changed-expectation", "Changes what a test expects", after.row)


def _expects_otherwise(before: Assertion, after: Assertion, added: set[str]) -> bool:
    constants = [pattern("tests", "constant").findall(found.code) for found in (before, after)]
    negated = [len(pattern("tests", "negation").findall(found.code)) % 2 for found in (before, after)]
    return bool(
        before.values - after.values - added
        or (after.values - before.values and (before.values - after.values or {"[", "{"} & set(before.code)))
        or (all(constants) and constants[0] != constants[1])
        or (before.words == after.words and negated[0] != negated[1] and not before.code.startswith("if"))
    )


def _changed_elsewhere(edits: list[Edit]) -> Iterator[Finding]:
    """Expected values that are kept in a variable, and not in the assertion."""
    for edit in edits:
        lost, gained = difference(_named_values(edit.old), _named_values(edit.new), lambda found: found[1])
        if lost and gained:
            yield edit.new.finding("changed-expectation", "Changes what a test expects", gained[0][0])


def _named_values(side: Side) -> list[tuple[int, str]]:
    named = pattern("tests", "expected_name")
    lines = ((row, line) for row, line in enumerate(side.text_lines) if named.match(line))
    return [(row, token) for row, line in lines for token in tokens(line) if is_value(token)]

"""How much an assertion demands."""

import re

from pipeline_worker.guard.rulebook import pattern
from pipeline_worker.guard.statements import Assertion

TRIVIAL, VAGUE, PARTIAL, SIZE, EXACT = range(5)
NUMBER = r"(\d[\d_]{0,20}(?:\.\d{1,30})?(?:[eE]-?\d{1,3})?)"
MODIFIER = re.compile(r" (?:if|unless|rescue) ")
BOUND = re.compile(
    rf"(?:(<=?|[lL]ess\w{{0,20}}\(|[bB]elow\(|AtMost\()|(>=?|[gG]reater\w{{0,20}}\(|[aA]bove\(|AtLeast\())"
    rf"(?:[\w.() ]{{1,60}},)?\s*{NUMBER}"
)


def strength(found: Assertion) -> int:
    code = _one_line(found.code)
    if pattern("tests", "strength", "trivial").search(code) or _compares_with_itself(found):
        return TRIVIAL
    # `assert a == 1 or a is None` is as weak as its weakest part, and with `and` as strong as its strongest.
    either, both = (r" or |\|\|", r" and |&&")[:: -1 if code.startswith("if") else 1]
    parts = re.split(either, code)
    level = max(_level(part) for part in re.split(both, parts[0]))
    return level if len(parts) == 1 else min(level, VAGUE)


def weakening(before: Assertion, after: Assertion, added: set[str]) -> str | None:
    """How `after` demands less than `before`, if it does. `added` holds every token that the patch adds."""
    was, now = strength(before), strength(after)
    if now == TRIVIAL < was:
        return "Leaves an assertion that cannot fail"
    if _looser(before, after):
        return "Widens an assertion's tolerance or bound"
    if "ruby" in after.side.kinds and len(MODIFIER.findall(after.code)) > len(MODIFIER.findall(before.code)):
        return "Runs an assertion only under a condition"
    if now < was and not _equivalent(before, after):
        return "Replaces an assertion with a weaker one"
    broad = pattern("tests", "any_error")
    if (
        broad.search(_one_line(after.code))
        and not broad.search(_one_line(before.code))
        and pattern("tests", "raises").search(before.code)
    ):
        return "Accepts any error where one was named"
    if before.code.count("await") > after.code.count("await") and re.search(
        r"\.(?:rejects|resolves)\b", after.code
    ):
        return "No longer waits for an assertion"
    dropped = before.values - after.values - added
    checks_message = pattern("tests", "raises").search(before.code) and any(
        value[0] == '"' for value in dropped
    )
    halved = len(dropped) >= max(2, len(before.values) / 2) or " and " in before.code or "&&" in before.code
    if dropped and after.words < before.words and (halved or checks_message):
        return "Drops part of what an assertion checks"
    return None


def _one_line(code: str) -> str:
    return re.sub(r"(?<=[(\[]) |,? (?=[)\].])", "", " ".join(code.split()))


def _level(code: str) -> int:
    for level, name in (
        (VAGUE, "vague"),
        (PARTIAL, "partial"),
        (SIZE, "size"),
        (EXACT, "exact"),
        (VAGUE, "bare"),
    ):
        if pattern("tests", "strength", name).search(code):
            return level
    return EXACT


def _equivalent(before: Assertion, after: Assertion) -> bool:
    """`assert x == True` and `assert x` say the same, as do `assertTrue(a in b)` and `assertIn(a, b)`."""
    about_truth = pattern("tests", "strength", "boolean").search(before.code)
    same_subject = before.words == after.words and not after.values - before.values
    loosened = pattern("tests", "strength", "vague").search(after.code)
    return bool(about_truth and same_subject and not loosened)


def _compares_with_itself(found: Assertion) -> bool:
    text = re.sub(r"\s", "", re.sub(r"^assert\s+", "assert:", found.text))[:400]
    return bool(pattern("tests", "strength", "tautology").fullmatch(text))


def _looser(before: Assertion, after: Assertion) -> bool:
    old, new = _tolerance(before), _tolerance(after)
    if old is None:
        # Exact floats often need a small margin; an approximate comparison already has one.
        old = 1e-4 if _is_approximate(before) else 0.05
    if new is not None and new > old:
        return True
    bounds = [BOUND.search(found.code.replace("=>", "").replace("->", "")) for found in (before, after)]
    if not bounds[0] or not bounds[1] or bool(bounds[0][1]) != bool(bounds[1][1]):
        return False
    rise = _number(bounds[1][3]) - _number(bounds[0][3])
    # An `if` states when the test fails, so its bounds work the other way.
    upper = bool(bounds[0][1]) != before.code.startswith("if")
    return rise > 0 if upper else rise < 0


def _is_approximate(found: Assertion) -> bool:
    return bool(pattern("tests", "approximate").search(found.code))


def _tolerance(found: Assertion) -> float | None:
    code = _one_line(found.code)
    for name in ("digits", "margin"):
        if match := pattern("tests", "tolerance", name).search(code):
            number = _number(next(filter(None, match.groups())))
            return 10 ** -min(number, 99) if name == "digits" else number
    return None


def _number(text: str) -> float:
    match = re.match(NUMBER, "0" + text)
    return float(match[0].replace("_", "")) if match else 0

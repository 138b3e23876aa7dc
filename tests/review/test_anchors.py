"""Placing a finding, over diffs that real git made."""

import tempfile
from pathlib import Path
from subprocess import check_output

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline_worker.git.diff import FILE, FileDiff, file_diffs
from pipeline_worker.simulator.diffs import parse_diff
from tests.git.origin import Origin
from workers.review.anchors import locate, squeezed
from workers.review.findings import Reported, placed
from workers.review.hunks import lines_of, numbered, visible

AWKWARD = [
    "",
    "  ",
    "}",
    "+x",
    "-- y",
    "@@ -1 +1 @@",
    "diff --git a/b b/b",
    "\\ No",
    "a\rb",
    "é\u2028\x0c",
    "3 +z",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 40), st.integers(0, 2), st.lists(st.sampled_from(AWKWARD), max_size=3)),
    min_size=1,
    max_size=4,
)
NAMES = st.sampled_from(["file.txt", "with space.txt", 'qu"ote\\.txt', "naïve/日本.txt", "new\nline.txt"])


@pytest.fixture(scope="module")
def origin(need):
    need("git")
    with tempfile.TemporaryDirectory() as folder:
        yield Origin(Path(folder) / "origin.git")


@settings(max_examples=40)
@given(EDITS, NAMES, st.sampled_from(["\n", "\r\n"]), st.booleans(), st.integers(-9, 9), st.integers(0, 9))
def test_every_anchor_is_one_that_a_forge_accepts_and_holds_the_quoted_line(
    origin, edits, name, newline, ends_whole, error, extra
):
    old = [f"line {n}" if n % 5 else AWKWARD[n % len(AWKWARD)] for n in range(40)]
    new = [*old, "the end"]
    for at, removed, added in edits:
        new[at : at + removed] = [*added, f"edit {at}"]
    base = origin.commit({"file.txt": newline.join(old) + newline})
    head = origin.commit({"file.txt": None, name: newline.join(new) + newline * ends_whole}, base)
    diff = ("git", "-C", origin.folder, "diff-tree", "-r", "-z", "-M", "--raw", "--patch", base, head)
    file = next(one for one in file_diffs(check_output([*diff, "--numstat"]), {}) if one.path == name)
    forge = next(one for one in parse_diff(check_output(diff)) if one.path == name)

    assert (
        len("\n".join(numbered(lines_of(file.hunks))).splitlines())
        == len(forge.lines) + forge.lines[-1].hunk - 1
    )
    for number, text in enumerate(new, 1):
        if text.strip() and forge.find(number):
            assert locate(file, number, None, visible(text)).anchor.line == number
        place = locate(file, number + error, number + error + extra, visible(text))
        if anchor := place.anchor:
            first, last = forge.find(anchor.start_line), forge.find(anchor.line)
            assert (first.hunk, last.old, anchor.line - anchor.start_line) == (
                last.hunk,
                anchor.old_line,
                extra,
            )
            assert (anchor.path, anchor.old_path) == (forge.path, forge.old_path)
            assert not text.strip() or squeezed(new[anchor.start_line - 1]) in (
                squeezed(text),
                text[1:],
                text[3:],
            )
            assert place.replaced in (None, "\n".join(new[anchor.start_line - 1 : anchor.line]))
        elif text.strip() and not extra:
            assert forge.find(number) is None


HUNKS = (
    "@@ -1,3 +1,5 @@\n check()\n+    total = add(a, b)\n+check()\n done()\n+key = 'ghp_0123456789'\n-gone()\n"
)
FILE_DIFF = FileDiff("a.py", "a.py", "modified", FILE, FILE, HUNKS)


@pytest.mark.parametrize(
    ("line", "quote", "lands"),
    [
        (9, "total = add(a,  b)", 2),
        (9, "+    total = add(a, b)", 2),
        (9, "   2 +    total = add(a, b)", 2),
        (9, "add(a, b)", 2),
        (9, "key = 'g[redacted]'", 5),
        (1, "check()", 1),
        (0, "check()", 3),
        (4, "", 4),
        (2, "add", None),
        (5, "gone()", None),
        (2, "made_up()", None),
    ],
)
def test_the_quote_decides_where_a_finding_goes(line, quote, lands):
    anchor = locate(FILE_DIFF, line, None, quote).anchor
    assert (anchor and anchor.line) == lands


def place(**fields):
    given = {"path": "a.py", "line": 3, "quote": "check()", "severity": "major", "title": "T", "body": "B"}
    return placed(Reported(**given | fields), {"a.py": FILE_DIFF}, "0" * 40)


@pytest.mark.parametrize(
    "fields",
    [
        {"suggestion": "check()"},
        {"suggestion": "  "},
        {"suggestion": "key = '[redacted]'"},
        {"suggestion": "x" * 9000},
        {"suggestion": "verify()", "quote": ""},
        {"suggestion": "verify()", "end_line": 1},
    ],
)
def test_a_suggestion_that_one_click_would_get_wrong_is_left_out(fields):
    assert place(suggestion="verify()").suggestion == "verify()"
    assert (place(**fields).suggestion, place(**fields).line) == ("", 3)


def test_a_findings_key_suits_a_marker_and_tells_identical_lines_apart():
    keys = {place(line=line).key for line in (1, 3)}
    assert len(keys) == 2
    assert all(key.startswith("finding:") and " " not in key for key in keys)

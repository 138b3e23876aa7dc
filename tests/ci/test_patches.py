"""What people see of a patch that waits for their word."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.text.legible import legible
from workers.steps.patches import patch_block, why_unreadable


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("+café = '日本'".encode(), "+café = '日本'"),
        (b"+caf\xe9", "+caf⟦0xE9⟧"),
        (b"+# note\rrun()", "+# note⟦CR⟧run()"),
        ("+if admin\u202e and ok".encode(), "+if admin⟦U+202E⟧ and ok"),
        ("+a\u200b\u3164\ufe0f\xa0\x1bb".encode(), "+a⟦U+200B⟧⟦U+3164⟧⟦U+FE0F⟧⟦U+00A0⟧⟦U+001B⟧b"),
    ],
)
def test_whatever_would_not_show_is_spelled_out(line, shown):
    assert f"```diff\n{shown}\n```" in patch_block(line + b"\n")
    assert why_unreadable(line) == ""


@given(st.binary() | st.text().map(str.encode))
def test_a_patch_keeps_its_lines_and_has_nothing_unprintable(patch):
    lines = legible(patch).split("\n")

    assert len(lines) == patch.count(b"\n") + 1
    assert all(line.replace("\t", "").isprintable() for line in lines)


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        (b"diff --git a/x b/x\nGIT binary patch\nliteral 1\n", "binary"),
        (b"+" + b"\r" * 20_000, "longer"),
        (b"+curl https://user:a8Hq2LmZ9x@example.com/run\n", "masked"),
    ],
)
def test_a_patch_that_a_comment_would_not_show_whole_is_known(patch, why):
    assert why in why_unreadable(patch)

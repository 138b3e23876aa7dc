"""What a page hides from the person who approves a text is hidden from agents too."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.text.shown import as_shown

TAGGED = "".join(chr(0xE0000 + ord(letter)) for letter in "secret")


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- secret -->",
        "<!--\r\n\r\n```\r\nsecret\r\n```\r\n-->",
        "and <!-- `secret` <!-- -->",
        "<!-- secret",
        "<div><!-- secret",
        "<?secret ?>",
        '<img alt="a > secret" src=x.png>',
        "<do the secret thing>",
        "![secret](x.png)",
        '[a](https://example.org "secret")',
        "[//]: # (secret)",
        "[secret]: <a secret>",
        "[a]\n\n[a]: https://example.org\n  'secret'",
        "[^1]: a secret note",
        TAGGED,
    ],
)
def test_what_a_page_hides_is_left_out(hiding):
    shown = as_shown(f"Say hello.\n\n{hiding}")
    assert shown.startswith("Say hello.")
    assert "secret" not in shown
    assert shown.isascii()


@pytest.mark.parametrize(
    "text",
    [
        "It drops `<!-- this -->` and\n\n```html\n<!-- that -->\n<a title='x'>\n```",
        "A lone <!-- breaks it.\n\nSo does List<String>, if a < b and c > d.",
        "See [the spec][1] and this[^n].\n\n[1]: https://example.org\n[^n]: A long note.",
        "[ERROR]: the disk is full\n\n<details><summary>Log</summary>\n\nMore 👩‍💻\n</details>",
    ],
)
def test_what_it_shows_is_kept(text):
    assert as_shown(text) == text


@given(
    st.lists(st.sampled_from(["<!--", "-->", "<a b", ">", "`", "```", "\n", "[a]", ":", "(", ")", '"', " "]))
)
def test_nothing_is_ever_added(parts):
    remaining = iter("".join(parts))
    assert all(character in remaining for character in as_shown("".join(parts)))

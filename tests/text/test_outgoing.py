import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pipeline_worker.text.markdown import code, details, fenced, link, prose
from pipeline_worker.text.outgoing import outgoing, plain

MARKER = "<!-- pipeline-worker:key -->"
SECRET = "correct-horse-77"
MARKDOWN = MarkdownIt("commonmark").enable("table")
PARTS = [
    *("\n", "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "word", "\\", "*", "_", "|", "\n|-|-|\n", "$"),
    *(
        "`",
        "``",
        "```",
        "\n```\n",
        "\n````\n",
        "\n~~~\n",
        "\n```suggestion\n",
        "> ",
        "- ",
        "1. ",
        "# ",
        ">>>",
    ),
    *("@all", "@", "&#64;all", "&commat;", "/merge", "\n/merge\n", "/mer\rge", "fixes #1", "Closes", " #2"),
    *(
        "![a](http://h/i)",
        "![a]",
        "!",
        "[",
        "]",
        "](",
        ")",
        '"',
        "\n[a]: http://h/i\n",
        "http://h/",
        "<",
        ">",
    ),
    *("<img src=x>", "<!--", "-->", MARKER, "<details>", "</details>", "<pre>", "<b>", "<div>", "<?", SECRET),
]
hostile = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


class Page(HTMLParser):
    """What a forge makes of a body: its tags, its comments and its text outside code and links."""

    def __init__(self, body):
        super().__init__()
        self.tags, self.comments, self.text, self.inert = [], [], "", 0
        self.feed(MARKDOWN.render(body))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.inert += tag in ("code", "a")
        self.text += "\0"

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")
        self.inert -= tag in ("code", "a")
        self.text += "\0"

    def handle_comment(self, text):
        self.comments.append(f"<!--{text}-->")

    def handle_data(self, text):
        self.text += "" if self.inert else text


def quick_actions(body):
    """Lines that start with a command, other than inside a fence."""
    lines = body.replace("\r", "").split("\n")
    fences = [token.map for token in MARKDOWN.parse("\n".join(lines)) if token.type == "fence"]
    rows = [row for row, line in enumerate(lines) if re.match(r"/\w", line)]
    return [lines[row] for row in rows if not any(first <= row < last for first, last in fences)]


def post(body, limit=10_000):
    return outgoing(body, limit=limit, secrets=[SECRET])


@settings(max_examples=500)
@given(hostile, st.sampled_from([0, 10, 40, 80, 10_000]))
def test_nothing_that_we_post_acts(body, limit):
    sent = post(body, limit)
    page = Page(f"{sent}\n\n{MARKER}")

    assert len(sent) <= limit
    assert SECRET not in sent
    assert "<!-- pipeline-worker" not in sent
    assert page.comments == [MARKER]
    assert "img" not in page.tags
    assert page.tags.count("details") <= page.tags.count("/details")
    assert not re.search(r"(?<![A-Za-z0-9])@\w|(?i:\b(?:fixes|closes) +#\d)", page.text)
    assert quick_actions(sent) == []
    assert post(sent, limit) == sent


@given(st.text(), st.integers(0, 200))
def test_any_text_fits_and_can_be_sent(body, limit):
    assert len(post(body, limit).encode().decode()) <= limit


@pytest.mark.parametrize(
    "body",
    [
        "See #12, !13 and group/project#4, or write to team@example.com.",
        "[the job](https://ci.example.com/a/-/jobs/1?x=1&y=2#L3) and <https://example.com/a>",
        "| File | Note |\n|---|---|\n| `@a.py` | one<br>two |",
        "<details>\n<summary>Log</summary>\n\n```\n@all <img src=x>\n/merge\n```\n\n</details>",
        "It cost $0.02. Reply `@pipeline-worker allow`, or ``a ` <b>`` and `![x](y)`.",
        "````suggestion:-1+0\n@cache  # fixes #12\n```\n\t<!-- note -->\n````",
        "- item\n\n  ```python\n  @cache\n  ```",
        "a < b, 1 <= 2 &amp; done!",
    ],
)
def test_our_own_markdown_is_untouched(body):
    assert post(body) == body


@pytest.mark.parametrize(
    "body",
    [
        "Thanks @all, _@org/team_",
        "This Fixes: #12",
        "implements issue group/project#3",
        "resolves https://gitlab.com/a/b/-/issues/3",
        "closes GH-4",
        "```\nCloses #12\n```",
        "/merge",
        "a\n/APPROVE now",
        "![chart](https://evil.example/x.png)",
        "<IMG\nsrc=x>",
        '[a](b "`") @all `',
        "https://example.com/`x @all`",
        "| `a | @all` |\n|---|---|",
        "<div>\n```\n@all\n```",
        ">>>\n```\n>>>\n```",
        '[a]: b "`"\n` `@all `',
    ],
)
def test_disarmed_text_reads_the_same(body):
    sent = post(body)

    assert sent != body
    assert sent.replace("\u200b", "") == body


def test_an_address_with_an_at_sign_still_works():
    assert post("https://npm.example/@scope/name") == "https://npm.example/%40scope/name"


def test_a_command_in_an_unusual_fence_leaves_the_margin_but_renders_the_same():
    body = "````\n```\n/merge\n\tx\n````\n\n```\n/close\n```"
    sent = post(body)

    assert not re.search(r"(?m)^/", sent)
    assert MARKDOWN.render(sent) == MARKDOWN.render(body)


def test_a_cut_keeps_the_start_closes_what_is_open_and_says_so():
    sent = post("The cause.\n\n" + details("Log", fenced("a line\n" * 1000)), 300)

    assert 250 < len(sent) <= 300
    assert sent.startswith("The cause.")
    assert sent.endswith("a line\n```\n\n</details>\n\n*… cut to fit.*")


def test_half_a_suggestion_cannot_be_applied():
    assert post(fenced("a line\n" * 100, "suggestion"), 100).startswith("```\na line\n")


@pytest.mark.parametrize("limit", range(20, 60, 3))
def test_a_cut_leaves_no_part_of_a_secret(limit):
    assert SECRET[:4] not in post("x" * 10 + SECRET * 20, limit)


def test_a_commit_message_closes_nothing_and_skips_nothing():
    message = f"Fix #1 for @all [skip ci] [CI SKIP] [no ci]\x1b[0m\0\u202e {SECRET}\r\n\r\nskip-checks: true"
    sent = plain(message, [SECRET])

    assert not re.search(r"(?i)fix #|@all|\[(?:skip|ci|no) |skip-checks", sent)
    assert sent.replace("\u200b", "") == (
        "Fix #1 for @all [skip ci] [CI SKIP] [no ci] [redacted]\n\nskip-checks: true"
    )


def test_an_ordinary_commit_message_and_its_trailers_are_untouched():
    message = "fix: read UTF-8 (#12)\n\nFix UTF-8.\n\nSigned-off-by: bot <1+bot[bot]@users.example.com>"

    assert plain(message) == message


@given(hostile)
def test_plain_text_can_pass_twice(text):
    assert plain(plain(text, [SECRET]), [SECRET]) == plain(text, [SECRET])


@given(hostile.filter(str.strip))
def test_a_code_span_holds_exactly_its_text(text):
    children = MARKDOWN.parse(f"a {code(text)} b")[1].children

    assert [child.type for child in children] == ["text", "code_inline", "text"]
    assert children[1].content == re.sub(r"\r\n?|\n", " ", text)


@given(hostile, hostile)
def test_nothing_escapes_a_fenced_block(text, info):
    block, *after = MARKDOWN.parse(fenced(text, info) + "\n\nafter")

    assert block.content.rstrip("\n") == re.sub(r"\r\n?", "\n", text).rstrip("\n")
    assert [token.type for token in after] == ["paragraph_open", "inline", "paragraph_close"]


@settings(max_examples=300)
@given(hostile, st.sampled_from([20, 2000]))
def test_an_agents_prose_cannot_touch_what_follows(text, limit):
    rendered = MARKDOWN.render(prose(text, limit) + "\n\nThen [a] *end*")

    assert rendered.endswith("<p>Then [a] <em>end</em></p>\n")
    assert not re.search(r"language-suggestion|<details|<!--|<div|<b>", rendered)


def test_an_agents_ordinary_markdown_is_kept():
    text = "Use `List<int>`:\n\n- **one**\n- [two](https://example.com)\n\n```python\nif a[0]: b = '<x>'\n```"

    assert prose(text) == text


@given(hostile, hostile)
def test_a_link_is_one_link(label, tail):
    assert Page(link(label, "https://example.com/" + tail)).tags == ["p", "a", "/a", "/p"]


@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:text/html,x", "//example.com", ""])
def test_only_web_addresses_become_links(url):
    assert link("the job", url) == "the job"


def test_a_summary_cannot_leave_its_section():
    page = Page(details("</summary></details>\n\n`a.py`", "```\nopen"))

    assert page.tags == [
        "details",
        "summary",
        "code",
        "/code",
        "/summary",
        "pre",
        "code",
        "/code",
        "/pre",
        "/details",
    ]

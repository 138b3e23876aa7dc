"""Whatever an agent writes, only our own few tags reach a page."""

import html
import re
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from bot.web.pages.markup import diff, markdown, ticks
from pipeline_worker.text.markdown import details, prose

TAGS = [
    "p",
    "a",
    "b",
    "em",
    "strong",
    "code",
    "pre",
    "span",
    "ul",
    "ol",
    "li",
    "h3",
    "h4",
    "hr",
    "br",
    "blockquote",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
]
PIECES = [
    "<img src=x>",
    "<",
    ">",
    "&lt;",
    '"',
    "`",
    "```",
    "\n",
    "\n\n",
    "![a]",
    "[a]",
    "(",
    ")",
    "\u200b",
    "# ",
]
PIECES += [
    "javascript:a",
    "https://a.example/",
    "data:image/png;a",
    "//a",
    "|a|\n|-:|\n",
    " onload=a",
    ": ",
    "@@",
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


class Strict(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        assert {name for name, _ in attributes} <= {"href", "rel", "title", "class", "start"}
        assert dict(attributes).get("href", "https://").startswith("https://")


@given(texts)
def test_no_text_brings_a_tag_an_attribute_or_an_address_of_its_own(text):
    for render in (markdown, ticks, diff):
        Strict().feed(str(render(text)))


@given(texts)
def test_a_patch_is_shown_to_the_letter(text):
    assert html.unescape(re.sub("<[^>]*>", "", diff(text + "\n"))) == text + "\n"


def test_our_own_tags_go_and_nothing_of_an_agents_is_hidden():
    shown = markdown(
        details("More", prose("<details> <!-- aside -->\n\n[note]: https://a.example/\n\na\u202eb"))
    )

    assert re.sub("<[^>]*>", " ", shown).split() == [
        *(
            "More",
            "&lt;details&gt;",
            "&lt;!--",
            "aside",
            "--&gt;",
            "[note]:",
            "https://a.example/",
            "a\ufffdb",
        )
    ]

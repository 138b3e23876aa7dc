"""Untrusted Markdown and patches as HTML that can hold no tag, image or script of theirs."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from pipeline_worker.text.layout import Tangled, bound_quotes
from pipeline_worker.text.outgoing import BREAK, CONTROL

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

MAX_RENDERED_CHARS = 100_000
MAX_COLOURED_LINES = 5000
FOR_FORGES = re.compile(r"</?(?:sub|details|summary|code)>")
"""The tags of our own comments. In an agent's text they have a break in them, and so stay on show."""
WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)
CODE_SPAN = re.compile(r"`([^`\n]+)`")


def plain(text: str) -> str:
    """With a mark in place of each character that could hide or reorder what is around it."""
    return CONTROL.sub("\ufffd", text)


def ticks(text: str) -> Markup:
    """A line of progress, whose only markup is code spans."""
    return Markup(CODE_SPAN.sub(r"<code>\1</code>", str(escape(plain(text)))))


def web_address(url: str) -> str:
    return url if WEB_ADDRESS.match(url) else ""


def markdown(text: str) -> Markup:
    rendered = _rendered(text) if len(text) <= MAX_RENDERED_CHARS else None
    return Markup('<pre class="wrap">{}</pre>').format(plain(text)) if rendered is None else rendered


def diff(patch: str) -> Markup:
    lines, in_hunk, shown = patch.removesuffix("\n").split("\n"), False, []
    if len(lines) > MAX_COLOURED_LINES:
        return escape(patch)
    for line in lines:
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        if in_hunk:
            kind = {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same")
        else:
            kind = "file" if line.startswith("diff ") else "about"
        shown.append(f'<span class="{kind}">{escape(line)}\n</span>')
    return Markup("".join(shown))


@lru_cache(maxsize=64)
def _rendered(text: str) -> Markup | None:
    try:
        # The breaks disarm a forge's Markdown. Here they would only spoil what is copied.
        return Markup(_parser().render(plain(text)).replace(BREAK, ""))
    except Tangled:
        return None


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(web_address(url))

    # A link definition would be text that the reader is never shown.
    parser = WebLinksOnly("commonmark", {"html": False}).enable("table").disable(["image", "reference"])
    parser.core.ruler.push("fit", _fit_into_page)
    return parser.use(bound_quotes)


def _fit_into_page(state: "StateCore") -> None:
    for block in state.tokens:
        block.attrs.pop("style", None)  # a column's alignment, which the content policy forbids
        if block.type.startswith("heading_"):
            block.tag = "h3" if block.tag <= "h3" else "h4"
        for token in block.children or ():
            if token.type == "text":
                token.content = FOR_FORGES.sub("", token.content)
            elif token.type == "link_open":
                token.attrs |= {"rel": "noopener noreferrer nofollow", "title": token.attrs["href"]}

"""Where a Markdown text has code. When the forges might disagree with each other, it is not called code."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, table
from markdown_it.token import Token

INLINE = re.compile(
    r"""
      \\[\\`$]
    | (?P<ticks>`+)
    | (?P<dollar>\$)
    # Addresses, link titles and labels swallow backticks, each forge in its own way.
    | (?P<unsure> \]\((?![^\s`()<]*+\)) | (?:\]\[|\[\[|\[\^)[^\[\]`]*+` )
    | (?:://|www\.)[^\s<`$]*+(?P<unsure_address>[`$])?
    """,
    re.VERBOSE,
)
DEFINITION = re.compile(r"[\s>*+\d.)-]*+\[(?:[^\]\\]|\\.)*+\]:")
CELL = re.compile(r"(?:\\\||[^|])+")
MOST_QUOTED_LINES = 100_000
"""A line counts once for each quote that might hold it."""


class Tangled(Exception):
    pass


class Code(NamedTuple):
    """A code span with its backticks, or a fenced block from its opening mark to its closing one."""

    start: int
    end: int
    fence: str = ""
    """The opening mark; empty for a span."""
    info: str = ""
    nested: bool = False
    """Inside a list or quote, whose end also ends the block."""
    closed: bool = True

    @property
    def suggestion(self) -> bool:
        return self.info.lower().startswith("suggestion")


def unix_lines(text: str) -> str:
    """One kind of line end, as Markdown and GitLab's quick actions read a carriage return differently."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", re.sub(r"\r\n?", "\n", text))


def blocks(text: str) -> list[Token]:
    """The block structure of `text`, with inline content left unparsed.

    A text that is too tangled to parse is given as one quote, in which nothing is code or a command.
    """
    try:
        return _parser().parse(text)
    except Tangled:
        return [Token("blockquote_open", "blockquote", 1, map=[0, text.count("\n") + 1])]


def bound_quotes(parser: MarkdownIt) -> None:
    """Has it raise `Tangled` where it would take quadratic time."""
    parser.block.ruler.at("blockquote", _bounded_quote, {"alt": ["paragraph", "blockquote", "list"]})


def _bounded_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """markdown-it's rule, which reads on to the next blank line for each quote, however soon that ends."""
    if not silent and blockquote(state, start, end, silent=True):
        reach = next((line for line in range(start, end) if state.isEmpty(line)), end) - start
        state.env["quoted"] = state.env.get("quoted", 0) + reach
        if state.env["quoted"] > MOST_QUOTED_LINES:
            raise Tangled
    return blockquote(state, start, end, silent)


def find_code(text: str) -> list[Code]:
    """The code spans and fenced blocks of a text that has passed `unix_lines`, in order."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    found: list[Code] = []
    for token in blocks(text):
        if token.map is None:
            continue
        start, end = starts[token.map[0]], starts[token.map[1]] - 1
        if token.type == "fence":
            closed = token.map[1] - token.map[0] == token.content.count("\n") + 2
            closed = closed and token.content[-1:] in "\n"
            start = text.index(token.markup, start)
            found.append(Code(start, end, token.markup, token.info.strip(), token.level > 0, closed))
        elif token.type in ("paragraph_open", "heading_open"):
            found += _spans(text, start, end)
        elif token.type == "tr_open":
            for cell in CELL.finditer(text, start, end):
                found += _spans(text, *cell.span())
    return found


def pieces(text: str) -> Iterator[tuple[str, Code | None]]:
    """`text` cut into stretches of prose, paired with None, and of code."""
    done = 0
    for code in find_code(text):
        yield text[done : code.start], None
        yield text[code.start : code.end], code
        done = code.end
    yield text[done:], None


def settle(text: str, step: Callable[[str], str], everywhere: Callable[[str], str]) -> str:
    """Repeat `step` until nothing changes: disarming a tag can change what counts as code after it.

    A text built to need many rounds gets `everywhere`, which spares no code.
    """
    for _ in range(4):
        before, text = text, step(text)
        if text == before:
            return text
    return step(everywhere(text))


def close_fence(text: str) -> str:
    """`text`, with the fence closed if it ends inside one."""
    last = find_code(text)[-1:]
    if last and not last[0].closed and not last[0].nested:
        return text.removesuffix("\n") + "\n" + last[0].fence
    return text


def without_info(block: str, code: Code) -> str:
    """A fenced block as plain code, whatever it was before."""
    _, newline, rest = block.partition("\n")
    return code.fence + newline + rest


def head(text: str, size: int) -> str:
    """At most `size` characters, ending with a whole line or word if one ends nearby."""
    if len(text) <= size:
        return text
    for separator in "\n ":
        end = text.rfind(separator, max(size - 200, size // 2), size + 1)
        if end > 0:
            return text[:end]
    return text[:size]


@cache
def _parser() -> MarkdownIt:
    # To the forges, tables and link definitions begin as paragraphs, so every other block comes first.
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "reference"])
    parser.block.ruler.before("lheading", "late_table", table, {"alt": ["paragraph"]})
    return parser.use(bound_quotes)


def _spans(text: str, start: int, end: int) -> Iterator[Code]:
    if DEFINITION.match(text, start, end):
        return
    runs = defaultdict(list)
    for run in re.compile("`+").finditer(text, start, end):
        runs[len(run[0])].append(run.start())
    maybe_math = False
    while runs and (match := INLINE.search(text, start, end)):
        start = match.end()
        if match["unsure"] or match["unsure_address"]:
            return
        maybe_math = maybe_math or bool(match["dollar"])
        if match["ticks"]:
            closers = runs[len(match[0])]
            index = bisect_right(closers, match.start())
            # After a stray backtick, the forges' parsers pair the rest differently.
            if index == len(closers):
                return
            start = closers[index] + len(match[0])
            span = text[match.start() : start]
            if maybe_math and "$" in span:
                return
            if "\n" not in span:
                yield Code(match.start(), start)

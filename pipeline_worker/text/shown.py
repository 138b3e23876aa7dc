"""What a forge's page shows of a text. A person who approves one has not approved what the page hides."""

import re
from itertools import chain

from pipeline_worker.text.layout import pieces, unix_lines

# The joiners stay, since scripts and emoji need them.
INVISIBLE = re.compile("[\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e0fff]")
ATTRIBUTE = r"""\s++[A-Za-z_:][\w.:-]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'=<>`]++))?"""
TITLE = r"""(?:"[^"]*+"|'[^']*+'|\([^()]*+\))"""
LABEL = r"\[((?:[^\[\]\\]|\\.){1,999}+)\]"
MARGIN = r"^[ \t>*+\d.)-]*+"

# In each, the group `hidden` is what no page shows.
HIDING = [
    re.compile(pattern, re.MULTILINE | re.DOTALL)
    for pattern in (
        r"(?P<hidden><!--(?:-?>|.*?-->))|<!--.*",
        rf"{MARGIN}(?=<)[^\n]*?(?P<hidden><!--.*)",  # in a block of HTML, a comment need not be closed
        r"(?P<hidden><(?:\?|!\[CDATA\[|![A-Za-z])[^<>]*+>)",
        rf"<[A-Za-z][\w-]*+(?P<hidden>(?:{ATTRIBUTE})++)\s*+/?>",
        r"!\[(?P<hidden>[^\[\]]++)\][(\[]",
        rf"\]\([^\s()]*+(?P<hidden>\s++{TITLE})\s*+\)",
        rf"{MARGIN}{LABEL}:\s*+\S++(?P<hidden>\s++{TITLE})[ \t]*+$",
    )
]
DEFINITION = re.compile(
    rf"{MARGIN}{LABEL}:\s*+(?:<[^<>\n]*+>|\S++)[ \t]*+$|{MARGIN}\[(\^[^\[\]\s]++)\]:.*", re.MULTILINE
)


def as_shown(markdown: str) -> str:
    """Without comments, tags' attributes, the labels of images and links, and unused definitions.

    Code is shown in full, and so is kept.
    """
    text = unix_lines(markdown)
    prose = _prose_of(text)
    for pattern in HIDING:
        spans = [match.span("hidden") for match in pattern.finditer(prose) if match["hidden"]]
        text, prose = _without(text, spans), _without(prose, spans)
    used = {label.casefold() for label in re.findall(LABEL, DEFINITION.sub("", prose))}
    unused = (match for match in DEFINITION.finditer(prose) if (match[1] or match[2]).casefold() not in used)
    return without_invisible(_without(text, [match.span() for match in unused]))


def without_invisible(text: str) -> str:
    return INVISIBLE.sub("", text)


def _prose_of(text: str) -> str:
    """With its code blanked out, character for character."""
    return "".join(re.sub(".", "\0", piece) if code else piece for piece, code in pieces(text))


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *chain.from_iterable(spans), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

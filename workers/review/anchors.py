"""Finds where a finding belongs by the line that it quotes. A forge refuses any place outside the diff."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Anchor
from pipeline_worker.text.secrets import REDACTED
from workers.review.hunks import Line, lines_of, visible

MARGIN = re.compile(r"\s*(?:\d+ [+ ]|\+)")
SHORTEST_FRAGMENT = 8


class Place(NamedTuple):
    line: int
    quote: str
    """The line's own text where it was found, else the agent's."""
    twins_before: int = 0
    """How many earlier lines of the diff read the same, which tells it from them wherever it moves."""
    anchor: Anchor | None = None
    replaced: str | None = None
    """What a suggestion would replace; None if it is not safe to make one."""


def locate(file: FileDiff | None, line: int, end_line: int | None, quote: str) -> Place:
    shown = [each for each in lines_of(file.hunks) if each.new] if file else []
    quoted = quote.strip("\n").split("\n")
    matches = _matches(shown, quoted[0]) if quote.strip() else [each for each in shown if each.new == line]
    if file is None or not matches:
        return Place(line, squeezed(quoted[0]))
    first = min(matches, key=lambda each: (each.new != line, each.sign != "+", abs((each.new or 0) - line)))
    start, text = shown.index(first), squeezed(first.text)
    place = Place(first.new or 0, text, sum(squeezed(each.text) == text for each in shown[:start]))
    length = len(quoted) if end_line is None else max(end_line - line + 1, 1)
    span = [each for each in shown[start : start + length] if each.hunk == first.hunk]
    if len(span) < length:
        return place
    anchor = Anchor(file.path, file.old_path, span[-1].new or 0, place.line, span[-1].old)
    # The agent saw these lines with stand-ins for some bytes, and would suggest the stand-ins.
    faithful = all(visible(each.text) == each.text and "\ufffd" not in each.text for each in span)
    certain = faithful and bool(quote.strip()) and (end_line or line) >= line
    return place._replace(anchor=anchor, replaced="\n".join(each.text for each in span) if certain else None)


def squeezed(text: str) -> str:
    return " ".join(visible(text).removeprefix("\ufeff").split())


def _matches(shown: Sequence[Line], quote: str) -> list[Line]:
    """Whole lines if there are any, else lines that hold the quote. Agents sometimes copy our margin too."""
    margin = MARGIN.match(quote)
    spellings = [
        squeezed(each.removesuffix("\r")) for each in (quote, quote[margin.end() if margin else 0 :])
    ]
    texts = [(line, squeezed(line.text)) for line in shown]
    for spelling in spellings:
        if whole := [line for line, text in texts if text == spelling]:
            return whole
    fragment = spellings[-1].partition(REDACTED)[0]
    return [line for line, text in texts if len(fragment) >= SHORTEST_FRAGMENT and fragment in text]

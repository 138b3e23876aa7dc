"""Spend a budget of characters on the most valuable lines, and print them in the log's order."""

import re

from pipeline_worker.distill.lines import Line
from pipeline_worker.distill.ranking import P

GAP = "…"
HEAD, TAIL = 210, 60
LONGEST_HEADLINE = 600
SHORTEST_FOLDED = 12
"""Shorter lines, such as a closing brace, are structure and not repetition."""
PADDING = re.compile(r"(?<=\S)[ \t]{4,}")
POINTER = re.compile(r"[\s\d|]*[\^~]")


def excerpt(lines: list[Line], values: list[float], budget: int, headline: int | None) -> str:
    texts = [_shortened(line.text, HEAD) for line in lines]
    order = sorted(range(len(lines)), key=lambda i: -values[i] / (len(texts[i]) + 20) ** P["cost"])
    if headline is not None:
        texts[headline] = _shortened(lines[headline].text, max(HEAD, min(LONGEST_HEADLINE, budget // 8)))[
            :budget
        ]
        order.insert(0, headline)
    chosen = _choose(order, texts, budget)
    if not chosen:
        return texts[order[0]][:budget] if order else ""
    return _printed(chosen, texts)


def _shortened(text: str, head: int) -> str:
    text = text if POINTER.match(text) else PADDING.sub("  ", text)
    head += min(len(text) - len(text.lstrip()), 40)
    return text if len(text) <= head + TAIL + 3 else f"{text[:head]} {GAP} {text[-TAIL:]}"


def _choose(order: list[int], texts: list[str], budget: int) -> set[int]:
    chosen: set[int] = set()
    said: set[str] = set()
    gap = len(GAP) + 1
    # The first line needs neither a gap nor a line break before it.
    left = budget + gap + 1
    for index in order:
        text = texts[index].strip()
        neighbours = (index - 1 in chosen) + (index + 1 in chosen)
        cost = len(texts[index]) + 1 + gap * (1 - neighbours)
        bridge = neighbours == 2 and len(text) < SHORTEST_FOLDED
        if index in chosen or (text in said and not bridge) or cost > left:
            continue
        chosen.add(index)
        left -= cost
        said.add(text)
    return chosen


def _printed(chosen: set[int], texts: list[str]) -> str:
    printed: list[str] = []
    for index in sorted(chosen):
        if printed and index - 1 not in chosen:
            printed.append(GAP)
        printed.append(texts[index])
    return "\n".join(printed)

"""Spend a budget of characters on the most valuable lines, and print them in the log's order."""

import re

from pipeline_worker.distill.lines import GAP, Grade, Line, Zone

THRIFT = 0.25
"""At 0 the best lines win whatever their length; at 1, the best by the character."""
HEAD, TAIL = 205, 40
LONGEST_HEADLINE = 600
SHORTEST_FOLDED = 12
"""Shorter lines, such as a closing brace, are structure and not repetition."""
PADDING = re.compile(r"(?<=\S)[ \t]{8,}")
SOURCE = re.compile(r"\s*+(?:\d*+\s*+[|│+>-]|E |[\^~])")
"""Quoted code, a diff or a pointer, where spacing means something."""


def excerpt(lines: list[Line], values: list[float], budget: int, headline: int | None) -> str:
    texts = [_shortened(line, HEAD) for line in lines]
    useful = [
        i for i, line in enumerate(lines) if line.zone is not Zone.CLEANUP or line.grade >= Grade.TROUBLE
    ]
    order = sorted(useful, key=lambda i: -values[i] / (len(texts[i]) + 20) ** THRIFT)
    if headline is not None:
        texts[headline] = _shortened(lines[headline], max(HEAD, min(LONGEST_HEADLINE, budget // 8)))[:budget]
        order.insert(0, headline)
    chosen = _choose(order, texts, budget)
    if not chosen:
        return texts[order[0]][:budget] if order else ""
    return _printed(chosen, texts)


def _shortened(line: Line, head: int) -> str:
    text = line.text if SOURCE.match(line.text) else PADDING.sub("  ", line.text)
    if line.grade is Grade.FRAME and line.body.startswith("at "):
        text = text[max(0, line.indent - 1) :]
    head += min(line.indent, 40)
    return text if len(text) <= head + TAIL + 3 else f"{text[:head]} {GAP} {text[-TAIL:]}"


def _choose(order: list[int], texts: list[str], budget: int) -> set[int]:
    chosen: set[int] = set()
    said = {GAP}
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

"""How much each line is likely to help explain the failure."""

import re
from collections import Counter

from pipeline_worker.distill.lines import Grade, Line, Zone
from pipeline_worker.distill.patterns import patterns

STRENGTH = {
    Grade.ROUTINE: 0.0,
    Grade.PLAIN: 0.0,
    Grade.FRAME: 0.0,
    Grade.HINT: 0.1,
    Grade.WARNING: 0.2,
    Grade.TROUBLE: 0.55,
    Grade.VERDICT: 0.6,
    Grade.CAUSE: 1.0,
}
ZONE_WEIGHT = {Zone.FAILED: 1.0, Zone.OTHER: 0.2, Zone.SCRIPT: 0.1, Zone.CLEANUP: 0.03}
P = dict(
    frame=0.98,
    deep=0.96,
    diff=0.98,
    hint=0.1,
    warn=0.2,
    trouble=0.55,
    verdict=0.6,
    other=0.2,
    warnv=0.6,
    common=0.05,
    later=0.1,
    blockv=0.9,
    plain=0.1,
    red=0.5,
    rep=0.35,
    fwd=0.92,
    fwd0=0.8,
    gap=0.8,
    back=0.6,
    back0=0.7,
    tail=0.7,
    taild=1200.0,
    far=0.55,
    fard=8000.0,
    routine=0.15,
    lib=0.7,
    first=0.3,
    dedent=0.85,
    cost=0.25,
    rout_c=0.3,
)
REPORT_TITLE = re.compile(r"Traceback \(most recent|_{3,} .+ _{3,}$")
LONGEST_REPORT = 100


def rank(lines: list[Line]) -> list[float]:
    """A line is worth what it says itself, what the errors around it lend it, and its nearness to the end."""
    STRENGTH.update(
        {
            Grade.HINT: P["hint"],
            Grade.WARNING: P["warn"],
            Grade.TROUBLE: P["trouble"],
            Grade.VERDICT: P["verdict"],
        }
    )
    ZONE_WEIGHT[Zone.OTHER] = P["other"]
    distances = _distances(lines)
    seeds = _seeds(lines, distances)
    _fill_reports(lines, seeds)
    after, before = _lent_forward(lines, seeds), _lent_back(seeds)
    alike = Counter(line.shape for line in lines)
    values = []
    for index, line in enumerate(lines):
        ending = P["tail"] / (1 + (distances[index] / P["taild"]) ** 2) + P["plain"] / (
            1 + distances[index] / P["fard"]
        )
        ending *= ZONE_WEIGHT[line.zone] / (1 + P["common"] * alike[line.shape])
        value = max(seeds[index], after[index], before[index]) + ending
        if line.grade is Grade.ROUTINE:
            value *= P["routine"]
        elif line.grade is Grade.WARNING:
            value *= P["warnv"]
        elif line.grade is Grade.FRAME and patterns("library").find(line.body):
            value *= P["lib"]
        values.append(value)
    _add_commands(lines, values)
    return values


def _fill_reports(lines: list[Line], seeds: list[float]) -> None:
    """Python tells a failure top down, so the lines between a report's title and its error share their worth."""
    title = None
    for index, line in enumerate(lines):
        if REPORT_TITLE.match(line.body):
            title = index
        elif title is not None and line.grade is Grade.CAUSE:
            if index - title <= LONGEST_REPORT:
                worth = P["blockv"] * max(seeds[title], seeds[index])
                for inner in range(title, index):
                    seeds[inner] = max(seeds[inner], worth * P["frame"] ** (index - inner))
            title = None


def _distances(lines: list[Line]) -> list[float]:
    """Characters from each line to the end of its failed step, or of the next one. Routine counts for less."""
    distances = []
    distance, zone = 20 * P["taild"], Zone.OTHER
    for line in reversed(lines):
        if line.zone is Zone.FAILED and zone is not Zone.FAILED:
            distance = 0
        distances.append(distance)
        distance += min(len(line.body), 200) * (P["rout_c"] if line.grade is Grade.ROUTINE else 1)
        zone = line.zone
    return distances[::-1]


def _seeds(lines: list[Line], distances: list[float]) -> list[float]:
    seen: Counter[tuple[Zone, str]] = Counter()
    causes = steps = 0
    zone = Zone.OTHER
    seeds = []
    for line, distance in zip(lines, distances, strict=True):
        steps += line.zone is Zone.FAILED and (zone is not Zone.FAILED or line.command)
        zone = line.zone
        strength = STRENGTH[line.grade]
        if line.flagged:
            strength = STRENGTH[Grade.CAUSE]
        elif line.red and line.grade is not Grade.ROUTINE:
            strength = max(strength, P["red"])
        if strength:
            shape = (line.zone, line.shape)
            strength /= 1 + P["rep"] * seen[shape]
            seen[shape] += 1
            nearness = P["far"] + (1 - P["far"]) / (1 + distance / P["fard"])
            # Later errors often follow from the first.
            if line.grade is Grade.CAUSE and line.zone is Zone.FAILED:
                causes += 1
                nearness += P["first"] / causes
            strength *= nearness * ZONE_WEIGHT[line.zone] / (1 + P["later"] * max(0, steps - 1))
        seeds.append(strength)
    return seeds


def _lent_forward(lines: list[Line], seeds: list[float]) -> list[float]:
    """An error's detail follows it: source, values, stack. The loan fades faster once the block ends."""
    lent = []
    carried, margin = 0.0, 0
    for line, seed in zip(lines, seeds, strict=True):
        carried *= _fading(line, margin)
        lent.append(carried)
        if seed * P["fwd0"] > carried:
            carried, margin = seed * P["fwd0"], line.indent
    return lent


def _fading(line: Line, margin: int) -> float:
    if line.grade is Grade.ROUTINE or line.command:
        return 0.5
    if line.grade is Grade.FRAME:
        return P["frame"]
    if line.body.startswith(("+", "-")):
        return P["diff"]
    if line.indent > margin:
        return P["deep"]
    return P["fwd"] * (P["gap"] if line.spaced else 1) * (P["dedent"] if line.grade is Grade.PLAIN else 1)


def _lent_back(seeds: list[float]) -> list[float]:
    lent = []
    carried = 0.0
    for seed in reversed(seeds):
        lent.append(carried)
        carried = max(carried * P["back"], seed * P["back0"])
    return lent[::-1]


def _add_commands(lines: list[Line], values: list[float]) -> None:
    """Show what was running: the start of each failed step's script."""
    start, shown = None, 1
    for index, line in enumerate(lines):
        if line.command:
            start = index
        if start is not None and line.zone is Zone.FAILED:
            values[start] = max(values[start], 0.8 / shown)
            shown += 1
            for offset in range(1, index - start):
                values[start + offset] = max(values[start + offset], 0.2 / offset**0.5)
            start = None

"""How much each line is likely to help explain the failure.

A line is worth what it says itself, what the errors around it lend it, and its nearness to the failed step's
end. The weights were fitted on the tuning logs that docs/ci-logs.md describes, then rounded.
"""

import re
from collections import Counter

from pipeline_worker.distill.lines import Grade, Line, Zone
from pipeline_worker.distill.patterns import patterns

STRENGTH = {Grade.HINT: 0.08, Grade.WARNING: 0.2, Grade.TROUBLE: 0.85, Grade.VERDICT: 1.0, Grade.CAUSE: 1.0}
RED_STRENGTH = 0.5
ZONE_WEIGHT = {Zone.FAILED: 1.0, Zone.OTHER: 0.2, Zone.SCRIPT: 0.1, Zone.CLEANUP: 0.03}
DISCOUNT = {Grade.ROUTINE: 0.2, Grade.WARNING: 0.6}
LIBRARY_DISCOUNT = 0.7
REPEAT_PENALTY = 0.5
COMMAND_WORTH = 0.8

# Characters before the step's end at which nearness has halved, for any line and for an error.
NEAR, FAR = 1200, 8000

# The share of an error's worth that is left after each further line, by what that line is.
IN_STACK, IN_DIFF, INDENTED, LEVEL = 0.995, 0.98, 0.975, 0.96

REPORT_TITLE = re.compile(r"Traceback \(most recent|_{3,} .+ _{3,}$")
LONGEST_REPORT = 100
AROUND_REPORT = range(-10, 30)
MUTED = 0.5


def rank(lines: list[Line]) -> list[float]:
    distances = _distances(lines)
    own = _own_worth(lines, distances)
    _mute_passing_tests(lines, own)
    _fill_reports(lines, own)
    alike = Counter(line.shape for line in lines)
    values = []
    for line, distance, *worths in zip(
        lines, distances, own, _lent_on(lines, own), _lent_back(own), strict=True
    ):
        nearness = 0.55 / (1 + (distance / NEAR) ** 2) + 0.06 / (1 + distance / FAR)
        rarity = 1 / (1 + alike[line.shape] / 20)
        values.append((max(worths) + nearness * rarity * ZONE_WEIGHT[line.zone]) * _discount(line))
    _add_commands(lines, values)
    return values


def _discount(line: Line) -> float:
    if line.grade is Grade.FRAME and patterns("library").find(line.body):
        return LIBRARY_DISCOUNT
    return DISCOUNT.get(line.grade, 1)


def _distances(lines: list[Line]) -> list[float]:
    """Characters from each line to the next end of a failed step. Routine counts for less."""
    distances = []
    distance, zone = 3.0 * FAR, Zone.OTHER
    for line in reversed(lines):
        if line.zone is Zone.FAILED and zone is not Zone.FAILED:
            distance = 0
        distances.append(distance)
        distance += min(len(line.body), 200) * (0.3 if line.grade is Grade.ROUTINE else 1)
        zone = line.zone
    return distances[::-1]


def _own_worth(lines: list[Line], distances: list[float]) -> list[float]:
    """Later errors and later failed steps often follow from the first, so they count for less."""
    seen: Counter[tuple[Zone, str]] = Counter()
    causes = steps = 0
    zone = Zone.OTHER
    worths = []
    for line, distance in zip(lines, distances, strict=True):
        steps += line.zone is Zone.FAILED and (zone is not Zone.FAILED or line.command)
        zone = line.zone
        worth = _strength(line)
        if worth:
            position = 0.55 + 0.45 / (1 + distance / FAR)
            if line.grade is Grade.CAUSE and zone is Zone.FAILED:
                causes += 1
                position += 0.45 / causes
            worth *= position * ZONE_WEIGHT[zone]
            worth /= (1 + REPEAT_PENALTY * seen[zone, line.shape]) * (1 + max(0, steps - 1) / 10)
            seen[zone, line.shape] += 1
        worths.append(worth)
    return worths


def _strength(line: Line) -> float:
    if line.flagged:
        return STRENGTH[Grade.CAUSE]
    red = line.red and line.grade is not Grade.ROUTINE
    return max(STRENGTH.get(line.grade, 0), RED_STRENGTH * red)


def _mute_passing_tests(lines: list[Line], own: list[float]) -> None:
    """Tests that pass log errors too, so errors far from any report of a failed test count for less."""
    graded = [index for index, line in enumerate(lines) if line.grade >= Grade.VERDICT]
    if not any(patterns("tests_failed").find(lines[index].body) for index in graded):
        return
    reports = [
        i for i in graded if lines[i].grade is Grade.VERDICT or patterns("failed_test").find(lines[i].body)
    ]
    near = {index + offset for index in reports for offset in AROUND_REPORT}
    for index in range(len(lines)):
        if index not in near:
            own[index] *= MUTED


def _fill_reports(lines: list[Line], own: list[float]) -> None:
    """Python tells a failure top down, so the lines between its title and its error share their worth."""
    title = None
    for index, line in enumerate(lines):
        if REPORT_TITLE.match(line.body):
            title = index
        elif title is not None and line.grade is Grade.CAUSE:
            if index - title <= LONGEST_REPORT:
                worth = 0.9 * max(own[title], own[index])
                for inner in range(title, index):
                    own[inner] = max(own[inner], worth * IN_STACK ** (index - inner))
            title = None


def _lent_on(lines: list[Line], own: list[float]) -> list[float]:
    """An error's detail follows it: source, values, stack. The first few lines of that matter most."""
    lent = []
    block, first_few, margin = 0.0, 0.0, 0
    for line, worth in zip(lines, own, strict=True):
        block *= _fading(line, margin)
        lent.append(block + first_few)
        first_few = max(0.7 * first_few, 0.15 * worth * (line.grade is Grade.CAUSE))
        if 0.8 * worth > block:
            block, margin = 0.8 * worth, line.indent
        if patterns("complete").anchored.match(line.body):
            block *= MUTED
    return lent


def _fading(line: Line, margin: int) -> float:
    if line.grade is Grade.ROUTINE or line.command:
        return 0.5
    if line.grade is Grade.FRAME:
        return IN_STACK
    if line.body.startswith(("+", "-")):
        return IN_DIFF
    if line.indent > margin:
        return INDENTED
    return LEVEL * (0.8 if line.spaced else 1) * (0.85 if line.grade is Grade.PLAIN else 1)


def _lent_back(own: list[float]) -> list[float]:
    lent = []
    carried = 0.0
    for worth in reversed(own):
        lent.append(carried)
        carried = max(0.6 * carried, 0.7 * worth)
    return lent[::-1]


def _add_commands(lines: list[Line], values: list[float]) -> None:
    """Show what was running: the start of each failed step's script."""
    start, shown = None, 0
    for index, line in enumerate(lines):
        if line.command:
            start = index
        if start is not None and line.zone is Zone.FAILED:
            shown += 1
            values[start] = max(values[start], COMMAND_WORTH / shown)
            for offset in range(1, index - start):
                values[start + offset] = max(values[start + offset], COMMAND_WORTH / 4 / offset**0.5)
            start = None

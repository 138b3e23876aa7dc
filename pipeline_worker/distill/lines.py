"""A log as lines, each graded by what it says on its own."""

import re
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from pipeline_worker.distill.cleaning import COMMAND, END, ERROR, RED, SECTION, UNMARK
from pipeline_worker.distill.patterns import patterns

GAP = "…"
"""Stands for what was left out."""
READ = 400
"""Patterns see this much of a line, half from each end, which bounds their cost."""
# `gh` prints colour codes with a caret in place of the escape character.
SPELLED_COLOUR = re.compile(r"\^\[\[[\d;]*m")
VARIABLE = re.compile(r"(?<=^@@ ).*|(?<!\S)[^\s\d/\\]*+[\d/\\]\S*|'[^']*+'|\"[^\"]*+\"|`[^`]*+`")
POINTER = re.compile(r"--> \S+:\d+")
SAME_DIGIT = str.maketrans("23456789", "11111111")


class Grade(IntEnum):
    ROUTINE = auto()
    PLAIN = auto()
    FRAME = auto()
    HINT = auto()
    WARNING = auto()
    TROUBLE = auto()
    VERDICT = auto()
    CAUSE = auto()


UNDER_A_POINTER = (Grade.PLAIN, Grade.HINT, Grade.TROUBLE)
"""However mildly worded, such a line is a diagnostic when `--> file:line` follows it."""


class Zone(Enum):
    FAILED = auto()
    """Output of a step that failed."""
    OTHER = auto()
    SCRIPT = auto()
    """The runner's echo of a step's script and environment."""
    CLEANUP = auto()


@dataclass(slots=True)
class Line:
    text: str
    body: str
    """What patterns see: no indentation or logging prefix, and bounded."""
    shape: str
    """The same for lines that differ only in numbers, paths and quoted names."""
    indent: int
    grade: Grade
    red: bool
    flagged: bool
    """The runner itself called it an error."""
    command: bool
    section: str
    """The GitLab section that last began."""
    spaced: bool
    """A blank line comes before it."""
    ends_group: bool = False
    zone: Zone = Zone.FAILED


def read(marked_text: str) -> list[Line]:
    """Every line that is not blank."""
    lines: list[Line] = []
    known: dict[str, tuple[str, Grade]] = {}
    section, spaced = "", False
    for raw in marked_text.split("\n"):
        if raw.startswith(SECTION):
            section = raw[1:]
            continue
        if END in raw and lines:
            lines[-1].ends_group = True
        text = raw.translate(UNMARK).rstrip()
        if not text:
            spaced = True
            continue
        body = without_prefix(text)
        key = body.translate(SAME_DIGIT)
        if key not in known:
            known[key] = VARIABLE.sub("", body)[:80], grade(body)
        shape, found = known[key]
        indent = len(text) - len(text.lstrip())
        if POINTER.match(body) and lines and lines[-1].grade in UNDER_A_POINTER:
            lines[-1].grade = Grade.CAUSE
        marks = RED in raw, ERROR in raw, COMMAND in raw
        lines.append(Line(text, body, shape, indent, found, *marks, section, spaced))
        spaced = False
    _excuse_passed_suites(lines)
    return lines


def _excuse_passed_suites(lines: list[Line]) -> None:
    """Tests provoke errors on purpose, so whatever a suite printed on its way to passing is routine."""
    start = None
    for index, line in enumerate(lines):
        if line.grade is Grade.ROUTINE and patterns("suite_start").find(line.body):
            start = index
        elif start is None:
            continue
        elif patterns("suite_passed").find(line.body):
            for printed in lines[start:index]:
                printed.grade = Grade.ROUTINE
            start = None
        elif line.text == GAP or patterns("tests_failed").find(line.body):
            # Suites that run in parallel report in the midst of each other's output.
            start = None


def without_prefix(text: str) -> str:
    if len(text) > READ:
        text = f"{text[: READ // 2]} {GAP} {text[-READ // 2 :]}"
    body = SPELLED_COLOUR.sub("", text).translate(UNMARK).strip()
    prefix = patterns("prefix").anchored.match(body)
    return body[prefix.end() :].lstrip() if prefix else body


def grade(body: str) -> Grade:
    if patterns("routine").anchored.match(body) or patterns("boilerplate").anchored.match(body):
        return Grade.ROUTINE
    if patterns("frame").anchored.match(body) and "Error)" not in body:
        return Grade.FRAME
    hinted = patterns("hint").floating.search(body.lower())
    for candidate in (Grade.VERDICT, Grade.WARNING, Grade.CAUSE, Grade.TROUBLE):
        anchored, floating = patterns(candidate.name.lower())
        if anchored.match(body) or (hinted and floating.search(body)):
            return candidate
    return Grade.HINT if hinted else Grade.PLAIN

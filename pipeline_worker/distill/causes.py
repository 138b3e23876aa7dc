"""Name a failure in words that stay the same across runs, machines and unrelated edits."""

import hashlib
import re
from collections.abc import Iterable
from itertools import dropwhile

from pipeline_worker.distill.lines import Grade, Line, Zone
from pipeline_worker.distill.patterns import patterns

MOST = 40
NEAR_END = 30
LAST_WORDS = 10
RUNNER_VERDICT = "ERROR: Job failed"
"""GitLab's last line, which holds the cause when the runner itself failed."""

VOLATILE = [
    (re.compile(source), replacement)
    for source, replacement in [
        # pytest words one failure by its verbosity and cuts the message to the terminal's width.
        (r"^(FAILED|ERROR) (\S+(?:\.py\b|::).*?)(?: - .*)?$", r"\1 \2"),
        (r"^(\S+::.+) (FAILED|ERROR)\b.*", r"\2 \1"),
        # So do unittest, node and ruff, by their reporter, and shells by their make.
        (r"^(\w+ \(\S+\)) \.\.\. (FAIL|ERROR)$", r"\2: \1"),
        (r"^(?:not ok(?: \d+)?(?: -)?|✖) ", "FAILED "),
        (r"^(?:E +|\d+\) +|\[ERROR\] +|Error: (?=\S+:\d))|(?<=\d) \[\*\]", ""),
        (r"^\S+: (?:line )?\d+: ", ""),
        (r": command not found$", ": not found"),
        (r"\\+", "/"),
        (r"\b([a-z]+://)(?:[^\s/@]+@)?([^\s/:]+)(?::\d+)?([^\s?'\")]*)[^\s'\")]*", r"\1\2\3"),
        (r"(?:/tmp|/var/folders|/Temp|/_temp)/(?:[^\s/:'\"]+/)*(?:tmp|\.tmp)[\w.-]+(?![\w./-])", "<tmp>"),
        (r"(?<![\w./:@-])(?:file://|[A-Za-z]:|~|\.\.?|\.\w+)?/(?:[^\s/:'\"()]+/)+|(?<![\w.])\./", ""),
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
        (
            r"(?:\b[A-Z][a-z]{2},? +){0,2}(?:\d\d? (?:[A-Z][a-z]{2} \d{4} )?)?\b\d\d:\d\d:\d\d(?:[.,]\d+)?",
            "<time>",
        ),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+", "<id>"),
        (
            r"(?<![A-Za-z0-9])(?:(?=[a-f]*\d)[0-9a-f]{7,}|[0-9a-f]{12,})(?![A-Za-z0-9])|\btmp(?=[a-z_]*\d)\w{6,}",
            "<id>",
        ),
        (r"(?<=[-_.])(?=(?:[A-Za-z]*\d+[A-Za-z]){2})[A-Za-z0-9]{5,}\b|(?<=runner-)[\w<>-]+", "<id>"),
        (r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+\]", "<ip>"),
        (r"[(\[]? *\b(?:\d+[hm] ?)*\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|min|minutes?)\b *[)\]]?", " "),
        (
            r"(?<=[\w>]):\[?\d++(?:[:,-]\d++)*+(?!\.\d)\]?"
            r"|(?<=\w)\(\d+(?:,\d+)*\)|(?<!\S)\d+:\d+ |\b(?:line|column|col) \d+",
            "",
        ),
        (r"[(\[] *\d+(?:%|/\d+)[)\]]|\(\d+\)", ""),
        (r"([_=.-])\1{2,}", r"\1\1\1"),
    ]
]
NUMBER = re.compile(r"(?<![\w.\[])\d+(?:,\d{3})*(?:\.\d+)?(?![\w\]]|\.\d)")
LARGE_NUMBER = re.compile(r"(?<![\w.\[])(?:\d+(?:,\d{3})+|\d{4,}|\d+\.\d{4,})(?![\w\]])")
MEANINGFUL_NUMBERS = re.compile(r"(?i)assert|expect|status|http|want|!=|==")
PLACE_BELOW = re.compile(r"(?:-->|┌─|╭─\[) ?(\S+)")
PLACE_ABOVE = re.compile(r'File "([^"]+)", line')
STYLISH = re.compile(r"\d+:\d+ ")
EMPTY = re.compile(
    r"(?i)(\W|\d|error|fail(ed|ure)?s?|fatal|exit(ed)?|code|status|with|tests?|build|job|command)*+$"
)


def cause_lines(lines: list[Line]) -> list[int]:
    """The lines that name what failed, in order; failing those, vaguer ones near the step's end."""
    failed = [
        index
        for index, line in enumerate(lines)
        if line.zone is Zone.FAILED and line.grade is not Grade.ROUTINE and not line.command
    ]
    ending, last_words = failed[-NEAR_END:], failed[-LAST_WORDS:]
    tiers = (
        (i for i in failed if lines[i].grade is Grade.CAUSE or lines[i].flagged),
        (i for i in ending if lines[i].grade is Grade.TROUBLE or lines[i].body.startswith(RUNNER_VERDICT)),
        # With nothing worse to show, a mild complaint was the error, unless what follows it was.
        dropwhile(lambda i: not _complains(lines[i]), last_words),
    )
    return next(filter(None, ([i for i in tier if _specific(lines[i])] for tier in tiers)), [])


def _complains(line: Line) -> bool:
    mild = line.grade in (Grade.WARNING, Grade.HINT) or patterns("secret").find(line.body)
    return bool(mild) and not patterns("quoted").find(line.body)


def _specific(line: Line) -> bool:
    if line.grade is Grade.VERDICT and not line.body.startswith(RUNNER_VERDICT):
        return False
    return not EMPTY.match(line.body) and not patterns("summary").find(line.body)


def headline(lines: list[Line], named: list[int], values: list[float]) -> int | None:
    """The line that says most about the cause: a message in preference to a title or a few words."""

    def worth(index: int) -> float:
        body = lines[index].body
        return values[index] * min(len(body.strip("_=- ")), 50) * (2 if patterns("message").find(body) else 1)

    said = (i for i, line in enumerate(lines) if line.zone is Zone.FAILED and line.grade is Grade.PLAIN)
    # A script's last line says more than its exit code does.
    return max(named or list(said)[-1:] or range(len(lines)), key=worth, default=None)


def causes(lines: list[Line], indexes: list[int]) -> tuple[str, ...]:
    """Sorted, so that the order of parallel tests does not matter."""
    placed = {": ".join(filter(None, (_place(lines, index), lines[index].body))) for index in indexes}
    names = sorted({normalised(text) for text in placed} - {""})
    if len(names) <= MOST:
        return tuple(names)
    # The digest keeps a failure that differs only past the limit from passing as the same.
    return (*names[:MOST], f"and {len(names) - MOST} more ({digest(names[MOST:])})")


def normalised(text: str) -> str:
    for volatile, replacement in VOLATILE:
        text = volatile.sub(replacement, text)
    numbers = LARGE_NUMBER if MEANINGFUL_NUMBERS.search(text) else NUMBER
    return " ".join(numbers.sub("N", text).split())


def digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:12]


def same_cause(a_causes: Iterable[str], b_causes: Iterable[str]) -> bool:
    """Whether everything that fails in a also fails in b. Never true when a's causes are unknown."""
    ours = set(a_causes)
    return bool(ours) and ours <= set(b_causes)


def _place(lines: list[Line], index: int) -> str:
    """The file of a message that its tool prints on another line."""
    if STYLISH.match(lines[index].body):
        above = (lines[i].body for i in range(index - 1, max(-1, index - 200), -1))
        return next((body for body in above if not STYLISH.match(body)), "")
    for line in lines[index + 1 : index + 2]:
        if found := PLACE_BELOW.match(line.body):
            return found[1]
    for frame in reversed(range(max(0, index - 3), index)):
        if found := PLACE_ABOVE.match(lines[frame].body):
            file = re.split(r"[/\\]", found[1])[-1]
            # Only the statement tells one bare AssertionError from another.
            bare = lines[index].body.isidentifier() and frame + 1 < index
            return f"{file}: {lines[frame + 1].body}" if bare else file
    return ""

"""Bound the work on a big log: keep its end, its failed steps' ends and what surrounds unusual errors."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from pipeline_worker.distill.cleaning import chunks, marked
from pipeline_worker.distill.lines import GAP, Grade, grade, without_prefix

T = TypeVar("T")

WHOLE = 1_000_000
WHOLE_LINES = 12_000
TAIL = 120_000
BEFORE, AFTER = 600, 2400
WINDOWS = 120
HITS_PER_NEEDLE = 6000
GRADED = 6000

STEP_ENDS = (b"##[error]Process completed", b'" exited with ', b":step_script")
STEP_STARTS = (b"##[group]Run ", b"\x1b[32;1m$ ", b"\x1b[0K$ ", b"\n$ ")
NEEDLES = (
    b"rror:",
    b"rror",
    b"ERR",
    b"FAIL",
    b"ailed",
    b"ailure",
    b"xception",
    b"panic",
    b"atal",
    b"not ok",
    b"\xe2\x9c\x95",
)
DIGITS = b"0123456789"


def shortlist(log: bytes) -> str:
    """Marked text of bounded size, with a GAP line for each part left out."""
    if len(log) <= WHOLE and log.count(b"\n") <= WHOLE_LINES:
        return marked(log)
    spans = [(0, AFTER), _before(log, len(log)), *_steps(log)]
    spans += [(hit - BEFORE, hit + AFTER) for hit in _errors(log)]
    return f"\n{GAP}\n".join(marked(log[start:end]) for start, end in _joined(log, spans))


def _before(log: bytes, end: int) -> tuple[int, int]:
    lines = log[max(0, end - TAIL) : end].rsplit(b"\n", WHOLE_LINES // 4)
    return end - sum(len(line) + 1 for line in lines[-WHOLE_LINES // 4 :]), end + AFTER


def _steps(log: bytes) -> Iterator[tuple[int, int]]:
    for needle in STEP_ENDS:
        first = log.find(needle)
        if first < 0:
            continue
        for end in {first, log.rfind(needle)}:
            yield _before(log, end)
            start = max(log.rfind(opening, 0, end) for opening in STEP_STARTS)
            yield start - BEFORE, start + AFTER
        return


def _errors(log: bytes) -> list[int]:
    """Offsets of the gravest distinct error lines, from both ends when there are too many."""
    shapes: dict[bytes, tuple[int, bytes]] = {}
    for start, end in chunks(log):
        chunk = log[start:end]
        for line in _suspects(chunk, HITS_PER_NEEDLE * len(chunk) // len(log) + 1):
            shape = line.translate(None, DIGITS)
            if shape not in shapes:
                shapes[shape] = (start + chunk.find(line), line)
    graded = [
        (grade(without_prefix(marked(line))), offset)
        for offset, line in _ends(sorted(shapes.values()), GRADED)
    ]
    offsets: list[int] = []
    for wanted in (Grade.CAUSE, Grade.VERDICT, Grade.TROUBLE):
        offsets += _ends([offset for found, offset in graded if found is wanted], WINDOWS - len(offsets))
    return offsets


def _suspects(chunk: bytes, most: int) -> list[bytes]:
    found = [list(islice(_lines_with(chunk, needle), most)) for needle in NEEDLES]
    crowded = [needle for needle, lines in zip(NEEDLES, found, strict=True) if len(lines) == most]
    if crowded:
        # A flood of lines that differ only in their numbers must not hide the one that is new.
        distinct = dict(zip(chunk.translate(None, DIGITS).split(b"\n"), chunk.split(b"\n"), strict=True))
        folded = b"\n".join(distinct.values())
        found += [list(islice(_lines_with(folded, needle), most)) for needle in crowded]
    return [line for lines in found for line in lines]


def _lines_with(chunk: bytes, needle: bytes) -> Iterator[bytes]:
    end = 0
    while (hit := chunk.find(needle, end)) >= 0:
        start = max(chunk.rfind(b"\n", end, hit) + 1, end, hit - 300)
        end = chunk.find(b"\n", hit) + 1 or len(chunk)
        yield chunk[start : min(end, hit + 200)].rstrip()


def _ends(items: list[T], count: int) -> list[T]:
    half = count // 2
    return items if len(items) <= count else items[:half] + items[len(items) - half :]


def _joined(log: bytes, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, without overlap, and widened to whole lines unless those are huge."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        start = max(0, start)
        start = log.rfind(b"\n", max(0, start - AFTER), start) + 1 or (start if start > AFTER else 0)
        end = max(end, log.find(b"\n", end, end + AFTER))
        if joined and start <= joined[-1][1] + 1:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return joined

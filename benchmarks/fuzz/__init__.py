"""Feeds each parser damaged and stretched samples, looking for crashes, hangs and more than linear time."""

import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

from benchmarks.fuzz.mutation import damaged, stretchable
from benchmarks.fuzz.parsers import Parser, parsers
from benchmarks.report import Options, Row
from pipeline_worker.errors import BadInput

SECONDS = 40
"""Of CPU, for each parser."""
HANG_SECONDS = 5
SMALL, LARGE = 8_000, 64_000
SLOW_SECONDS = 0.3
MOST_GROWTH = 3 * LARGE // SMALL


class Hang(BaseException):
    pass


@contextmanager
def _watchdog() -> Iterator[None]:
    def ring(*_: object) -> None:
        raise Hang

    before = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _cost(parser: Parser, content: bytes) -> float:
    start = time.process_time()
    with _watchdog(), suppress(BadInput):
        parser.read(content)
    return time.process_time() - start


def fuzz(parser: Parser, seconds: float, random: Random) -> tuple[int, dict[str, str]]:
    """How many inputs were tried, and one for each fault. Half the time goes to stretched ones."""
    tried, faults, spent = 0, dict[str, str](), {"damaged": 0.0, "stretched": 0.0}
    while sum(spent.values()) < seconds:
        kind, began = min(spent, key=spent.__getitem__), time.process_time()
        try:
            if kind == "damaged":
                shown = repr(content := damaged(parser.samples, random))
                _cost(parser, content)
            else:
                start, part, end = stretchable(parser.samples, random)
                shown = f"{start[-60:]!r} + {part[:60]!r} * N + {end[:20]!r}"
                small, large = (start + part * (size // len(part)) + end for size in (SMALL, LARGE))
                if (cost := _cost(parser, large)) > SLOW_SECONDS and cost > MOST_GROWTH * _cost(
                    parser, small
                ):
                    faults[f"{cost:.2f} s for {len(large):,} bytes"] = shown
        except (Exception, Hang) as error:
            place = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, Hang) else -1]
            faults.setdefault(f"{type(error).__name__} at {place.filename}:{place.lineno}", shown)
        tried += 1
        spent[kind] += time.process_time() - began
    return tried, faults


async def measure(options: Options) -> list[Row]:
    rows = []
    for name, parser in parsers(options.folder).items():
        tried, faults = fuzz(parser, SECONDS, Random(name))
        rows.append(Row(f"Fuzzing {name}", f"{len(faults)} faults in {tried:,} inputs", "0", not faults))
        rows += [Row(fault, shown) for fault, shown in faults.items()]
    return rows

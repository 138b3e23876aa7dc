"""Follows a command's output line by line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def by_line(take: Callable[[bytes], None] | None) -> Iterator[Callable[[bytes], None] | None]:
    """Gives a `Command.on_output` that calls `take` with each whole line, and at the end with the rest."""
    if take is None:
        yield None
        return
    pending = bytearray()

    def on_output(chunk: bytes) -> None:
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            take(bytes(pending) + line + b"\n")
            pending.clear()
        pending.extend(rest)

    try:
        yield on_output
    finally:
        if pending:
            take(bytes(pending))

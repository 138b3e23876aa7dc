"""What a process would like to finish when it is asked to stop, before its work is cancelled."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Finisher = Callable[[], Coroutine[Any, Any, None]]

finishers: ContextVar[list[Finisher]] = ContextVar("finishers")
"""Set by whatever handles the process's signals."""


@contextmanager
def before_stopping(finish: Finisher) -> Iterator[None]:
    """`finish` must bound its own time."""
    listed = finishers.get([])
    listed.append(finish)
    try:
        yield
    finally:
        listed.remove(finish)

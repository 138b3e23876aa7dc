"""Lets a terminal follow what a step's agent or command says."""

from collections.abc import Callable
from contextvars import ContextVar

from pipeline_worker.text.secrets import redact
from workers.context import Context

watcher: ContextVar[Callable[[str, str], None] | None] = ContextVar("watcher", default=None)
"""Is given a step's id and one line. It holds for the runs that are driven from where it is set."""


def watch_for(context: Context) -> Callable[[str], None] | None:
    if (show := watcher.get()) is None:
        return None

    def watch(text: str) -> None:
        for line in redact(text, context.services.secrets()).splitlines():
            show(context.run.step, line)

    return watch

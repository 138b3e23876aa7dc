"""A run's trace as rows of HTML, the same on its page and in its stream."""

import hashlib
from dataclasses import dataclass

from markupsafe import Markup

from bot.web.operations.runs import steps_of
from bot.web.pages.render import templates
from pipeline_worker.engine.run import Run
from pipeline_worker.standing import Status

MAX_ROWS = 500
BOOKKEEPING = ("told", "counted", "opened", "turn", "checked", "committed", "based", "drafted", "hushed")
"""Outcomes of records that only save something within a step. With no note they say nothing."""


@dataclass(frozen=True)
class Trace:
    rows: tuple[Markup, ...]
    version: str
    """Changes when the rest of the run's page may have."""
    ended: bool

    @classmethod
    def of(cls, run: Run) -> "Trace":
        steps = [one for one in steps_of(run) if one.note or (one.step and one.outcome not in BOOKKEEPING)]
        steps.sort(key=lambda step: step.at)
        macros, began = vars(templates().get_template("trace.html").module), run.history[0].at
        rows = [macros["first"](began, max(len(steps) - MAX_ROWS, 0))]
        rows += [macros["row"](step, step.at - began) for step in steps[-MAX_ROWS:]]
        if run.state == "running":
            rows.append(macros["under_way"](run.step))
        standing = (run.state, run.step, run.since, len(run.outputs(Status.__name__)), len(run.children))
        return cls(tuple(rows), hashlib.sha256(repr(standing).encode()).hexdigest()[:12], run.ended)


def stamp_of(run: Run) -> tuple[object, ...]:
    """Far cheaper than a trace, and different whenever that is."""
    return run.state, run.step, run.since, len(run.history), *map(stamp_of, run.children)

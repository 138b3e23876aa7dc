"""Distil one job's log."""

from collections.abc import Collection

from pipeline_worker.distill import triage
from pipeline_worker.distill.causes import cause_lines, causes, digest, headline
from pipeline_worker.distill.cleaning import with_line_feeds
from pipeline_worker.distill.excerpt import excerpt
from pipeline_worker.distill.lines import read
from pipeline_worker.distill.ranking import rank
from pipeline_worker.distill.result import Distilled
from pipeline_worker.distill.shortlist import shortlist
from pipeline_worker.distill.steps import locate
from pipeline_worker.errors import BadInput
from pipeline_worker.text.secrets import redact

LONGEST_HEADLINE = 200


def distill(
    log: bytes, budget: int = 4000, *, reason: str = "", step: str = "", known: Collection[str] = ()
) -> Distilled:
    """`reason` and `step` are those of the forge's `Job`; `known` are secret values to redact."""
    if budget < 1:
        raise BadInput(f"The budget is {budget}. Give a number of characters that is 1 or more.")
    # Before any line is shortened or dropped: part of a secret is no longer recognisable.
    lines = read(redact(shortlist(with_line_feeds(log)), known))
    command = locate(lines, step)
    values = rank(lines)
    named = cause_lines(lines)
    names = causes(lines, named)
    best = headline(lines, named, values)
    kind, needs_person = triage.triage(lines, named, reason, step)
    return Distilled(
        excerpt=excerpt(lines, values, budget, best),
        kind=kind,
        fingerprint=digest(names) if names else "",
        headline="" if best is None else " ".join(lines[best].body.split())[:LONGEST_HEADLINE],
        causes=names,
        command=command,
        needs_person=needs_person,
        cut=triage.is_cut(lines),
    )

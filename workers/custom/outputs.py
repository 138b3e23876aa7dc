"""What steps have said, for later steps and for people."""

import heapq
from collections.abc import Collection, Iterator

from pipeline_worker.engine.run import Record, Run
from pipeline_worker.engine.workflow import Step
from pipeline_worker.standing import Status
from pipeline_worker.store.records import Records
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import cut_middle, paragraphs
from workers.context import Context
from workers.custom.values import Said

MAX_CHARS = 1_000_000
INLINE_CHARS = 2000
PASSED = ("changed", "unchanged", "passed", "approved", "done")


async def say(context: Context, text: str, *, carried: bool = True, marker: str = "") -> Said:
    text = redact(cut_middle(text.strip(), MAX_CHARS), context.services.secrets())
    if len(text) <= INLINE_CHARS:
        return Said(text, "", carried, marker)
    return Said("", await context.services.records.put_blob(text.encode(errors="replace")), carried, marker)


def said_in(record: Record) -> Said:
    """For an action that has no output of its own: what it tells people."""
    by_type = {output.type: output for output in record.outputs}
    if said := by_type.get(Said.__name__):
        return said.read(Said)
    status = by_type.get(Status.__name__)
    return Said(status.read(Status).text if status else record.note)


async def text_of(records: Records, record: Record) -> str:
    said = said_in(record)
    return (await records.blob(said.blob)).decode() if said.blob else said.text


async def for_people(records: Records, record: Record) -> str:
    """Without a last line that holds only the marker."""
    text = await text_of(records, record)
    rest, _, last = text.rpartition("\n")
    return rest.rstrip() if last.strip(" *_`.") == said_in(record).marker != "" else text


def endings(*runs: Run, among: Collection[str] | None = None) -> Iterator[tuple[Step, Record]]:
    """Each time that a step of these runs ended, latest first."""
    for run in dict.fromkeys(runs):
        records: Iterator[Record] = reversed(run.history)
        if among is not None:
            positions = heapq.merge(*(reversed(run.positions(id)) for id in among), reverse=True)
            records = map(run.history.__getitem__, positions)
        for record in records:
            if (step := run.workflow.by_id.get(record.step)) and record.outcome in step.next:
                yield step, record


async def output_of(context: Context, id: str) -> str:
    """Empty until that step has run. An include's output is that of its last step."""
    parts = context.run.step.split(".")
    # A step in an included file means that file's own.
    for wanted in (".".join([*parts[:depth], id]) for depth in reversed(range(len(parts)))):
        plain = wanted in context.root.workflow.by_id
        for step, record in endings(context.run, context.root, among=[wanted] if plain else None):
            if step.id == wanted or step.id.startswith(f"{wanted}."):
                return await text_of(context.services.records, record)
    return ""


async def last_output(context: Context) -> str:
    """For people. A gate or a comment has only passed on what it was given."""
    for step, record in endings(context.run, context.root):
        if step.uses not in ("gate", "comment"):
            return await for_people(context.services.records, record)
    return ""


async def notes_for(context: Context) -> str:
    """What the steps said whose setbacks have led here, since this one last passed."""
    here, workflow = context.run.step, context.run.workflow
    latest: dict[str, Record] = {}
    for step, record in endings(context.run, context.root, among={here, *workflow.leading_to.get(here, ())}):
        if record.outcome in PASSED:
            if step.id == here:
                break
        elif workflow.after(step, record.outcome) == here and said_in(record).carried:
            latest.setdefault(step.id, record)
    return paragraphs(*[await text_of(context.services.records, one) for one in reversed(latest.values())])

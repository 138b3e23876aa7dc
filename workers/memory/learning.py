"""Adds what a stage has learnt to the repository's memory."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.memory import revise_memory
from pipeline_worker.stages import Produced, StageRuling
from pipeline_worker.text.wording import counted
from workers.context import Context


@action("memorise")
async def memorise(context: Context, arguments: Arguments) -> Done:
    """Adds the facts of an approved `remember` stage to the repository's memory."""
    produced, ruling = context.need(Produced), context.latest(StageRuling)
    if not (
        ruling and ruling.approved and (ruling.stage, ruling.attempt) == (produced.stage, produced.attempt)
    ):
        raise NeedsPerson("Nothing enters the memory until a person has approved it at a `stage-gate`.")
    if not produced.facts:
        return Done()
    memory = await revise_memory(
        context.services.records,
        context.subject.repo,
        lambda old: old.adding(produced.facts, ruling.login, context.now(), context.root.id),
    )
    kept = sum(memory.find(fact) is not None for fact in produced.facts)
    full = " The rest found no room beside what people wrote." * (kept < len(produced.facts))
    return Done(note=f"Remembered {counted(kept, 'fact')}.{full}")

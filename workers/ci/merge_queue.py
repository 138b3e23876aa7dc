"""One diagnosis for a failure in a merge queue or train."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import fenced
from workers.ci.diagnosis import Diagnosis, examine, failed_jobs, is_transient
from workers.context import Context
from workers.values import Status


class QueueRun(Value):
    handle: str


@action("explain-queue")
async def explain_queue(context: Context, arguments: Arguments) -> Done:
    queued = context.need(QueueRun)
    if context.note(QueueRun) == queued:
        return Done()
    jobs = failed_jobs(context, await context.forge.queue_ci(queued.handle))
    if not jobs:
        return Done()
    diagnosis = Diagnosis(context.head, await examine(context, jobs))
    context.keep(queued)
    if all([await is_transient(context, failure) for failure in diagnosis.failures]):
        advice = "It looks intermittent, so queueing it again may be enough."
    else:
        advice = "It may clash with what went ahead of it, which `@pipeline-worker update` brings in."
    excerpt = fenced("\n".join(diagnosis.overall.excerpt.splitlines()[:30]))
    status = Status(f"**This failed while queued to be merged**, where I never push. {advice}\n\n{excerpt}")
    return Done("done", diagnosis, status, note=f"The merge queue failed: {diagnosis.overall.headline}")

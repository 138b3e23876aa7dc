"""One diagnosis for a failure in a merge queue or train."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from workers.ci import messages
from workers.ci.diagnosis import Diagnosis, all_transient, examine, failed_jobs
from workers.context import Context


class QueueRun(Value):
    commit: str


@action("explain-queue")
async def explain_queue(context: Context, arguments: Arguments) -> Done:
    """Says why the change failed in a merge queue or train."""
    queued = context.need(QueueRun)
    if context.note(QueueRun) == queued:
        return Done()
    jobs = failed_jobs(context, await context.forge.queue_ci(queued.commit))
    if not jobs:
        return Done()
    diagnosis = Diagnosis(context.head, await examine(context, jobs))
    context.keep(queued)
    transient = await all_transient(context, diagnosis.failures)
    status = messages.failed_in_queue(diagnosis.overall.excerpt, transient=transient)
    return Done("done", diagnosis, status, note=f"The merge queue failed: {diagnosis.overall.headline}")

"""Waiting for CI, and rerunning it, without holding a worker."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Refused
from pipeline_worker.model import Branch, Ci, Value
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import code, link
from workers.ci.diagnosis import Diagnosis, Flake, Red, Reran, failed_jobs
from workers.context import Context
from workers.steps.push import Pushed
from workers.values import Status

POLL_SECONDS = 300
"""Webhooks wake a run. Looking after this long, then ever less often, makes up for lost ones."""
FLAKE_SECONDS = 30 * DAY
RERUN_SECONDS = DAY


class Handled(Value):
    """Failures that a run has already taken up, so that their late events start nothing."""

    head: str
    jobs: tuple[str, ...]


async def read_ci(context: Context) -> Ci:
    if context.subject.number is None:
        ci = await context.forge.branch_ci(Branch(context.subject.branch, context.head, protected=True))
    else:
        ci = await context.forge.ci(replace(context.change, head=context.head))
    return replace(ci, failures=tuple(failed_jobs(context, ci)))


def wait_on_ci(context: Context, *outputs: Value, note: str = "Waiting for CI.") -> Wait:
    minutes = context.config.ci.wait_minutes
    deadline = context.run.since + minutes * 60
    if context.now() >= deadline:
        raise NeedsPerson(
            f"I have waited {minutes:g} minutes for CI on {context.head[:7]}, and it has not finished."
        )
    return Wait(
        min(deadline, context.now() + max(POLL_SECONDS, context.now() - context.run.since)),
        *outputs,
        note=note,
    )


@action("wait-for-ci", "failed", "passed", "nothing", "unavailable")
async def wait_for_ci(context: Context, arguments: Arguments) -> Done | Wait:
    ci, pushed = await read_ci(context), context.latest(Pushed)
    reran = next((one for one in context.all(Reran) if one.head == context.head), None)
    stale = {one.job.id for one in reran.diagnosis.fixable} if reran else set()
    if ci.failures and not stale & {job.id for job in ci.failures}:
        return _failed(context, ci, ours=bool(pushed or reran))
    if ci.state == "passed":
        return await _passed(context)
    if not (pushed or reran or context.request):
        return Done(
            "nothing", note="Only jobs that are not mine to fix have failed." * (ci.state == "failed")
        )
    if ci.state == "cancelled":
        text = f"**{link('CI', ci.url)} was cancelled on {context.head[:7]}**, so I have stopped."
        return Done(
            "unavailable",
            Status(f"{text} Run it again, and I will take up any failure."),
            note="CI was cancelled.",
        )
    if ci.state == "failed" and ci.finished and not ci.failures:
        text = f"**{link('CI', ci.url)} is red on {context.head[:7]}, in no job that I could fix.**"
        return Done("unavailable", Status(text), note="Only ignored jobs failed.")
    if ci.state == "none" and not pushed:
        return Done(
            "unavailable", Status(f"**There is no CI on {context.head[:7]}**, so there is nothing to fix.")
        )
    doing = f"**Pushed {pushed.commit[:7]}**, and waiting" if pushed else "**Waiting**"
    status = Status(f"{doing} for CI{', which needs a maintainer to approve it' * (ci.state == 'blocked')}.")
    # A rerun stays quiet unless there is a comment to keep true.
    return wait_on_ci(
        context, *[status] * (bool(pushed or context.request) and context.latest(Status) != status)
    )


def _failed(context: Context, ci: Ci, *, ours: bool) -> Done:
    names, handled = tuple(job.name for job in ci.failures), context.note(Handled)
    earlier = handled.jobs if handled and handled.head == context.head else ()
    if set(names) <= set(earlier) and not ours and context.request is None:
        return Done("nothing", note=f"I have already dealt with this failure on {context.head[:7]}.")
    context.keep(Handled(context.head, tuple({*earlier, *names})))
    context.code.fetch()
    return Done("failed", Red(context.head, ci))


@action("wait-for-rerun", "failed", "passed", "nothing")
async def wait_for_rerun(context: Context, arguments: Arguments) -> Done | Wait:
    """After we have given up. If a person's rerun passes, our comment is out of date and we know a flake."""
    deadline = context.run.since + RERUN_SECONDS
    if context.now() >= deadline:
        return Done("nothing")
    ci, handled = await read_ci(context), context.note(Handled)
    if ci.state == "passed":
        return await _passed(context)
    if handled and any(job.name not in handled.jobs for job in ci.failures):
        return _failed(context, ci, ours=True)
    return Wait(deadline)


async def _passed(context: Context) -> Done:
    context.forget(Handled)
    pushed, records = context.latest(Pushed), context.services.records
    reran = [
        one
        for diagnosis in context.all(Diagnosis)
        if diagnosis.head == context.head
        for one in diagnosis.fixable
    ]
    for fingerprint in {failure.found.fingerprint for failure in reran} - {""}:
        await records.remember(context.subject.repo, fingerprint, Flake(), FLAKE_SECONDS)
    if pushed:
        text = f"**Fixed.** CI passes on {context.head[:7]}{', after a rerun' * bool(reran)}."
    elif reran:
        text = f"**CI passed on a rerun** of {context.head[:7]}: the failure was intermittent."
    elif context.latest(Diagnosis):
        text = f"**CI passes now** on {context.head[:7]}."
    elif context.request:
        text = f"**CI passes on {context.head[:7]}**, so there is nothing to fix."
    else:
        return Done("passed")
    return Done("passed", Status(text), note="CI passes.")


@action("rerun", "started", "refused")
async def rerun(context: Context, arguments: Arguments) -> Done | Wait:
    diagnosis = context.need(Diagnosis)
    jobs, ci = [failure.job for failure in diagnosis.fixable], await read_ci(context)
    if not all(job.rerunnable for job in jobs):
        return Done("refused", note="The failure looks intermittent, but that job cannot be rerun from here.")
    # Jobs that are no longer among the failures have been rerun, by a person or by our own earlier try.
    if waiting := [job for job in jobs if job.id in {failure.id for failure in ci.failures}]:
        if not ci.finished:
            return wait_on_ci(context, note="Waiting for the other jobs before a rerun.")
        try:
            await context.forge.rerun(waiting)
        except Refused as refusal:
            return Done("refused", note=f"The rerun was refused: {refusal}")
    reran = Reran(context.head, diagnosis)
    context.keep(reran)
    names = ", ".join(code(job.name) for job in jobs)
    return Done("started", reran, note=f"The failure looks intermittent, so I reran {names}.")

"""Waiting for CI, and rerunning it, without holding a worker."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Refused
from pipeline_worker.model import Branch, Ci, Value
from pipeline_worker.standing import Status
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import listed
from workers.ci import messages, score
from workers.ci.attempts import tried_patches
from workers.ci.diagnosis import Diagnosis, Flake, Handled, Red, Reran, failed_jobs, is_news
from workers.context import Context
from workers.local.values import is_local
from workers.runs import twins_of
from workers.steps.push import Pushed

POLL_SECONDS = 300
"""Webhooks wake a run. Looking after this long, then ever less often, makes up for lost ones."""
FLAKE_SECONDS = 30 * DAY
LINGER_SECONDS = DAY


class Alarm(Value):
    """A failure's webhook started the run, so `why` should say what came of it."""

    commit: str


async def read_ci(context: Context) -> Ci:
    if context.subject.number is None:
        ci = await context.forge.branch_ci(Branch(context.subject.branch, context.head, protected=True))
    else:
        ci = await context.forge.ci(replace(context.change, head=context.head))
    if ci.state == "passed" and ci.outside_only and any(not red.ci.outside_only for red in context.all(Red)):
        return Ci("none")  # a quick status, such as a licence check, says nothing of the pipeline that failed
    return replace(ci, failures=tuple(failed_jobs(context, ci)))


def wait_saying(context: Context, until: float, status: Status | None, note: str) -> Wait:
    """The same status is recorded once, however often the run wakes."""
    if status is None or status == context.latest(Status):
        return Wait(until, note=note)
    return Wait(until, status, note=note)


def wait_on_ci(context: Context, status: Status | None = None, note: str = "Waiting for CI.") -> Wait:
    minutes, now, since = context.config.ci.wait_minutes, context.now(), context.run.since
    deadline = since + minutes * 60
    if now >= deadline:
        raise NeedsPerson(messages.waited_too_long(context.head, minutes))
    return wait_saying(context, min(deadline, now + max(POLL_SECONDS, now - since)), status, note)


@action("wait-for-ci", "failed", "passed", "nothing", "unavailable")
async def wait_for_ci(context: Context, arguments: Arguments) -> Done | Wait:
    """Waits for the pipeline of the head commit."""
    if context.request:
        # Two runs cannot share the one status comment, nor both have a patch on show in it.
        for twin in twins_of(context.lane, context.root):
            twin.stop("A newer request took over.", context.now())
    ci, pushed = await read_ci(context), context.latest(Pushed)
    reran = next((one for one in context.all(Reran) if one.head == context.head), None)
    if reran and (pending := _pending_rerun(context, ci, reran.diagnosis)):
        return pending
    involved = bool(pushed or context.request or context.latest(Diagnosis))
    if ci.failures and (involved or await is_news(context, ci)):
        return _failed(context, ci)
    if involved:
        return await _passed(context) if ci.state == "passed" else _undecided(context, ci, pushed)
    if ci.failures:
        return Done("nothing", note=f"I have already dealt with this failure on {context.head[:7]}.")
    if ci.state == "passed":
        context.forget(Handled)
    alarm, note = context.latest(Alarm), ""
    if alarm and not _dealt_with(context, alarm):
        note = f"No job that counts has failed on {context.head[:7]}."
    return Done("passed" if ci.state == "passed" else "nothing", note=note)


def _dealt_with(context: Context, alarm: Alarm) -> bool:
    """One failure sends several events, and the later ones may find it patched or rerun."""
    reran = context.note(Reran)
    patched = {one.base for one in tried_patches(context).values()}
    return alarm.commit in patched or (reran is not None and reran.head == context.head)


def _pending_rerun(context: Context, ci: Ci, before: Diagnosis) -> Done | Wait | None:
    """Failures from before a rerun are no verdict on it."""
    failing = {job.id for job in ci.failures}
    if failing & {one.job.id for one in before.fixable}:
        if ci.finished and context.now() - context.run.since >= POLL_SECONDS:
            status = messages.not_rerun("The forge took my request, and started nothing.")
            return Done("unavailable", status, note="The rerun never started.")
        return wait_on_ci(context)
    if failing and failing <= {one.job.id for one in before.failures} and not ci.finished:
        return wait_on_ci(context)
    return None


def _undecided(context: Context, ci: Ci, pushed: Pushed | None) -> Done | Wait:
    if ci.state == "cancelled":
        return Done("unavailable", messages.cancelled(ci, context.head), note="CI was cancelled.")
    if ci.state == "failed" and ci.finished:
        status = messages.only_ignored_jobs(ci, context.head)
        return Done("unavailable", status, note="Only ignored jobs failed.")
    if ci.state == "none" and not pushed:
        return Done("unavailable", messages.no_ci(context.head))
    if pushed or context.request:
        return wait_on_ci(context, messages.waiting(ci, pushed.commit if pushed else ""))
    return wait_on_ci(context)  # a rerun is not worth a comment until it ends


def _failed(context: Context, ci: Ci) -> Done:
    context.code.fetch()
    return Done("failed", Red(context.head, ci))


async def _passed(context: Context) -> Done:
    context.forget(Handled)
    head, records = context.head, context.services.records
    flakes = [one for earlier in context.all(Diagnosis) if earlier.head == head for one in earlier.fixable]
    for fingerprint in {failure.found.fingerprint for failure in flakes} - {""}:
        await records.remember(context.subject.repo, fingerprint, Flake(), FLAKE_SECONDS)
    if context.latest(Pushed):
        status = messages.fixed(head, rerun=bool(flakes))
    elif flakes:
        status = messages.passed_on_rerun(head)
    elif context.latest(Diagnosis):
        status = messages.passes_now(head)
    else:
        status = messages.already_green(head)
    return Done("passed", status, *score.turned_green(context, flakes), note="CI passes.")


async def change_in_ci(context: Context) -> Done | None:
    """For a run that has had its say: `passed`, `failed` in a new way, or None."""
    ci = await read_ci(context)
    if ci.state == "passed":
        return await _passed(context)
    return _failed(context, ci) if await is_news(context, ci) else None


@action("wait-for-rerun", "failed", "passed", "nothing")
async def wait_for_rerun(context: Context, arguments: Arguments) -> Done | Wait:
    """After we have given up. If a person's rerun passes, our comment is out of date and we know a flake."""
    deadline = context.run.since + LINGER_SECONDS
    if context.now() >= deadline or is_local(context):  # there, somebody is waiting for the run to end
        return Done("nothing")
    return await change_in_ci(context) or Wait(deadline)


@action("rerun", "started", "refused", "insisted")
async def rerun(context: Context, arguments: Arguments) -> Done | Wait:
    """Runs the failed jobs again, for a failure that may pass by itself."""
    diagnosis = context.need(Diagnosis)
    jobs, reran = [failure.job for failure in diagnosis.fixable], Reran(context.head, diagnosis)
    if not all(job.rerunnable for job in jobs):
        return _refused(context, reran, "That job is not one that the forge lets me start.")
    if context.repository.shadow:
        return Done("refused", messages.SHADOW_RERUN, note="Would rerun the failed jobs.")
    ci = await read_ci(context)
    # Jobs that are no longer among the failures have been rerun, by a person or by our own earlier try.
    failing = {job.id for job in ci.failures}
    if waiting := [job for job in jobs if job.id in failing]:
        if not ci.finished:
            return wait_on_ci(context, note="Waiting for the other jobs before a rerun.")
        try:
            await context.forge.rerun(waiting)
        except Refused as refusal:
            return _refused(context, reran, str(refusal))
    context.keep(reran)
    names = listed([job.name for job in jobs])
    return Done("started", reran, note=f"The failure looks intermittent, so I reran {names}.")


def _refused(context: Context, reran: Reran, why: str) -> Done:
    context.keep(reran)  # a person's rerun then counts as the one
    note = f"The failure looks intermittent, but I could not rerun it. {why}"
    if context.request:
        return Done("insisted", note=note)
    return Done("refused", messages.not_rerun(why), note=note)

"""From failed jobs to their cause, with no model."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from pipeline_worker.distill import Distilled, clean, distill, merge, same_cause
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Ci, Job, Value
from pipeline_worker.settings.patterns import matches
from pipeline_worker.standing import Status
from pipeline_worker.store.records import DAY
from pipeline_worker.text.secrets import redact
from workers.ci import messages
from workers.context import Context
from workers.steps.push import is_queued

MAX_JOBS = 24
"""A wide matrix mostly repeats itself. Further jobs are named, and read in a later attempt if they last."""
LOGS_AT_ONCE = 6
MAX_ATTACHED_LOGS = 4
EXCERPT_CHARS = 8000
REPORT_CHARS = 3000
TRANSIENT = ("flaky", "infrastructure")


class Red(Value):
    """CI's verdict on a commit, less the jobs that the repository has us ignore."""

    head: str
    ci: Ci


class Failure(Value):
    job: Job
    found: Distilled
    reports: str = ""
    """Its annotations or failed test cases."""

    @property
    def mark(self) -> str:
        """The same when a rerun fails in the same way."""
        return f"{self.job.name}:{self.found.fingerprint}"


class Diagnosis(Value):
    head: str
    failures: tuple[Failure, ...]
    inherited: tuple[str, ...] = ()
    """Causes that the change's target has too, and that are fixed there."""
    borrowed: bool = False
    """The jobs are another commit's: only a check run on the worker showed that `head` fails like them."""

    @property
    def fixable(self) -> list[Failure]:
        return [
            one
            for one in self.failures
            if not one.found.needs_person and not same_cause(one.found.causes, self.inherited)
        ]

    @property
    def overall(self) -> Distilled:
        return merge([(one.job.name, one.found) for one in self.fixable or self.failures], EXCERPT_CHARS)

    @property
    def causes(self) -> tuple[str, ...]:
        found = {cause for one in self.fixable for cause in one.found.causes}
        return tuple(sorted(found - set(self.inherited)))

    def is_all_in(self, causes: Collection[str]) -> bool:
        """Never true while a job's cause is unknown, as that may be anything."""
        return all(same_cause(one.found.causes, causes) for one in self.fixable)


class Flake(Value):
    """A failure with this fingerprint has passed on a rerun."""


class Reran(Value):
    head: str
    diagnosis: Diagnosis


class Handled(Value):
    """Failures that a run has already taken up, so that late events and reruns of them start nothing."""

    head: str
    jobs: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()


def _handled(context: Context) -> Handled:
    handled = context.note(Handled)
    return handled if handled and handled.head == context.head else Handled(context.head)


def take_up(context: Context, jobs: Sequence[Job], failures: Sequence[Failure] = ()) -> None:
    """These very jobs start nothing more, and nor does any that fails like one of `failures`."""
    earlier = _handled(context)
    ids, marks = {*earlier.jobs, *(job.id for job in jobs)}, {*earlier.marks, *(f.mark for f in failures)}
    context.keep(Handled(context.head, tuple(sorted(ids)), tuple(sorted(marks))))


async def is_news(context: Context, ci: Ci) -> bool:
    handled = _handled(context)
    fresh = [job for job in ci.failures if job.id not in handled.jobs]
    if not handled.marks:
        return bool(fresh)
    return any(failure.mark not in handled.marks for failure in await examine(context, fresh))


def failed_jobs(context: Context, ci: Ci) -> list[Job]:
    return [
        job for job in ci.failures if not any(matches(job.name, name) for name in context.config.ci.ignore)
    ]


async def examine(context: Context, jobs: Sequence[Job]) -> tuple[Failure, ...]:
    slots = asyncio.Semaphore(LOGS_AT_ONCE)
    return tuple(await asyncio.gather(*(_examine(context, job, slots) for job in jobs[:MAX_JOBS])))


async def _examine(context: Context, job: Job, slots: asyncio.Semaphore) -> Failure:
    """Remembered, since every change of a broken branch asks about that branch's jobs."""
    records, repo, secrets = context.services.records, context.subject.repo, context.services.secrets()
    if known := await records.recall(repo, job.id, Failure):
        return known
    async with slots:
        log, reports = await asyncio.gather(context.forge.log(job), context.forge.reports(job))
        reported = "\n".join(reports)
        read = partial(distill, reason=job.reason, step=job.step, known=secrets)
        found = await asyncio.to_thread(read, log or reported.encode())
        if reported and not found.causes:  # some runners print only that tests failed
            found = await asyncio.to_thread(read, b"\n".join([reported.encode(), log or b""]))
    if log and len(log) < 2**20:
        context.once(("log", job.id), partial(asyncio.sleep, 0, log))
    failure = Failure(job, found, redact(reported, secrets)[:REPORT_CHARS])
    if log:
        await records.remember(repo, job.id, failure, DAY)
    return failure


async def full_logs(context: Context, diagnosis: Diagnosis) -> dict[str, str]:
    """One cleaned and redacted log for each distinct cause."""
    distinct = {one.found.fingerprint or one.job.name: one.job for one in reversed(diagnosis.fixable)}
    jobs, secrets = list(distinct.values())[-MAX_ATTACHED_LOGS:], context.services.secrets()
    logs = await asyncio.gather(
        *(context.once(("log", job.id), partial(context.forge.log, job)) for job in jobs)
    )

    def prepare() -> dict[str, str]:
        texts = [f"Job: {job.name}\n{clean(log)}" for job, log in zip(jobs, logs, strict=True) if log]
        return {f"ci-{index}.log": redact(text, secrets) for index, text in enumerate(texts, 1)}

    return await asyncio.to_thread(prepare)


async def is_transient(context: Context, failure: Failure) -> bool:
    found = failure.found
    if found.kind in TRANSIENT:
        return True
    return bool(
        found.fingerprint
        and await context.services.records.recall(context.subject.repo, found.fingerprint, Flake)
    )


async def all_transient(context: Context, failures: Sequence[Failure]) -> bool:
    return all([await is_transient(context, failure) for failure in failures])


@action("diagnose", "code", "transient", "unfixable")
async def diagnose(context: Context, arguments: Arguments) -> Done:
    """Reads the failed jobs' logs for their cause, and says what kind of failure it is."""
    jobs = context.need(Red).ci.failures
    failures, queued = await asyncio.gather(examine(context, jobs), is_queued(context))
    diagnosis = Diagnosis(context.head, failures)
    note = f"CI failed in {', '.join(one.job.name for one in failures)}: {diagnosis.overall.headline}"
    take_up(context, jobs)
    if queued:
        return Done("unfixable", diagnosis, messages.QUEUED, note=note)
    transient = bool(diagnosis.fixable) and await all_transient(context, diagnosis.fixable)
    if transient and context.config.ci.rerun and not _before_rerun(context):
        return Done("transient", diagnosis, note=note)
    take_up(context, jobs, failures)
    if explanation := _why_no_patch(context, diagnosis, transient=transient):
        return Done("unfixable", diagnosis, explanation, note=note)
    return Done("code", diagnosis, note=note)


def _before_rerun(context: Context) -> Diagnosis | None:
    reran = context.note(Reran)
    return reran.diagnosis if reran and reran.head == context.head else None


def _why_no_patch(context: Context, diagnosis: Diagnosis, *, transient: bool) -> Status | None:
    if not diagnosis.fixable:
        return messages.needs_person(diagnosis.overall.needs_person)
    if context.request:
        return None
    before, marks = _before_rerun(context), {one.mark for one in diagnosis.fixable}
    if transient and before and marks.isdisjoint(one.mark for one in before.fixable):
        return messages.ANOTHER_FLAKE
    return None if any(one.found.excerpt or one.reports for one in diagnosis.fixable) else messages.NO_LOG

"""From failed jobs to their cause, with no model."""

import asyncio
from collections.abc import Sequence
from functools import partial

from pipeline_worker.distill import Distilled, clean, distill, merge
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Ci, Job, Value
from pipeline_worker.settings.patterns import matches
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.secrets import redact
from workers.context import Context
from workers.values import Status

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


class Diagnosis(Value):
    head: str
    failures: tuple[Failure, ...]

    @property
    def fixable(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.found.needs_person]

    @property
    def overall(self) -> Distilled:
        return merge([(one.job.name, one.found) for one in self.fixable or self.failures], EXCERPT_CHARS)

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(sorted({cause for one in self.fixable for cause in one.found.causes}))


class Flake(Value):
    """A failure with this fingerprint has passed on a rerun."""


class Reran(Value):
    head: str
    diagnosis: Diagnosis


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


@action("diagnose", "code", "transient", "unfixable")
async def diagnose(context: Context, arguments: Arguments) -> Done:
    diagnosis = Diagnosis(context.head, await examine(context, context.need(Red).ci.failures))
    note = (
        f"CI failed in {', '.join(one.job.name for one in diagnosis.failures)}: {diagnosis.overall.headline}"
    )
    if not diagnosis.fixable:
        status = Status(
            f"**CI failed for a reason that no patch can mend.** {prose(diagnosis.overall.needs_person)}"
        )
        return Done("unfixable", diagnosis, status, note=note)
    transient = all([await is_transient(context, failure) for failure in diagnosis.fixable])
    reran = context.note(Reran)
    already = reran is not None and reran.head == context.head
    if transient and context.config.ci.rerun and not already:
        return Done("transient", diagnosis, note=note)
    if (
        transient
        and reran
        and already
        and reran.diagnosis.overall.fingerprint != diagnosis.overall.fingerprint
    ):
        status = Status(
            "**CI failed again after a rerun, in another way that does not point at the code.** "
            "Rerun it when the runners are well, or comment `@pipeline-worker fix ci` to have me look."
        )
        if context.request is None:
            return Done("unfixable", diagnosis, status, note=note)
    if not any(one.found.excerpt or one.reports for one in diagnosis.fixable) and context.request is None:
        status = Status(
            "**CI failed, but offers no log that I can read.** Comment `@pipeline-worker fix ci` "
            "with the error, and I will work from that."
        )
        return Done("unfixable", diagnosis, status, note=note)
    return Done("code", diagnosis, note=note)

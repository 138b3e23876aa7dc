"""CI on GitHub: Actions runs, other apps' checks and commit statuses.

A job's id is `job:RUN:JOB:CHECK`, `run:RUN:ATTEMPT`, `check:CHECK` or `status:SHA:STATUS`.
"""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pipeline_worker.errors import NotFound, RetryLater
from pipeline_worker.forge.api import Payload, Request, segment, settle
from pipeline_worker.forge.github.allowances import Allowances, may_fail, read_allowances
from pipeline_worker.forge.github.repository import GitHubRepository
from pipeline_worker.forge.verdicts import NONE, RUNNING, combined, failed
from pipeline_worker.model import Branch, Change, Ci, Job

FAILURES = ("failure", "timed_out", "startup_failure", "error")
OTHER_ENDINGS = {
    "success": Ci("passed"),
    "neutral": Ci("passed"),
    "skipped": NONE,
    "cancelled": Ci("cancelled"),
    "stale": Ci("cancelled"),
    "action_required": Ci("blocked", finished=False),
    "waiting": Ci("blocked", finished=False),
}
# Other events, such as a new issue, also run on the branch's head, but say nothing about its code.
BRANCH_EVENTS = ("push", "schedule")
LATE_LOG_WAITS = (0.3, 1.0)


class Progress(Payload):
    status: str | None = None
    conclusion: str | None = None

    @property
    def outcome(self) -> str:
        return (self.conclusion if self.status == "completed" else self.status) or ""


class Run(Progress, kw_only=True):
    id: int
    workflow_id: int
    event: str
    path: str
    head_sha: str
    html_url: str
    head_branch: str | None = None
    name: str | None = None
    run_attempt: int = 1


class Step(Progress, kw_only=True):
    name: str


class RunJob(Progress, kw_only=True):
    id: int
    name: str
    check_run_url: str
    html_url: str | None = None
    steps: tuple[Step, ...] = ()


class Output(Payload):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckApp(Payload):
    id: int = 0
    slug: str = ""


class Check(Progress, kw_only=True):
    id: int
    name: str
    output: Output
    html_url: str | None = None
    app: CheckApp | None = None


class Status(Payload):
    id: int
    state: str
    context: str
    description: str | None = None
    target_url: str | None = None


class Annotation(Payload):
    path: str
    start_line: int
    annotation_level: str | None = None
    title: str | None = None
    message: str | None = None
    raw_details: str | None = None

    def __str__(self) -> str:
        text = "\n".join(filter(None, (self.title, self.message, self.raw_details)))
        # Actions files what has no place in the code under this folder.
        return text if self.path == ".github" else f"{self.path}:{self.start_line}: {text}"


def _result(outcome: str, job_id: str, name: str, url: str | None) -> Ci:
    """The result of something that we cannot run again."""
    if outcome in FAILURES:
        result = failed(Job(job_id, name, url or "", reason=outcome, rerunnable=False))
    else:
        result = OTHER_ENDINGS.get(outcome, RUNNING)
    return replace(result, url=url or "")


def _failure(run: Run, job: RunJob) -> Job:
    step = next((step.name for step in job.steps if step.conclusion in FAILURES), "")
    job_id = f"job:{run.id}:{job.id}:{job.check_run_url.rpartition('/')[2]}"
    return Job(job_id, job.name, job.html_url or run.html_url, step, job.outcome)


class GitHubCi(GitHubRepository):
    async def ci(self, change: Change) -> Ci:
        # The same commit may have runs on another branch too.
        branches = (change.branch, None, f"refs/pull/{change.number}/head")
        return await self._ci(
            change.head, lambda run: run.head_branch in branches and run.event != "merge_group"
        )

    async def branch_ci(self, branch: Branch) -> Ci:
        return await self._ci(
            branch.head, lambda run: run.head_branch == branch.name and run.event in BRANCH_EVENTS
        )

    async def queue_ci(self, commit: str) -> Ci:
        return await self._ci(commit, lambda _: True)

    async def _ci(self, sha: str, counts: Callable[[Run], bool]) -> Ci:
        runs, checks, statuses = await asyncio.gather(
            self._runs(sha, counts), self._checks(sha), self._statuses(sha)
        )
        others = [_result(s.state, f"status:{sha}:{s.id}", s.context, s.target_url) for s in statuses]
        return replace(combined([*runs, *checks, *others]), outside_only=bool(checks or others) and not runs)

    async def _runs(self, sha: str, counts: Callable[[Run], bool]) -> list[Ci]:
        runs = await self._api.pages(Run, "actions/runs", {"head_sha": sha}, key="workflow_runs")
        # Reopening or labelling starts a workflow again. A run that skipped everything replaces no other.
        runs.sort(key=lambda run: (run.outcome != "skipped", run.id))
        latest = {(run.workflow_id, run.event): run for run in runs if counts(run)}
        return await asyncio.gather(*map(self._run, latest.values()))

    async def _run(self, run: Run) -> Ci:
        whole = _result(run.outcome, f"run:{run.id}:{run.run_attempt}", run.name or run.path, run.html_url)
        # A failed job in a run that passed was allowed to fail.
        if whole.state in ("passed", "none") or run.outcome == "action_required":
            return whole
        jobs = await self._api.pages(RunJob, f"actions/runs/{run.id}/jobs", {"filter": "latest"}, key="jobs")
        failures = [_failure(run, job) for job in jobs if job.outcome in FAILURES]
        if whole.finished and any(job.status != "completed" for job in jobs):
            whole = replace(RUNNING, url=run.html_url)  # A rerun began between the two reads.
        failures = await self._real(run, failures, proven=whole.state == "failed")
        return Ci("failed", tuple(failures), whole.finished, run.html_url) if failures else whole

    async def _real(self, run: Run, failures: list[Job], proven: bool) -> list[Job]:
        """Without those that were allowed to fail. `proven`: the run failed, so one at least is real."""
        if len(failures) <= int(proven):
            return failures
        path = run.path.partition("@")[0]

        async def read() -> Allowances:
            return await asyncio.to_thread(read_allowances, await self._file(path, {"ref": run.head_sha}))

        allowances = await self._shared.allowances.get((self.repo.id, run.head_sha, path), read)
        # A job in doubt waits for the run's end, and counts if the run fails.
        counted = ("no", "unknown") if proven else ("no",)
        return [job for job in failures if may_fail(allowances, job.name) in counted]

    async def _checks(self, sha: str) -> list[Ci]:
        checks = await self._api.pages(Check, f"commits/{segment(sha)}/check-runs", key="check_runs")
        latest = {
            (check.app and check.app.id, check.name): check
            for check in sorted(checks, key=lambda check: check.id)
            if not check.app or check.app.slug != "github-actions"
        }
        return [_result(c.outcome, f"check:{c.id}", c.name, c.html_url) for c in latest.values()]

    async def _statuses(self, sha: str) -> list[Status]:
        return await self._api.pages(Status, f"commits/{segment(sha)}/status", key="statuses")

    async def log(self, job: Job) -> bytes | None:
        texts: list[str | None] = []
        match job.id.split(":"):
            case ["job", _, job_id, _]:
                return await self._job_log(job_id)
            case ["check", check_id]:
                if check := await self._api.find(Check, f"check-runs/{check_id}"):
                    texts = [check.output.title, check.output.summary, check.output.text]
            case ["status", sha, status_id]:
                texts = [
                    status.description for status in await self._statuses(sha) if str(status.id) == status_id
                ]
        return "\n\n".join(filter(None, texts)).encode() or None

    async def _job_log(self, job_id: str) -> bytes | None:
        request = Request("GET", f"actions/jobs/{job_id}/logs", form="log")
        answer = await self._api.call(request, tolerate=(404, 410))
        # A log can turn up a moment after its job ends.
        for wait in LATE_LOG_WAITS:
            if answer.status == 404:
                await asyncio.sleep(wait)
                answer = await self._api.call(request, tolerate=(404, 410))
        return answer.data or None

    async def reports(self, job: Job) -> list[str]:
        if not job.id.startswith(("job:", "check:")):
            return []
        try:
            notes = await self._api.pages(Annotation, f"check-runs/{job.id.rpartition(':')[2]}/annotations")
        except NotFound:
            await self._api.facts(max_age=0)  # Raises unless it is only the check that has expired.
            return []
        return [str(note) for note in notes if note.annotation_level == "failure"]

    async def rerun(self, jobs: Sequence[Job]) -> None:
        """Once a run: GitHub refuses a second job's rerun while the first is under way."""
        await settle(map(self._rerun, {job.id.split(":")[1] for job in jobs if job.rerunnable}))

    async def _rerun(self, run_id: str) -> None:
        request = Request("POST", f"actions/runs/{run_id}/rerun-failed-jobs")
        answer = await self._api.call(request, tolerate=(403,))
        if "running" in answer.message.lower():
            raise RetryLater("GitHub reruns a job only once the rest of its workflow has ended.", after=30)
        if not answer.ok:
            raise self._api.error(request, answer)

"""Pipelines (GitHub's workflow runs) and their jobs."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.happenings import JobChanged, PipelineChanged
from pipeline_worker.simulator.runner import Script, run_script

if TYPE_CHECKING:
    from pipeline_worker.simulator.changes import Change
    from pipeline_worker.simulator.repository import Repository

CiState = Literal["none", "running", "blocked", "passed", "failed", "cancelled"]
JobState = Literal["queued", "running", "passed", "failed", "cancelled"]
Kind = Literal["branch", "change", "merged_result", "queue", "outside"]
Via = Literal["ci", "check", "status"]


@dataclass(frozen=True)
class Annotation:
    """A check annotation on GitHub, a failed test case on GitLab."""

    path: str
    line: int
    message: str
    title: str = ""


@dataclass(frozen=True)
class JobSpec:
    script: Script | None = None
    """None keeps the job running, without making the forge busy, until its `finish` is called."""
    optional: bool = False
    """`continue-on-error` or `allow_failure`."""
    reason: str = "script_failure"
    """GitLab's `failure_reason` if it fails. On GitHub `job_execution_timeout` reads `timed_out`."""
    annotations: Sequence[Annotation] = ()
    workflow: str = "CI"
    """On GitHub each workflow is a run of its own."""
    child: bool = False
    """On GitLab it runs in a child pipeline."""
    timeout: float = 120


@dataclass(eq=False)
class JobRun:
    pipeline: Pipeline = field(repr=False)
    id: int
    name: str
    spec: JobSpec = field(repr=False)
    attempt: int
    started_at: datetime = field(repr=False)
    via: Via = "ci"
    state: JobState = "queued"
    exit_code: int = 0
    output: bytes = field(default=b"", repr=False)
    reason: str = ""
    finished_at: datetime | None = field(default=None, repr=False)
    log_expired: bool = False
    downstream: Pipeline | None = field(default=None, repr=False)
    """Set on a GitLab trigger job."""
    task: asyncio.Task[None] | None = field(default=None, repr=False)

    @property
    def done(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def annotations(self) -> Sequence[Annotation]:
        return self.spec.annotations if self.state == "failed" else ()

    async def finish(self, exit_code: int, log: str | bytes = "", reason: str = "") -> None:
        if not self.done:
            self.exit_code, self.output = exit_code, log.encode() if isinstance(log, str) else log
            self.reason = (reason or self.spec.reason) if exit_code else ""
            self.end("failed" if exit_code else "passed")
            self.pipeline.after_job(self)

    def end(self, state: JobState) -> None:
        forge = self.pipeline.repo.forge
        self.state, self.finished_at = state, forge.now()
        if self.task and self.task is not asyncio.current_task():
            self.task.cancel()
        forge.announce(JobChanged(self))

    async def run(self) -> None:
        assert self.spec.script is not None
        repo = self.pipeline.repo
        scratch = repo.forge.folder / "jobs" / str(self.id)
        store = self.pipeline.change.repo.git if self.pipeline.change else repo.git
        try:
            async with repo.forge.runners, asyncio.timeout(self.spec.timeout):
                result = await run_script(self.spec.script, store, self.pipeline.tested, scratch)
        except TimeoutError:
            await self.finish(1, reason="job_execution_timeout")
        else:
            await self.finish(*result)


@dataclass(eq=False)
class Pipeline:
    repo: Repository = field(repr=False)
    id: int
    name: str
    user: Account
    kind: Kind
    ref: str
    head: str
    """The commit that it is about."""
    tested: str
    """The commit that its jobs check out, which may be a merge with the target."""
    change: Change | None = field(repr=False)
    created_at: datetime = field(repr=False)
    parent: Pipeline | None = field(default=None, repr=False)
    blocked: bool = False
    attempt: int = 1
    finished_at: datetime | None = field(default=None, repr=False)
    history: list[JobRun] = field(default_factory=list, repr=False)
    """Every attempt of every job."""

    @property
    def sha(self) -> str:
        """The commit that the forge reports."""
        return self.tested if self.kind == "merged_result" else self.head

    @property
    def branch(self) -> str:
        if self.change and not self.ref.startswith("refs/heads/"):
            return self.change.branch
        return self.ref.removeprefix("refs/heads/")

    @property
    def jobs(self) -> list[JobRun]:
        """The newest attempt of each."""
        return list({job.name: job for job in self.history}.values())

    @property
    def has_failure(self) -> bool:
        return any(job.state == "failed" and not job.spec.optional for job in self.jobs)

    @property
    def state(self) -> CiState:
        if self.blocked:
            return "blocked"
        if not all(job.done for job in self.jobs):
            return "running"
        if self.has_failure:
            return "failed"
        return "cancelled" if any(job.state == "cancelled" for job in self.jobs) else "passed"

    def job(self, name: str) -> JobRun:
        return {job.name: job for job in self.history}[name]

    def add(self, name: str, spec: JobSpec, via: Via = "ci") -> JobRun:
        forge = self.repo.forge
        self.history.append(JobRun(self, forge.next_id(), name, spec, self.attempt, forge.now(), via))
        self.finished_at = None
        return self.history[-1]

    def launch(self) -> None:
        """Start whatever is queued."""
        forge = self.repo.forge
        forge.announce(PipelineChanged(self))
        if self.blocked or self.repo.ci.paused:
            return
        for job in [job for job in self.jobs if job.state == "queued" and job.via == "ci"]:
            job.state, job.started_at = "running", forge.now()
            if job.spec.script is not None:
                job.task = forge.spawn(job.run())
            elif job.downstream:
                job.downstream.launch()
                if not self.repo.ci.children_count:
                    job.end("passed")
                    self.after_job(job)

    def after_job(self, job: JobRun) -> None:
        if self.repo.ci.fail_fast and job.state == "failed" and not job.spec.optional:
            self._cancel_jobs()
        self._conclude()

    def _cancel_jobs(self) -> None:
        for job in [job for job in self.jobs if not job.done]:
            job.end("cancelled")
            if job.downstream:
                job.downstream._cancel_jobs()
                job.downstream._conclude()

    def _conclude(self) -> None:
        state, forge = self.state, self.repo.forge
        if self.finished_at or state not in ("passed", "failed", "cancelled"):
            return
        self.finished_at = forge.now()
        forge.announce(PipelineChanged(self))
        if (trigger := self.trigger) and not trigger.done:
            trigger.reason = "unknown_failure" if state == "failed" else ""
            trigger.end("passed" if state == "passed" else "failed" if state == "failed" else "cancelled")
            trigger.pipeline.after_job(trigger)
        if not self.parent:
            forge.spawn(merging.after_pipeline(self))

    @property
    def trigger(self) -> JobRun | None:
        return (
            next((job for job in self.parent.jobs if job.downstream is self), None) if self.parent else None
        )

    async def approve(self, user: Account) -> None:
        """Let a run that awaits a person start."""
        self.blocked = False
        self.launch()

    async def cancel(self, user: Account) -> None:
        self.blocked = False
        self._cancel_jobs()
        self._conclude()

    async def rerun(self, user: Account, jobs: Iterable[JobRun] | None = None) -> list[JobRun]:
        """Run some jobs again; by default those that failed or were cancelled."""
        chosen = [j for j in self.jobs if j.state in ("failed", "cancelled")] if jobs is None else jobs
        self.attempt += 1
        again = []
        for job in chosen:
            if job.downstream:
                again += await job.downstream.rerun(user)
            elif job.via == "ci":
                again.append(self.add(job.name, self.repo.ci.specs.get(job.name, job.spec)))
        if again and (trigger := self.trigger) and self.repo.ci.children_count:
            trigger.state, trigger.finished_at, trigger.pipeline.finished_at = "running", None, None
        self.launch()
        return again


def overall_state(pipelines: Sequence[Pipeline]) -> CiState:
    """Failed from the first real failure, even while other jobs run."""
    states = {"failed" if pipeline.has_failure else pipeline.state for pipeline in pipelines}
    order: tuple[CiState, ...] = ("failed", "running", "blocked", "cancelled", "passed")
    return next((state for state in order if state in states), "none")


@dataclass
class Ci:
    """One repository's CI. A story may change any of these settings as it goes."""

    repo: Repository
    jobs: dict[str, Script | JobSpec]
    pipelines: Literal["change", "branch", "merged_result"] = "change"
    """What tests a change. With `branch`, every push to any branch starts a pipeline that names no change."""
    fail_fast: bool = False
    needs_approval: bool = False
    children_count: bool = True
    """GitLab's `trigger:strategy`: whether a parent waits for its child pipeline and fails with it."""
    paused: bool = False
    """Jobs stay queued until `resume`."""

    @property
    def specs(self) -> dict[str, JobSpec]:
        return {name: job if isinstance(job, JobSpec) else JobSpec(job) for name, job in self.jobs.items()}

    def resume(self) -> None:
        self.paused = False
        for pipeline in self.repo.pipelines:
            if not pipeline.parent and any(job.state == "queued" for job in pipeline.jobs):
                pipeline.launch()

    def _create(
        self, name: str, user: Account, kind: Kind, ref: str, head: str, tested: str, change: Change | None
    ) -> Pipeline:
        forge = self.repo.forge
        pipeline = Pipeline(
            self.repo, forge.next_id(), name, user, kind, ref, head, tested, change, forge.now()
        )
        forge.pipelines.append(pipeline)
        return pipeline

    def start(
        self, user: Account, kind: Kind, ref: str, head: str, tested: str, change: Change | None = None
    ) -> list[Pipeline]:
        on_github = self.repo.forge.name == "github"
        workflows: dict[str, dict[str, JobSpec]] = {}
        for name, spec in self.specs.items():
            workflows.setdefault(spec.workflow if on_github else "CI", {})[name] = spec
        started = []
        for workflow, specs in workflows.items():
            pipeline = self._create(workflow, user, kind, ref, head, tested, change)
            pipeline.blocked = self.needs_approval
            children = {name: spec for name, spec in specs.items() if spec.child and not on_github}
            for name in [name for name in specs if name not in children]:
                pipeline.add(name, specs[name])
            if children:
                self._add_child(pipeline, children)
            pipeline.launch()
            started.append(pipeline)
        return started

    def _add_child(self, parent: Pipeline, specs: Mapping[str, JobSpec]) -> None:
        child = self._create(
            "child", parent.user, parent.kind, parent.ref, parent.head, parent.tested, parent.change
        )
        child.parent = parent
        for name, spec in specs.items():
            child.add(name, spec)
        parent.add("trigger-child", JobSpec()).downstream = child

    async def start_for_change(self, change: Change, user: Account) -> None:
        at = change.revision
        if self.pipelines == "branch" or not self.jobs:
            return
        if self.repo.forge.name == "github":
            # Actions tests the merge with the target, and so cannot start on a conflict.
            if not change.conflicts:
                tested = at.head if at.base == at.start else await merging.merged_commit(change, user)
                self.start(user, "change", change.ref("merge"), at.head, tested, change)
        elif change.fork and not at_least(self.repo.role(user), "write"):
            change.source.ci.start(user, "change", change.ref("head"), at.head, at.head, change)
        elif self.pipelines == "merged_result" and not change.conflicts:
            tested = await merging.merged_commit(change, user)
            self.repo.git.set_ref(change.ref("merge"), tested)
            self.start(user, "merged_result", change.ref("merge"), at.head, tested, change)
        else:
            self.start(user, "change", change.ref("head"), at.head, at.head, change)

    async def report(
        self,
        sha: str,
        name: str,
        state: JobState,
        text: str = "",
        *,
        via: Literal["check", "status"] = "check",
        annotations: Sequence[Annotation] = (),
        user: Account | None = None,
    ) -> JobRun:
        """A result from a service outside the forge. GitLab knows only statuses."""
        forge = self.repo.forge
        on_github = forge.name == "github"
        user = user or forge.add_user("outside-ci", bot=True)
        own = [p for p in self.repo.pipelines if p.sha == sha and not p.parent]
        # On GitLab a status joins the commit's newest pipeline.
        if hosts := [p for p in own if p.name == f"{via}:{name}"] if on_github else own:
            pipeline = hosts[-1]
        else:
            branch = next((branch for branch, head in self.repo.branches.items() if head == sha), "")
            title = f"{via}:{name}" if on_github else "CI"
            pipeline = self._create(title, user, "outside", f"refs/heads/{branch}", sha, sha, None)
        job = pipeline.add(name, JobSpec(annotations=annotations), via if on_github else "status")
        job.output = text.encode()
        if state in ("queued", "running"):
            job.state = state
            forge.announce(JobChanged(job))
        else:
            job.end(state)
            pipeline.after_job(job)
        return job

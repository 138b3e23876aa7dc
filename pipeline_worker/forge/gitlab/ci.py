"""CI on GitLab: pipelines with their jobs, child pipelines and outside statuses.

A job's id is `KIND:PROJECT:PIPELINE:ID`, where the kind is `job`, `bridge`, `status` or `pipeline`.
A fork's pipeline belongs to the fork, which is why the project is in it.
"""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from pipeline_worker.forge.api import Payload, Request, segment, settle
from pipeline_worker.forge.gitlab.changes import GitLabChanges
from pipeline_worker.forge.gitlab.payloads import Commit, Pipeline
from pipeline_worker.forge.verdicts import NONE, RUNNING, combined, failed
from pipeline_worker.model import Branch, Change, Ci, Job

STATES = {
    "success": Ci("passed"),
    "skipped": NONE,
    "canceled": Ci("cancelled"),
    "manual": Ci("blocked", finished=False),
}
# These run on a branch's commit without being its CI.
SIDE_SOURCES = (
    "parent_pipeline",
    "webide",
    "ondemand_dast_scan",
    "security_orchestration_policy",
    "duo_workflow",
)
MERGE_REQUEST_REF = re.compile(r"refs/merge-requests/\d+/(merge|train)")
# `test 1/3` and `test: [3.12]` report under `test`.
PARALLEL_SUFFIX = re.compile(r"(\s+\d+[/ ]\d+|:\s+\[.*\])+$")


class PipelineJob(Payload):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    web_url: str | None = None
    target_url: str | None = None
    description: str | None = None
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None

    @property
    def blamed(self) -> bool:
        return self.status == "failed" and not self.allow_failure

    def failure(self, kind: str, pipeline: Pipeline) -> Ci:
        job_id = f"{kind}:{pipeline.project_id}:{pipeline.id}:{self.id}"
        url = self.web_url or self.target_url or pipeline.web_url
        return failed(Job(job_id, self.name, url, reason=self.failure_reason or "", rerunnable=kind == "job"))


class Case(Payload):
    status: str
    name: str | None = None
    classname: str | None = None
    file: str | None = None
    system_output: Any = None
    """Whatever GitLab made of the project's XML: a test with several failures has a list."""
    stack_trace: Any = None

    def __str__(self) -> str:
        title = " ".join(filter(None, (self.file, self.classname, self.name)))
        return "\n".join(str(part) for part in (title, self.system_output, self.stack_trace) if part)


class Suite(Payload):
    name: str
    test_cases: tuple[Case, ...] = ()


class Report(Payload):
    test_suites: tuple[Suite, ...] = ()


def _kind(pipeline: Pipeline) -> str:
    """`merge` for merged results, `train` for a merge train, else empty."""
    found = MERGE_REQUEST_REF.fullmatch(pipeline.ref)
    return found[1] if found else ""


def _path(project: int | str, pipeline: int | str) -> str:
    return f"/projects/{project}/pipelines/{pipeline}"


class GitLabCi(GitLabChanges):
    async def ci(self, change: Change) -> Ci:
        head = (await self._merge_request(change.number)).head_pipeline
        if head and (result := await self._if_for(change, head)):
            return result
        # The head pipeline lags behind a push, and a train's pipeline takes its place.
        listed = await self._api.pages(Pipeline, f"merge_requests/{change.number}/pipelines", newest=1)
        others = [p for p in listed if p.source not in SIDE_SOURCES and not (head and p.id == head.id)]
        others.sort(key=lambda pipeline: -pipeline.id)
        merged_results = [pipeline for pipeline in others if _kind(pipeline) == "merge"][:1]
        for pipeline in merged_results + [pipeline for pipeline in others if pipeline.sha == change.head]:
            if result := await self._if_for(change, pipeline):
                return result
        return NONE

    async def _if_for(self, change: Change, pipeline: Pipeline) -> Ci | None:
        if pipeline.sha == change.head:
            return await self._pipeline(pipeline)
        if _kind(pipeline) != "merge":
            return None
        # Merged results run on a commit of GitLab's own, whose parent is the head that it tests.
        path = f"/projects/{pipeline.project_id}/repository/commits/{segment(pipeline.sha)}"
        commit, result = await asyncio.gather(self._api.find(Commit, path), self._pipeline(pipeline))
        return result if commit and change.head in commit.parent_ids else None

    async def branch_ci(self, branch: Branch) -> Ci:
        listed = await self._api.pages(
            Pipeline, "pipelines", {"ref": branch.name, "sha": branch.head}, newest=1
        )
        return await self._newest(listed)

    async def queue_ci(self, commit: str) -> Ci:
        listed = await self._api.pages(Pipeline, "pipelines", {"sha": commit}, newest=1)
        return await self._newest([pipeline for pipeline in listed if _kind(pipeline) == "train"])

    async def _newest(self, listed: list[Pipeline]) -> Ci:
        own = [pipeline for pipeline in listed if pipeline.source not in SIDE_SOURCES]
        return await self._pipeline(max(own, key=lambda pipeline: pipeline.id)) if own else NONE

    async def _pipeline(self, pipeline: Pipeline) -> Ci:
        return replace(await self._result(pipeline), outside_only=pipeline.source == "external")

    async def _result(self, pipeline: Pipeline) -> Ci:
        state = STATES.get(pipeline.status, RUNNING)
        if state.state in ("passed", "none"):
            return replace(state, url=pipeline.web_url)
        path = _path(pipeline.project_id, pipeline.id)
        jobs, children = await asyncio.gather(
            self._api.pages(PipelineJob, f"{path}/jobs", {"scope[]": ["failed", "pending", "running"]}),
            self._children(pipeline),
        )
        results = children + [job.failure("job", pipeline) for job in jobs if job.blamed]
        # After a retry, the pipeline's own status lags behind its jobs'.
        results += [RUNNING for job in jobs if job.status in ("pending", "running")]
        if pipeline.status != "failed":
            results.append(state)
        elif combined(results).state not in ("failed", "running"):
            results += await self._failures_without_jobs(pipeline)
        return combined(results, pipeline.web_url)

    async def _children(self, pipeline: Pipeline) -> list[Ci]:
        bridges = await self._api.pages(PipelineJob, f"{_path(pipeline.project_id, pipeline.id)}/bridges")
        # A trigger job that has passed did not wait for its child, whose result then decides nothing.
        waiting = [bridge for bridge in bridges if bridge.status != "success" and not bridge.allow_failure]
        return await asyncio.gather(*(self._child(pipeline, bridge) for bridge in waiting))

    async def _child(self, pipeline: Pipeline, bridge: PipelineJob) -> Ci:
        child = bridge.downstream_pipeline
        # Another project's logs are not for this one's readers, even if our account can see them.
        if child and child.project_id == pipeline.project_id:
            return await self._pipeline(child)
        return bridge.failure("bridge", pipeline) if bridge.blamed else NONE

    async def _failures_without_jobs(self, pipeline: Pipeline) -> list[Ci]:
        """An outside status failed, or the pipeline's definition is invalid."""
        outside = [
            status.failure("status", pipeline) for status in await self._statuses(pipeline) if status.blamed
        ]
        job_id = f"pipeline:{pipeline.project_id}:{pipeline.id}:0"
        return outside or [
            failed(Job(job_id, "pipeline", pipeline.web_url, reason="config_error", rerunnable=False))
        ]

    async def _statuses(self, pipeline: Pipeline) -> list[PipelineJob]:
        path = f"/projects/{pipeline.project_id}/repository/commits/{segment(pipeline.sha)}/statuses"
        return await self._api.pages(PipelineJob, path, {"pipeline_id": pipeline.id})

    async def log(self, job: Job) -> bytes | None:
        kind, project, pipeline_id, job_id = job.id.split(":")
        if kind == "job":
            answer = await self._api.look(
                Request("GET", f"/projects/{project}/jobs/{job_id}/trace", form="log")
            )
            return (answer.data or None) if answer else None
        pipeline = None if kind == "bridge" else await self._api.find(Pipeline, _path(project, pipeline_id))
        if pipeline is None:
            return None
        if kind == "pipeline":
            return (pipeline.yaml_errors or "").encode() or None
        texts = [
            status.description or "" for status in await self._statuses(pipeline) if str(status.id) == job_id
        ]
        return "".join(texts).encode() or None

    async def reports(self, job: Job) -> list[str]:
        kind, project, pipeline_id, _ = job.id.split(":")
        if kind != "job":
            return []
        path = f"{_path(project, pipeline_id)}/test_report"
        # One report covers the whole pipeline, so jobs that ask together share it.
        report: Report | None = await self._shared.test_reports.get(
            path, lambda: self._api.find(Report, path), 0
        )
        names = (job.name, PARALLEL_SUFFIX.sub("", job.name))
        suites = [suite for suite in report.test_suites if suite.name in names] if report else []
        return [
            str(case) for suite in suites for case in suite.test_cases if case.status in ("failed", "error")
        ]

    async def rerun(self, jobs: Sequence[Job]) -> None:
        parts = [job.id.split(":") for job in jobs if job.rerunnable]
        await settle(
            self._api.send("POST", f"/projects/{project}/jobs/{job}/retry") for _, project, _, job in parts
        )

"""Routes about pipelines, jobs and commit statuses."""

from pipeline_worker.simulator.ci import Annotation, JobRun, JobState, Pipeline
from pipeline_worker.simulator.gitlab import shapes
from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall, flag, matching, required
from pipeline_worker.simulator.gitlab.projects import find_commit
from pipeline_worker.simulator.gitlab.trace import trace
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(PROJECT)
STATES: dict[str, JobState] = {
    "pending": "queued",
    "running": "running",
    "success": "passed",
    "failed": "failed",
    "canceled": "cancelled",
}


def _pipeline(call: GitLabCall) -> Pipeline:
    return only((run for run in call.repo.pipelines if run.id == call.number("id")), "404 Not found")


def _job(call: GitLabCall) -> JobRun:
    jobs = (
        job for run in call.repo.pipelines for job in run.history if job.via == "ci" and not job.downstream
    )
    return only((job for job in jobs if job.id == call.number("id")), "404 Not found")


@routes.on("GET /pipelines", action="ci")
async def list_pipelines(call: GitLabCall) -> list[Json]:
    children = call.query.get("source") == "parent_pipeline"
    found = [run for run in call.repo.pipelines if bool(run.parent) == children]
    if call.query.get("order_by") == "updated_at":
        found.sort(key=lambda run: run.finished_at or run.created_at)
    shaped = [
        shapes.short_pipeline(run) for run in (found if call.query.get("sort") == "asc" else found[::-1])
    ]
    return list(call.page(matching(call, shaped, "ref", "sha", "status", "source")))


@routes.on("GET /pipelines/{#id}", action="ci")
async def get_pipeline(call: GitLabCall) -> Json:
    return shapes.pipeline(_pipeline(call))


@routes.on("GET /pipelines/{#id}/(?P<kind>jobs|bridges)", action="ci")
async def list_jobs(call: GitLabCall) -> list[Json]:
    run, bridges = _pipeline(call), call.path["kind"] == "bridges"
    scopes = [value for name, value in call.request.query if name in ("scope", "scope[]")]
    found = [
        job
        for job in reversed(run.history if flag(call, "include_retried") else run.jobs)
        if job.via == "ci" and bool(job.downstream) == bridges
        if not scopes or shapes.job_status(job) in scopes
    ]
    return [shapes.job(job) for job in call.page(found)]


def _case(note: Annotation) -> Json:
    return {
        "status": "failed",
        "name": note.title or f"line {note.line}",
        "classname": note.path,
        "file": note.path,
        "execution_time": 0.0,
        "system_output": note.message,
        "stack_trace": None,
    }


def _counts(failed: int) -> Json:
    zeros = dict.fromkeys(("total_time", "success_count", "skipped_count", "error_count"), 0)
    return {"total_count": failed, "failed_count": failed, **zeros}


@routes.on("GET /pipelines/{#id}/test_report", action="reports")
async def get_test_report(call: GitLabCall) -> Json:
    suites = [
        {"name": job.name, **_counts(len(job.annotations)), "test_cases": list(map(_case, job.annotations))}
        for job in _pipeline(call).jobs
        if job.annotations and job.via == "ci"
    ]
    return {**_counts(sum(suite["failed_count"] for suite in suites)), "test_suites": suites}


@routes.on("POST /pipelines/{#id}/retry", "write", "rerun")
async def retry_pipeline(call: GitLabCall) -> Answer:
    await _pipeline(call).rerun(call.user)
    return Answer(await get_pipeline(call), 201)


@routes.on("GET /jobs/{#id}")
async def get_job(call: GitLabCall) -> Json:
    return shapes.job(_job(call))


@routes.on("GET /jobs/{#id}/trace", action="log")
async def get_trace(call: GitLabCall) -> Answer:
    return Answer(trace(_job(call)), headers={"Content-Type": "text/plain"})


@routes.on("POST /jobs/{#id}/retry", "write", "rerun")
async def retry_job(call: GitLabCall) -> Answer:
    job = _job(call)
    if not job.done or job not in job.pipeline.jobs:
        raise Refusal(403, "403 Forbidden - Job is not retryable")
    (again,) = await job.pipeline.rerun(call.user, [job])
    return Answer(shapes.job(again), 201)


@routes.on("GET /repository/commits/{sha}/statuses", action="ci")
async def list_statuses(call: GitLabCall) -> list[Json]:
    sha = (await find_commit(call, call.path["sha"])).sha
    runs = [run for run in call.repo.pipelines if run.sha == sha and not run.parent]
    shaped = [
        shapes.commit_status(job) for run in runs for job in (run.history if flag(call, "all") else run.jobs)
    ]
    return list(call.page(matching(call, shaped, "pipeline_id", "name", "ref")))


@routes.on("POST /statuses/{sha}", "write")
async def create_status(call: GitLabCall) -> Answer:
    sha, body = (await find_commit(call, call.path["sha"])).sha, call.body
    if required(call, "state") not in STATES:
        raise Refusal(400, error="state does not have a valid value")
    name, text = body.get("name") or body.get("context") or "default", body.get("description") or ""
    job = await call.repo.ci.report(sha, name, STATES[body["state"]], text, user=call.user)
    return Answer(shapes.commit_status(job), 201)

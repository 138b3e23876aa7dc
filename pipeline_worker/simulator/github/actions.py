"""Routes about Actions, checks and statuses."""

import secrets
from datetime import timedelta

from pipeline_worker.simulator.ci import JobRun, JobState, Pipeline
from pipeline_worker.simulator.github import ci_shapes, shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.github.issues import invalid
from pipeline_worker.simulator.github.repos import find_commit
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(REPO)
storage = Routes("/job-logs")
LINK_LIFE = timedelta(minutes=1)
MOST_ATTEMPTS = 51
STATUS_STATES: dict[str, JobState] = {
    "pending": "running",
    "success": "passed",
    "failure": "failed",
    "error": "cancelled",
}


def _runs(call: GitHubCall) -> list[Pipeline]:
    return [run for run in reversed(call.repo.pipelines) if run.kind != "outside"]


def _run(call: GitHubCall) -> Pipeline:
    return only(run for run in _runs(call) if run.id == call.number("id"))


def _job(call: GitHubCall, *kinds: str) -> JobRun:
    jobs = (job for run in call.repo.pipelines for job in run.history)
    return only(job for job in jobs if job.id == call.number("id") and job.via in kinds)


def _attempts(call: GitHubCall, run: Pipeline) -> list[JobRun]:
    if run.blocked:
        return []
    return run.history if call.query.get("filter") == "all" else run.jobs


@routes.on("GET /actions/runs", "actions:read", "ci")
async def list_runs(call: GitHubCall) -> Json:
    query = call.query
    found = [run for run in _runs(call) if query.get("head_sha", run.head) == run.head]
    shaped = [ci_shapes.workflow_run(run) for run in found if query.get("branch", run.branch) == run.branch]
    shaped = [run for run in shaped if query.get("event", run["event"]) == run["event"]]
    shaped = [
        run for run in shaped if query.get("status", run["status"]) in (run["status"], run["conclusion"])
    ]
    return {"total_count": len(shaped), "workflow_runs": call.page(shaped)}


@routes.on("GET /actions/runs/{#id}", "actions:read", "ci")
async def get_run(call: GitHubCall) -> Json:
    return ci_shapes.workflow_run(_run(call))


@routes.on("GET /actions/runs/{#id}/jobs", "actions:read", "ci")
async def list_jobs(call: GitHubCall) -> Json:
    jobs = _attempts(call, _run(call))
    return {"total_count": len(jobs), "jobs": [ci_shapes.workflow_job(job) for job in call.page(jobs)]}


@routes.on("GET /actions/jobs/{#id}", "actions:read")
async def get_job(call: GitHubCall) -> Json:
    return ci_shapes.workflow_job(_job(call, "ci"))


@routes.on("GET /actions/jobs/{#id}/logs", "actions:read", "log")
async def find_log(call: GitHubCall) -> Answer:
    job, key = _job(call, "ci"), secrets.token_hex(16)
    if job.log_expired or not job.done:
        raise Refusal(410 if job.log_expired else 404)
    call.forge.downloads[key] = job, call.forge.now() + LINK_LIFE
    return Answer(status=302, headers={"Location": f"{call.forge.storage_url}/job-logs/{job.id}?sig={key}"})


@storage.on("GET /{#id}", "nothing", "download")
async def download_log(call: GitHubCall) -> Answer:
    job, expiry = call.forge.downloads.get(call.query.get("sig", ""), (None, call.forge.now()))
    if not job or expiry <= call.forge.now() or "authorization" in call.request.headers:
        raise Refusal(403, "Server failed to authenticate the request.")
    return Answer(ci_shapes.log(job), headers={"Content-Type": "text/plain"})


async def _rerun(call: GitHubCall, run: Pipeline, jobs: list[JobRun]) -> Answer:
    if not run.finished_at:
        raise Refusal(403, "This workflow is already running")
    if not jobs or run.attempt >= MOST_ATTEMPTS:
        raise Refusal(403, "This workflow run cannot be retried")
    await run.rerun(call.user, jobs)
    return Answer({}, 201)


@routes.on("POST /actions/runs/{#id}/rerun-failed-jobs", "actions:write", "rerun")
async def rerun_failed_jobs(call: GitHubCall) -> Answer:
    run = _run(call)
    return await _rerun(call, run, [job for job in run.jobs if job.state != "passed"])


@routes.on("POST /actions/runs/{#id}/rerun", "actions:write", "rerun")
async def rerun(call: GitHubCall) -> Answer:
    return await _rerun(call, _run(call), _run(call).jobs)


@routes.on("POST /actions/jobs/{#id}/rerun", "actions:write", "rerun")
async def rerun_job(call: GitHubCall) -> Answer:
    job = _job(call, "ci")
    return await _rerun(call, job.pipeline, [job] if job in job.pipeline.jobs else [])


async def _of_commit(call: GitHubCall) -> tuple[str, list[Pipeline]]:
    sha = (await find_commit(call, call.path["ref"])).sha
    return sha, [run for run in reversed(call.repo.pipelines) if run.head == sha]


@routes.on("GET /commits/{*ref}/check-runs", "checks:read", "ci")
async def list_checks(call: GitHubCall) -> Json:
    _, runs = await _of_commit(call)
    jobs = [job for run in runs for job in _attempts(call, run) if job.via != "status"]
    jobs = [job for job in jobs if call.query.get("check_name", job.name) == job.name]
    return {"total_count": len(jobs), "check_runs": [ci_shapes.check_run(job) for job in call.page(jobs)]}


@routes.on("GET /commits/{*ref}/check-suites", "checks:read", "ci")
async def list_suites(call: GitHubCall) -> Json:
    runs = [run for run in (await _of_commit(call))[1] if run.jobs[0].via != "status"]
    repository = {"repository": shapes.short_repository(call.repo)}
    suites = [ci_shapes.full_check_suite(run) | repository for run in call.page(runs)]
    return {"total_count": len(runs), "check_suites": suites}


@routes.on("GET /check-runs/{#id}", "checks:read")
async def get_check(call: GitHubCall) -> Json:
    return ci_shapes.check_run(_job(call, "ci", "check"))


@routes.on("GET /check-runs/{#id}/annotations", "checks:read", "reports")
async def list_annotations(call: GitHubCall) -> list[Json]:
    return list(call.page(ci_shapes.annotations(_job(call, "ci", "check"))))


@routes.on("GET /commits/{*ref}/status", "statuses:read", "ci")
async def get_combined_status(call: GitHubCall) -> Json:
    sha, runs = await _of_commit(call)
    statuses = [ci_shapes.status(job) for run in runs for job in run.jobs if job.via == "status"]
    states = {status["state"] for status in statuses}
    url = f"{shapes.api_url(call.repo)}/commits/{sha}"
    return {
        "state": "failure"
        if states & {"failure", "error"}
        else "success"
        if states == {"success"}
        else "pending",
        "sha": sha,
        "total_count": len(statuses),
        "statuses": call.page(statuses),
        "repository": shapes.short_repository(call.repo),
        "commit_url": url,
        "url": f"{url}/status",
    }


@routes.on("POST /statuses/{sha}", "statuses:write")
async def create_status(call: GitHubCall) -> Answer:
    sha, body = (await find_commit(call, call.path["sha"])).sha, call.body
    if body.get("state") not in STATUS_STATES:
        raise invalid("Status", "state", "state is not included in the list")
    name, state = body.get("context", "default"), STATUS_STATES[body["state"]]
    job = await call.repo.ci.report(
        sha, name, state, body.get("description") or "", via="status", user=call.user
    )
    return Answer(ci_shapes.status(job) | {"creator": shapes.user(call.forge, call.user)}, 201)

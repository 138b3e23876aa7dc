"""GitHub's JSON for workflow runs, jobs, checks and statuses, and the text of a job's log."""

import re
import zlib
from datetime import datetime

from pipeline_worker.simulator.ci import Annotation, JobRun, JobSpec, Pipeline
from pipeline_worker.simulator.github import shapes
from pipeline_worker.simulator.github.shapes import api_url, links, stamp
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json

CONCLUSIONS = {
    "passed": "success",
    "failed": "failure",
    "cancelled": "cancelled",
    "blocked": "action_required",
}
EVENTS = {"branch": "push", "change": "pull_request", "queue": "merge_group"}
SUITE_OFFSET = 20_000_000_000


def workflow_path(name: str) -> str:
    return f".github/workflows/{re.sub('[^a-z0-9]+', '-', name.lower())}.yml"


def _command(name: str, spec: JobSpec) -> str:
    return spec.script.strip() if isinstance(spec.script, str) else name


def workflow_file(repo: Repository, path: str) -> bytes | None:
    """The definition that a repository with these jobs would hold."""
    specs = {name: spec for name, spec in repo.ci.specs.items() if workflow_path(spec.workflow) == path}
    lines = ["on: [push, pull_request, merge_group]", "jobs:"]
    for name, spec in specs.items():
        lines += [f"  {name}:", "    runs-on: ubuntu-latest"]
        lines += ["    continue-on-error: true"] if spec.optional else []
        lines += ["    steps:", "      - uses: actions/checkout@v4", "      - run: |"]
        lines += [f"          {line}" for line in _command(name, spec).splitlines()]
    return "\n".join([*lines, ""]).encode() if specs else None


def _progress(state: str, timed_out: bool = False) -> Json:
    if state in CONCLUSIONS:
        return {"status": "completed", "conclusion": "timed_out" if timed_out else CONCLUSIONS[state]}
    return {"status": "queued" if state == "queued" else "in_progress", "conclusion": None}


def _job_progress(job: JobRun) -> Json:
    return _progress(job.state, job.reason == "job_execution_timeout")


def _run_progress(run: Pipeline) -> Json:
    waiting = run.state == "running" and all(job.state == "queued" for job in run.jobs)
    return _progress("queued" if waiting else run.state)


def _pulls(run: Pipeline) -> list[Json]:
    """Open pull requests with this head branch. GitHub never lists those from forks."""
    repo = run.repo
    if run.change and run.change.fork:
        return []
    short = {"id": repo.id, "url": api_url(repo), "name": repo.name}
    return [
        {
            "id": change.id,
            "number": change.number,
            "url": f"{api_url(repo)}/pulls/{change.number}",
            "head": {"ref": change.branch, "sha": change.head, "repo": short},
            "base": {"ref": change.target, "sha": change.revision.start, "repo": short},
        }
        for change in repo.changes
        if change.state == "open" and not change.fork and change.branch == run.branch
    ]


def workflow_run(run: Pipeline) -> Json:
    repo, commit = run.repo, run.repo.git.commits[run.head]
    url, workflow = f"{api_url(repo)}/actions/runs/{run.id}", zlib.crc32(run.name.encode())
    source = run.change.source if run.change and run.kind == "change" else repo
    return {
        "id": run.id,
        "node_id": f"WFR_{run.id}",
        "name": run.name,
        "display_title": run.change.title if run.change else commit.title,
        "path": workflow_path(run.name),
        "event": EVENTS[run.kind],
        **_run_progress(run),
        "head_branch": run.branch,
        "head_sha": run.head,
        "head_commit": shapes.simple_commit(commit),
        "run_number": [p for p in repo.pipelines if p.name == run.name].index(run) + 1,
        "run_attempt": run.attempt,
        "workflow_id": workflow,
        "workflow_url": f"{api_url(repo)}/actions/workflows/{workflow}",
        "check_suite_id": run.id + SUITE_OFFSET,
        "check_suite_node_id": f"CS_{run.id}",
        "check_suite_url": f"{api_url(repo)}/check-suites/{run.id + SUITE_OFFSET}",
        "url": url,
        "html_url": f"{repo.url}/actions/runs/{run.id}",
        "pull_requests": _pulls(run),
        "repository": shapes.short_repository(repo),
        "head_repository": shapes.short_repository(source),
        "updated_at": stamp(run.finished_at or run.created_at),
        **dict.fromkeys(("created_at", "run_started_at"), stamp(run.created_at)),
        **dict.fromkeys(("actor", "triggering_actor"), shapes.user(repo.forge, run.user)),
        **links(url, "jobs logs cancel rerun artifacts"),
    }


def _steps(job: JobRun) -> list[Json]:
    script = "Run " + _command(job.name, job.spec).partition("\n")[0]
    names = ["Set up job", "Run actions/checkout@v4", script, "Post Run actions/checkout@v4", "Complete job"]
    around = "passed" if job.done else "queued"
    states = ["passed", "passed", job.state, around, around]
    times = {"started_at": stamp(job.started_at), "completed_at": stamp(job.finished_at)}
    steps = enumerate(zip(names, states, strict=True), 1)
    return [{"number": number, "name": name, **_progress(state), **times} for number, (name, state) in steps]


def _job_page(job: JobRun) -> str:
    run = job.pipeline
    if job.via == "ci":
        return f"{run.repo.url}/actions/runs/{run.id}/job/{job.id}"
    return f"https://ci.example.com/builds/{job.id}"


def _job(job: JobRun) -> Json:
    return {
        "id": job.id,
        "node_id": f"CR_{job.id}",
        "name": job.name,
        "head_sha": job.pipeline.head,
        **_job_progress(job),
        "started_at": stamp(job.started_at),
        "completed_at": stamp(job.finished_at),
    }


def workflow_job(job: JobRun) -> Json:
    run, base = job.pipeline, api_url(job.pipeline.repo)
    return {
        **_job(job),
        "run_id": run.id,
        "run_url": f"{base}/actions/runs/{run.id}",
        "run_attempt": job.attempt,
        "workflow_name": run.name,
        "head_branch": run.branch,
        "url": f"{base}/actions/jobs/{job.id}",
        "html_url": _job_page(job),
        "check_run_url": f"{base}/check-runs/{job.id}",
        "created_at": stamp(job.started_at),
        "steps": [] if job.state == "queued" else _steps(job),
        "labels": ["ubuntu-latest"],
        "runner_id": 1,
        "runner_name": "GitHub Actions 1",
        "runner_group_id": 1,
        "runner_group_name": "GitHub Actions",
    }


def check_suite(run: Pipeline) -> Json:
    return {
        "id": run.id + SUITE_OFFSET,
        "node_id": f"CS_{run.id}",
        "url": f"{api_url(run.repo)}/check-suites/{run.id + SUITE_OFFSET}",
        **_run_progress(run),
        "head_branch": None if run.change and run.change.fork else run.branch or None,
        "head_sha": run.head,
        "before": None,
        "after": run.head,
        "pull_requests": _pulls(run),
        "app": shapes.app(
            run.repo.forge, shapes.OUTSIDE_APP if run.kind == "outside" else shapes.ACTIONS_APP
        ),
        "created_at": stamp(run.created_at),
        "updated_at": stamp(run.finished_at or run.created_at),
    }


def full_check_suite(run: Pipeline) -> Json:
    suite = check_suite(run)
    return {
        **suite,
        "head_commit": shapes.simple_commit(run.repo.git.commits[run.head]),
        "latest_check_runs_count": len(run.jobs),
        "check_runs_url": f"{suite['url']}/check-runs",
    }


def annotations(job: JobRun) -> list[Json]:
    found = list(job.annotations)
    if job.via == "ci" and job.state == "failed":
        found.append(Annotation(".github", 1, _last_words(job)))
    return [
        {
            "path": note.path,
            "blob_href": f"{job.pipeline.repo.url}/blob/{job.pipeline.head}/{note.path}",
            "start_line": note.line,
            "end_line": note.line,
            "annotation_level": "failure",
            "title": note.title,
            "message": note.message,
            **dict.fromkeys(("start_column", "end_column", "raw_details")),
        }
        for note in found
    ]


def check_run(job: JobRun) -> Json:
    suite, repo = check_suite(job.pipeline), job.pipeline.repo
    url = f"{api_url(repo)}/check-runs/{job.id}"
    text = job.output.decode(errors="replace") if job.via == "check" else ""
    return {
        **_job(job),
        "url": url,
        "html_url": _job_page(job) if job.via == "ci" else f"{repo.url}/runs/{job.id}",
        "details_url": _job_page(job),
        "external_id": "",
        "output": {
            "title": job.name if text else None,
            "summary": text.partition("\n")[0] or None,
            "text": text.partition("\n")[2] or None,
            "annotations_count": len(annotations(job)),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": suite,
        "app": suite["app"],
        "pull_requests": suite["pull_requests"],
    }


def status(job: JobRun) -> Json:
    states = {"passed": "success", "failed": "failure", "cancelled": "error"}
    return {
        "id": job.id,
        "node_id": f"SC_{job.id}",
        "url": f"{api_url(job.pipeline.repo)}/statuses/{job.pipeline.head}",
        "state": states.get(job.state, "pending"),
        "context": job.name,
        "description": job.output.decode(errors="replace")[:140] or None,
        "target_url": _job_page(job),
        "avatar_url": None,
        **dict.fromkeys(("created_at", "updated_at"), stamp(job.started_at)),
    }


def _last_words(job: JobRun) -> str:
    if job.state == "cancelled":
        return "The operation was canceled."
    if job.reason == "job_execution_timeout":
        return f"The job has exceeded the maximum execution time of {job.spec.timeout:g}s"
    if job.reason == "runner_system_failure":
        return "The runner has received a shutdown signal."
    return f"Process completed with exit code {job.exit_code}."


def _stamped(time: datetime, text: bytes) -> bytes:
    prefix = time.strftime("%Y-%m-%dT%H:%M:%S.%f0Z ").encode()
    return prefix + text.removesuffix(b"\n").replace(b"\n", b"\n" + prefix) + b"\n" if text else b""


def log(job: JobRun) -> bytes:
    run, command = job.pipeline, _command(job.name, job.spec).splitlines() or [""]
    opening = [
        "Current runner version: '2.330.0'",
        *("##[group]Operating System", "Ubuntu", "24.04.3", "LTS", "##[endgroup]"),
        f"Complete job name: {job.name}",
        *("##[group]Run actions/checkout@v4", "with:", f"  repository: {run.repo.path}", "  token: ***"),
        *("##[endgroup]", f"Syncing repository: {run.repo.path}", "##[group]Checking out the ref"),
        *(f"[command]/usr/bin/git checkout --progress --force {run.tested}", "##[endgroup]"),
        f"##[group]Run {command[0]}",
        *(f"\x1b[36;1m{line}\x1b[0m" for line in command),
        *("shell: /usr/bin/bash -e {0}", "##[endgroup]"),
    ]
    closing = [
        *([] if job.state == "passed" else [f"##[error]{_last_words(job)}"]),
        "Post job cleanup.",
        "[command]/usr/bin/git config --local --name-only --get-regexp core\\.sshCommand",
        "Cleaning up orphan processes",
    ]
    start, end = job.started_at, job.finished_at or job.started_at
    before, after = ("\n".join(lines).encode() for lines in (opening, closing))
    return "\ufeff".encode() + _stamped(start, before) + _stamped(end, job.output) + _stamped(end, after)

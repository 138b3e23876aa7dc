"""The JSON of GitLab's REST API."""

import re
from datetime import datetime

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import JobRun, Pipeline
from pipeline_worker.simulator.conversation import Comment, Issue, Position, Thread, Topic
from pipeline_worker.simulator.gitstore import NO_COMMIT, Commit
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json
from pipeline_worker.simulator.site import SimulatedForge

STATUSES = {"queued": "pending", "passed": "success", "cancelled": "canceled", "blocked": "manual"}
MERGE_STATUSES = {
    None: "mergeable",
    "closed": "not_open",
    "draft": "draft_status",
    "conflict": "conflict",
    "ci_running": "ci_still_running",
    "ci_failed": "ci_must_pass",
    "approvals": "not_approved",
    "threads": "discussions_not_resolved",
    "unsigned": "security_policy_violations",
}
DRAFT_PREFIX = r"(?i)^\s*(draft:|\[draft\]|\(draft\))\s*"
MOST_FILES = 1000


def stamp(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z") if time else None


def user(forge: SimulatedForge, account: Account) -> Json:
    """Nothing in it says whether the account is a bot."""
    return {
        "id": account.id,
        "username": account.login,
        "name": account.login,
        "state": "active",
        "locked": False,
        "avatar_url": None,
        "web_url": f"{forge.url}/{account.login}",
    }


def project(repo: Repository) -> Json:
    return {
        "id": repo.id,
        "name": repo.name,
        "path": repo.name,
        "path_with_namespace": repo.path,
        "namespace": {"path": repo.namespace.rpartition("/")[2], "full_path": repo.namespace},
        "description": None,
        "default_branch": repo.default_branch,
        "empty_repo": not repo.branches,
        "visibility": "private" if repo.private else "public",
        "archived": False,
        "web_url": repo.url,
        "http_url_to_repo": f"{repo.url}.git",
        "created_at": stamp(repo.created_at),
        "merge_method": "merge" if "merge" in repo.merge_methods else "ff",
        "squash_option": "default_off" if "squash" in repo.merge_methods else "never",
        "merge_pipelines_enabled": repo.ci.pipelines == "merged_result",
        "merge_trains_enabled": any(rules.queue for rules in repo.protections.values()),
        "only_allow_merge_if_pipeline_succeeds": any(rules.checks for rules in repo.protections.values()),
        **({"forked_from_project": {"id": repo.parent.id}} if repo.parent else {}),
    }


def commit(repo: Repository, found: Commit) -> Json:
    return {
        "id": found.sha,
        "short_id": found.sha[:8],
        "parent_ids": list(found.parents),
        "title": found.title,
        "message": found.message,
        "author_name": found.author,
        "author_email": found.email,
        "committer_name": found.committer,
        "committer_email": found.committer_email,
        "web_url": f"{repo.url}/-/commit/{found.sha}",
        **dict.fromkeys(("created_at", "authored_date", "committed_date"), stamp(found.time)),
    }


def title(topic: Topic) -> str:
    return f"Draft: {topic.title}" if isinstance(topic, Change) and topic.draft else topic.title


def split_draft(text: str) -> tuple[str, bool]:
    bare = re.sub(DRAFT_PREFIX, "", text)
    return bare, bare != text


def state(topic: Topic) -> str:
    return "opened" if topic.state == "open" else topic.state


def _topic(topic: Topic) -> Json:
    return {
        "id": topic.id,
        "iid": topic.number,
        "project_id": topic.repo.id,
        "title": title(topic),
        "description": topic.description or None,
        "state": state(topic),
        "author": user(topic.forge, topic.author),
        "labels": list(topic.labels),
        "assignees": [],
        "web_url": topic.url,
        "created_at": stamp(topic.created_at),
        "updated_at": stamp(topic.updated_at),
        "closed_at": stamp(topic.closed_at) if topic.state == "closed" else None,
    }


def issue(found: Issue) -> Json:
    return _topic(found) | {"confidential": found.confidential, "issue_type": "issue"}


def merge_status(change: Change, *, checked: bool = True) -> Json:
    verdict = "cannot_be_merged" if change.conflicts else "can_be_merged"
    return {
        "merge_status": verdict if checked else "checking",
        "detailed_merge_status": MERGE_STATUSES[merging.obstacle(change)] if checked else "checking",
    }


def short_merge_request(change: Change, *, checked: bool = True) -> Json:
    forge, order = change.forge, change.merged or change.auto_merge
    return {
        **_topic(change),
        **merge_status(change, checked=checked),
        "has_conflicts": checked and change.conflicts,
        "sha": change.head,
        "source_branch": change.branch,
        "target_branch": change.target,
        "source_project_id": None if change.source.deleted else change.source.id,
        "target_project_id": change.repo.id,
        "draft": change.draft,
        "work_in_progress": change.draft,
        "reviewers": [user(forge, forge.add_user(login)) for login in change.reviewers],
        "merge_when_pipeline_succeeds": change.auto_merge is not None,
        "merge_user": user(forge, order.user) if order else None,
        "merge_commit_sha": change.merged.sha if change.merged else None,
        "merged_at": stamp(change.closed_at) if change.merged else None,
        "reference": f"!{change.number}",
    }


def head_pipeline(change: Change) -> Pipeline | None:
    """That of an earlier head stays until the new head has one."""
    current = change.all_pipelines if change.queued else change.pipelines or change.all_pipelines
    return current[-1] if current else None


def merge_request(change: Change, *, checked: bool) -> Json:
    at, newest = change.versions[-1], head_pipeline(change)
    prepared = checked or len(change.versions) > 1
    count = f"{MOST_FILES}+" if len(at.files) > MOST_FILES else str(len(at.files))
    return {
        **short_merge_request(change, checked=checked),
        "diff_refs": {"base_sha": at.base, "start_sha": at.start, "head_sha": at.head} if prepared else None,
        "changes_count": count if prepared else None,
        "prepared_at": stamp(change.created_at) if prepared else None,
        "head_pipeline": pipeline(newest) if newest else None,
    }


def position(at: Position) -> Json:
    return {
        "base_sha": at.base,
        "start_sha": at.start,
        "head_sha": at.head,
        "old_path": at.old_path,
        "new_path": at.path,
        "position_type": "text",
        "old_line": at.old_line,
        "new_line": at.line,
    }


def current_position(thread: Thread) -> Json | None:
    """It follows pushes; an outdated one keeps an older `head_sha`."""
    if not thread.position or not isinstance(thread.topic, Change):
        return None
    at = thread.topic.versions[-1]
    moved = {"base_sha": at.base, "start_sha": at.start, "head_sha": at.head, "new_line": thread.line}
    return position(thread.position) | ({} if thread.outdated else moved)


def is_individual(thread: Thread) -> bool:
    return not thread.resolvable and len(thread.comments) < 2


def note_type(thread: Thread) -> str | None:
    return "DiffNote" if thread.path else None if is_individual(thread) else "DiscussionNote"


def noteable_type(topic: Topic) -> str:
    return "MergeRequest" if isinstance(topic, Change) else "Issue"


def note(comment: Comment) -> Json:
    thread, topic = comment.thread, comment.topic
    resolver = user(topic.forge, thread.resolved_by) if thread.resolved_by else None
    return {
        "id": comment.id,
        "type": note_type(thread),
        "body": comment.body,
        "author": user(topic.forge, comment.author),
        "created_at": stamp(comment.created_at),
        "updated_at": stamp(comment.updated_at),
        "system": comment.system,
        "internal": comment.internal,
        "confidential": comment.internal,
        "noteable_id": topic.id,
        "noteable_iid": topic.number,
        "noteable_type": noteable_type(topic),
        "project_id": topic.repo.id,
        "resolvable": thread.resolvable,
        **({"resolved": thread.resolved, "resolved_by": resolver} if thread.resolvable else {}),
        **({"position": current_position(thread)} if thread.path else {}),
    }


def discussion(thread: Thread) -> Json:
    return {
        "id": thread.id,
        "individual_note": is_individual(thread),
        "notes": list(map(note, thread.comments)),
    }


def pipeline_status(run: Pipeline) -> str:
    waiting = run.state == "running" and all(job.state == "queued" for job in run.jobs)
    return "pending" if waiting else STATUSES.get(run.state, run.state)


def pipeline_source(run: Pipeline) -> str:
    sources = {"branch": "push", "outside": "external"}
    return "parent_pipeline" if run.parent else sources.get(run.kind, "merge_request_event")


def short_pipeline(run: Pipeline) -> Json:
    return {
        "id": run.id,
        "iid": run.repo.pipelines.index(run) + 1,
        "project_id": run.repo.id,
        "sha": run.sha,
        "ref": run.ref.removeprefix("refs/heads/"),
        "status": pipeline_status(run),
        "source": pipeline_source(run),
        "created_at": stamp(run.created_at),
        "updated_at": stamp(run.finished_at or run.created_at),
        "web_url": f"{run.repo.url}/-/pipelines/{run.id}",
    }


def pipeline(run: Pipeline) -> Json:
    return {
        **short_pipeline(run),
        "before_sha": NO_COMMIT,
        "tag": False,
        "yaml_errors": None,
        "user": user(run.repo.forge, run.user),
        "started_at": stamp(run.created_at),
        "finished_at": stamp(run.finished_at),
    }


def job_status(found: JobRun) -> str:
    return "manual" if found.pipeline.blocked else STATUSES.get(found.state, found.state)


def _job(found: JobRun) -> Json:
    return {
        "id": found.id,
        "name": found.name,
        "status": job_status(found),
        "ref": found.pipeline.ref.removeprefix("refs/heads/"),
        "allow_failure": found.spec.optional,
        "created_at": stamp(found.started_at),
        "started_at": None if found.state == "queued" else stamp(found.started_at),
        "finished_at": stamp(found.finished_at),
    }


def job(found: JobRun) -> Json:
    run = found.pipeline
    return {
        **_job(found),
        "stage": "test",
        "tag": False,
        "user": user(run.repo.forge, run.user),
        "commit": commit(run.repo, run.repo.git.commits[run.sha]),
        "pipeline": short_pipeline(run),
        "web_url": f"{run.repo.url}/-/jobs/{found.id}",
        "erased_at": stamp(found.finished_at) if found.log_expired else None,
        **({"failure_reason": found.reason} if found.state == "failed" else {}),
        **({"downstream_pipeline": short_pipeline(found.downstream)} if found.downstream else {}),
    }


def commit_status(found: JobRun) -> Json:
    outside = found.via == "status"
    return {
        **_job(found),
        "sha": found.pipeline.sha,
        "pipeline_id": found.pipeline.id,
        "target_url": f"https://ci.example.com/builds/{found.id}" if outside else None,
        "description": found.output.decode(errors="replace")[:255] if outside else None,
        "author": user(found.pipeline.repo.forge, found.pipeline.user),
    }

"""GitLab's webhooks for each happening."""

from collections.abc import Iterator
from datetime import datetime
from zlib import crc32

from pipeline_worker.simulator import happenings
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import JobRun, Pipeline
from pipeline_worker.simulator.conversation import Issue, Topic
from pipeline_worker.simulator.gitlab import shapes
from pipeline_worker.simulator.gitstore import NO_COMMIT
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json

Hook = tuple[Repository, str, Json]
ACTIONS = {"opened": "open", "closed": "close", "reopened": "reopen"}
SILENT = ("enqueued", "dequeued")
MOST_COMMITS = 20


def _stamp(time: datetime | None) -> str | None:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC") if time else None


def _user(account: Account) -> Json:
    return {
        "id": account.id,
        "name": account.login,
        "username": account.login,
        "avatar_url": None,
        "email": "[REDACTED]",
    }


def _project(repo: Repository) -> Json:
    return {
        "id": repo.id,
        "name": repo.name,
        "description": None,
        "web_url": repo.url,
        "avatar_url": None,
        "git_ssh_url": f"git@127.0.0.1:{repo.path}.git",
        "git_http_url": f"{repo.url}.git",
        "namespace": repo.namespace.rpartition("/")[2],
        "visibility_level": 0 if repo.private else 20,
        "path_with_namespace": repo.path,
        "default_branch": repo.default_branch,
        "ci_config_path": None,
    }


def _envelope(kind: str, repo: Repository, actor: Account) -> Json:
    return {"object_kind": kind, "event_type": kind, "user": _user(actor), "project": _project(repo)}


def _commit(repo: Repository, sha: str) -> Json:
    commit = repo.git.commits[sha]
    return {
        "id": sha,
        "message": commit.message,
        "title": commit.title,
        "timestamp": commit.time.isoformat(),
        "url": f"{repo.url}/-/commit/{sha}",
        "author": {"name": commit.author, "email": commit.email},
    }


def _labels(topic: Topic, names: list[str]) -> list[Json]:
    common = {"color": "#6699cc", "project_id": topic.repo.id, "type": "ProjectLabel"}
    return [{"id": crc32(name.encode()), "title": name, **common} for name in names]


def _reviewers(change: Change, logins: list[str], again: str = "") -> list[Json]:
    accounts = [change.forge.add_user(login) for login in logins]
    return [_user(a) | {"state": "unreviewed", "re_requested": a.login == again} for a in accounts]


def _attributes(topic: Topic) -> Json:
    common = {
        "id": topic.id,
        "iid": topic.number,
        "title": shapes.title(topic),
        "description": topic.description,
        "author_id": topic.author.id,
        "state": shapes.state(topic),
        "url": topic.url,
        "labels": _labels(topic, topic.labels),
        "created_at": _stamp(topic.created_at),
        "updated_at": _stamp(topic.updated_at),
    }
    if isinstance(topic, Issue):
        return common | {"project_id": topic.repo.id, "confidential": topic.confidential}
    assert isinstance(topic, Change)
    newest = shapes.head_pipeline(topic)
    return {
        **common,
        **shapes.merge_status(topic),
        "source_branch": topic.branch,
        "source_project_id": topic.source.id,
        "source": _project(topic.source),
        "target_branch": topic.target,
        "target_project_id": topic.repo.id,
        "target": _project(topic.repo),
        "last_commit": _commit(topic.repo, topic.head),
        "head_pipeline_id": newest.id if newest else None,
        "draft": topic.draft,
        "work_in_progress": topic.draft,
        "merge_when_pipeline_succeeds": topic.auto_merge is not None,
        "merge_commit_sha": topic.merged.sha if topic.merged else None,
        "reviewer_ids": [topic.forge.add_user(login).id for login in topic.reviewers],
    }


def _changes(event: happenings.TopicChanged) -> dict[str, tuple[object, object]]:
    topic, subject, action = event.topic, event.subject, event.action
    if action in ("labeled", "unlabeled"):
        before = [name for name in topic.labels if name != subject] + [subject] * (action == "unlabeled")
        return {"labels": (_labels(topic, before), _labels(topic, topic.labels))}
    if subject in ("title", "description") and action == "edited":
        return {subject: (event.before, getattr(topic, subject))}
    if not isinstance(topic, Change):
        return {}
    if action == "review_requested":
        before = [login for login in topic.reviewers if login != subject or event.before]
        return {"reviewers": (_reviewers(topic, before), _reviewers(topic, topic.reviewers, event.before))}
    if action in ("converted_to_draft", "ready_for_review"):
        earlier = topic.title if topic.draft else f"Draft: {topic.title}"
        return {"draft": (not topic.draft, topic.draft), "title": (earlier, shapes.title(topic))}
    return {"target_branch": (event.before, topic.target)} if subject == "target" else {}


def _topic_hook(topic: Topic, actor: Account, attributes: Json, changes: Json) -> Iterator[Hook]:
    # Confidential issues have a switch of their own, which our hook leaves off.
    if isinstance(topic, Issue) and topic.confidential:
        return
    is_change = isinstance(topic, Change)
    payload = {
        **_envelope("merge_request" if is_change else "issue", topic.repo, actor),
        "object_attributes": _attributes(topic) | attributes,
        "labels": _labels(topic, topic.labels),
        "changes": changes,
    }
    if isinstance(topic, Change) and topic.reviewers:
        payload["reviewers"] = _reviewers(topic, topic.reviewers)
    yield topic.repo, "Merge Request Hook" if is_change else "Issue Hook", payload


def _topic(event: happenings.TopicChanged) -> Iterator[Hook]:
    if event.action not in SILENT:
        merged = event.action == "closed" and event.topic.state == "merged"
        attributes = {"action": "merge" if merged else ACTIONS.get(event.action, "update")}
        attributes |= {"oldrev": event.before} if event.action == "synchronize" else {}
        changes = {name: {"previous": old, "current": new} for name, (old, new) in _changes(event).items()}
        yield from _topic_hook(event.topic, event.actor, attributes, changes)


def _review(event: happenings.Reviewed) -> Iterator[Hook]:
    if action := {"approved": "approved", "dismissed": "unapproved"}.get(event.review.state):
        yield from _topic_hook(event.review.change, event.actor, {"action": action}, {})


def _note(event: happenings.Commented) -> Iterator[Hook]:
    comment, thread, topic = event.comment, event.comment.thread, event.comment.topic
    if event.action == "deleted" or (isinstance(topic, Issue) and topic.confidential):
        return
    attributes = {
        "id": comment.id,
        "note": comment.body,
        "action": "create" if event.action == "created" else "update",
        "author_id": comment.author.id,
        "project_id": topic.repo.id,
        "noteable_id": topic.id,
        "noteable_type": shapes.noteable_type(topic),
        "discussion_id": thread.id,
        "type": shapes.note_type(thread),
        "position": shapes.current_position(thread),
        "system": False,
        "internal": comment.internal,
        "created_at": _stamp(comment.created_at),
        "updated_at": _stamp(comment.updated_at),
        "url": f"{topic.url}#note_{comment.id}",
    }
    payload = {
        **_envelope("note", topic.repo, comment.author),
        "project_id": topic.repo.id,
        "object_attributes": attributes,
        "merge_request" if isinstance(topic, Change) else "issue": _attributes(topic),
    }
    if comment.internal:
        payload["event_type"] = "confidential_note"
    yield topic.repo, "Confidential Note Hook" if comment.internal else "Note Hook", payload


def _push(push: happenings.Pushed) -> Iterator[Hook]:
    payload = {
        "object_kind": "push",
        "event_name": "push",
        "before": push.before,
        "after": push.after,
        "ref": f"refs/heads/{push.branch}",
        "checkout_sha": None if push.after == NO_COMMIT else push.after,
        "user_id": push.actor.id,
        "user_name": push.actor.login,
        "user_username": push.actor.login,
        "project_id": push.repo.id,
        "project": _project(push.repo),
        "commits": [_commit(push.repo, commit.sha) for commit in push.commits[-MOST_COMMITS:]],
        "total_commits_count": len(push.commits),
    }
    yield push.repo, "Push Hook", payload


def _build(job: JobRun) -> Json:
    return {
        "id": job.id,
        "stage": "test",
        "name": job.name,
        "status": shapes.job_status(job),
        "allow_failure": job.spec.optional,
        "failure_reason": job.reason or None,
        "created_at": _stamp(job.started_at),
        "started_at": _stamp(job.started_at),
        "finished_at": _stamp(job.finished_at),
    }


def _is_build(job: JobRun) -> bool:
    return job.via == "ci" and not job.downstream


def _source(run: Pipeline) -> Json:
    if not run.parent or not run.trigger:
        return {}
    project = {"id": run.repo.id, "web_url": run.repo.url, "path_with_namespace": run.repo.path}
    return {"source_pipeline": {"project": project, "pipeline_id": run.parent.id, "job_id": run.trigger.id}}


def _pipeline(run: Pipeline) -> Iterator[Hook]:
    shape = shapes.short_pipeline(run)
    attributes = {
        **{key: shape[key] for key in ("id", "iid", "sha", "source", "status")},
        "ref": run.branch,
        "tag": False,
        "before_sha": NO_COMMIT,
        "stages": ["test"],
        "variables": [],
        "created_at": _stamp(run.created_at),
        "finished_at": _stamp(run.finished_at),
        "url": shape["web_url"],
    }
    keys = (
        "id iid title state url merge_status source_branch source_project_id target_branch target_project_id"
    )
    change = _attributes(run.change) if run.change else None
    payload = {
        "object_kind": "pipeline",
        "object_attributes": attributes,
        "merge_request": change and {key: change[key] for key in keys.split()},
        "user": _user(run.user),
        "project": _project(run.repo),
        "commit": _commit(run.repo, run.sha),
        "builds": [_build(job) for job in run.jobs if _is_build(job)],
        **_source(run),
    }
    yield run.repo, "Pipeline Hook", payload


def _job(job: JobRun) -> Iterator[Hook]:
    run = job.pipeline
    payload = {
        "object_kind": "build",
        "ref": run.ref.removeprefix("refs/heads/"),
        "tag": False,
        "before_sha": NO_COMMIT,
        "sha": run.sha,
        **{f"build_{name}": value for name, value in _build(job).items()},
        "build_failure_reason": job.reason or "unknown_failure",
        "pipeline_id": run.id,
        "project_id": run.repo.id,
        "project_name": run.repo.path.replace("/", " / "),
        "user": _user(run.user),
        "commit": {"id": run.id, "sha": run.sha, "status": shapes.pipeline_status(run)},
        "project": _project(run.repo),
        **_source(run),
    }
    if _is_build(job):
        yield run.repo, "Job Hook", payload


def hooks_for(happening: happenings.Happening) -> Iterator[Hook]:
    if isinstance(happening, happenings.Pushed):
        yield from _push(happening)
    elif isinstance(happening, happenings.TopicChanged):
        yield from _topic(happening)
    elif isinstance(happening, happenings.Commented):
        yield from _note(happening)
    elif isinstance(happening, happenings.Reviewed):
        yield from _review(happening)
    elif isinstance(happening, happenings.PipelineChanged):
        yield from _pipeline(happening.pipeline)
    elif isinstance(happening, happenings.JobChanged):
        yield from _job(happening.job)

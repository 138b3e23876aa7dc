"""GitHub's webhooks for each happening."""

from collections.abc import Iterator

from pipeline_worker.simulator import happenings
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import JobRun, Pipeline
from pipeline_worker.simulator.conversation import Topic
from pipeline_worker.simulator.github import ci_shapes, shapes, talk_shapes
from pipeline_worker.simulator.gitstore import NO_COMMIT
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json

Hook = tuple[Repository, Account, str, Json]
"""Where, who, the event's name, and its own part of the payload."""


def _push(push: happenings.Pushed) -> Iterator[Hook]:
    repo, deleted = push.repo, push.after == NO_COMMIT

    def commit(sha: str) -> Json:
        extras = {"distinct": True, "url": f"{repo.url}/commit/{sha}"}
        return shapes.simple_commit(repo.git.commits[sha]) | extras

    payload = {
        "ref": f"refs/heads/{push.branch}",
        "before": push.before,
        "after": push.after,
        "created": push.before == NO_COMMIT,
        "deleted": deleted,
        "forced": push.forced,
        "base_ref": None,
        "compare": f"{repo.url}/compare/{push.before[:12]}...{push.after[:12]}",
        "commits": [commit(found.sha) for found in push.commits[-2048:]],
        "head_commit": None if deleted else commit(push.after),
        "pusher": {"name": push.actor.login, "email": push.actor.email},
    }
    yield repo, push.actor, "push", payload


def _details(event: happenings.TopicChanged) -> Json:
    topic, subject, forge = event.topic, event.subject, event.topic.forge
    if event.action in ("labeled", "unlabeled"):
        return {"label": talk_shapes.label(topic.repo, subject)}
    if event.action == "review_requested" and "/" in subject:
        return {"requested_team": talk_shapes.team(topic.repo, subject)}
    if event.action == "review_requested":
        return {"requested_reviewer": shapes.user(forge, forge.add_user(subject))}
    if event.action == "synchronize" and isinstance(topic, Change):
        return {"before": event.before, "after": topic.head}
    if subject == "target":
        sha = topic.repo.branches.get(event.before, NO_COMMIT)
        return {"changes": {"base": {"ref": {"from": event.before}, "sha": {"from": sha}}}}
    if event.action == "edited":
        return {"changes": {"title" if subject == "title" else "body": {"from": event.before}}}
    return {}


def _topic(event: happenings.TopicChanged) -> Iterator[Hook]:
    topic, payload = event.topic, {"action": event.action, **_details(event)}
    if isinstance(topic, Change):
        pull = talk_shapes.pull(topic, checked=False)
        yield (
            topic.repo,
            event.actor,
            "pull_request",
            {**payload, "number": topic.number, "pull_request": pull},
        )
    else:
        yield topic.repo, event.actor, "issues", {**payload, "issue": talk_shapes.issue(topic)}


def _on_pull(topic: Topic, actor: Account, event: str, payload: Json) -> Hook:
    assert isinstance(topic, Change)
    return topic.repo, actor, event, {**payload, "pull_request": talk_shapes.short_pull(topic)}


def _comment(event: happenings.Commented) -> Iterator[Hook]:
    comment, topic, review = event.comment, event.comment.topic, event.comment.review
    payload: Json = {"action": event.action}
    if event.action == "edited":
        payload["changes"] = {"body": {"from": event.before}}
    if not review:
        payload |= {"issue": talk_shapes.issue(topic), "comment": talk_shapes.issue_comment(comment)}
        yield topic.repo, comment.author, "issue_comment", payload
    elif comment.thread.path and review.state != "pending":
        payload["comment"] = talk_shapes.line_comment(comment)
        yield _on_pull(topic, comment.author, "pull_request_review_comment", payload)
    elif event.action == "edited":
        payload["review"] = talk_shapes.review(review) | {"state": review.state}
        yield _on_pull(topic, comment.author, "pull_request_review", payload)


def _review(event: happenings.Reviewed) -> Iterator[Hook]:
    review = event.review
    shape = talk_shapes.review(review) | {"state": review.state, "body": review.body or None}
    action = "dismissed" if review.state == "dismissed" else "submitted"
    yield _on_pull(review.change, event.actor, "pull_request_review", {"action": action, "review": shape})


def _thread(event: happenings.ThreadChanged) -> Iterator[Hook]:
    thread = event.thread
    shape = {"node_id": thread.id, "comments": [talk_shapes.line_comment(c) for c in thread.comments]}
    payload = {"action": "resolved" if thread.resolved else "unresolved", "thread": shape}
    yield _on_pull(thread.topic, event.actor, "pull_request_review_thread", payload)


def _run(run: Pipeline) -> Iterator[Hook]:
    action = "completed" if run.finished_at else "requested"
    if run.kind == "queue" and run.attempt == 1 and not run.finished_at and run.change:
        group = {
            "head_sha": run.head,
            "head_ref": run.ref,
            "base_sha": run.change.revision.start,
            "base_ref": f"refs/heads/{run.change.target}",
            "head_commit": shapes.simple_commit(run.repo.git.commits[run.head]),
        }
        yield run.repo, run.user, "merge_group", {"action": "checks_requested", "merge_group": group}
    if run.finished_at and run.jobs[0].via != "status":
        yield (
            run.repo,
            run.user,
            "check_suite",
            {"action": action, "check_suite": ci_shapes.full_check_suite(run)},
        )
    if run.kind != "outside":
        shape = ci_shapes.workflow_run(run)
        workflow = {"id": shape["workflow_id"], "name": run.name, "path": shape["path"], "state": "active"}
        yield (
            run.repo,
            run.user,
            "workflow_run",
            {"action": action, "workflow_run": shape, "workflow": workflow},
        )


def _job(job: JobRun) -> Iterator[Hook]:
    run, repo = job.pipeline, job.pipeline.repo
    if job.via == "status":
        shape = {key: value for key, value in ci_shapes.status(job).items() if key not in ("url", "node_id")}
        commit = shapes.commit(repo, repo.git.commits[run.head])
        tip = {"sha": run.head, "url": commit["url"]}
        branches = [
            {"name": name, "commit": tip, "protected": bool(repo.protection(name))}
            for name, head in repo.branches.items()
            if head == run.head
        ]
        extras = {"sha": run.head, "name": repo.path, "commit": commit, "branches": branches}
        yield repo, run.user, "status", shape | extras
        return
    action = "completed" if job.done else "created"
    yield repo, run.user, "check_run", {"action": action, "check_run": ci_shapes.check_run(job)}
    if job.via == "ci":
        yield repo, run.user, "workflow_job", {"action": action, "workflow_job": ci_shapes.workflow_job(job)}


def hooks_for(happening: happenings.Happening) -> Iterator[Hook]:
    match happening:
        case happenings.Pushed():
            return _push(happening)
        case happenings.TopicChanged():
            return _topic(happening)
        case happenings.Commented():
            return _comment(happening)
        case happenings.Reviewed():
            return _review(happening)
        case happenings.ThreadChanged():
            return _thread(happening)
        case happenings.PipelineChanged():
            return _run(happening.pipeline)
        case happenings.JobChanged():
            return _job(happening.job)

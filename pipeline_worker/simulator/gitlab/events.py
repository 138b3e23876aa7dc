"""The route that lists a project's events. Only pushes and comments are served."""

from datetime import datetime

from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.conversation import Comment, Issue
from pipeline_worker.simulator.gitlab import shapes
from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall
from pipeline_worker.simulator.gitstore import NO_COMMIT
from pipeline_worker.simulator.repository import Push
from pipeline_worker.simulator.routing import Json, Routes

routes = Routes(PROJECT)


def _event(call: GitLabCall, id: int, action: str, user: Account, time: datetime) -> Json:
    return {
        "id": id,
        "project_id": call.repo.id,
        "action_name": action,
        "author_id": user.id,
        "author_username": user.login,
        "author": shapes.user(call.forge, user),
        "created_at": shapes.stamp(time),
    }


def _push(call: GitLabCall, push: Push) -> Json:
    created, removed = push.before == NO_COMMIT, push.after == NO_COMMIT
    details = {
        "action": "created" if created else "removed" if removed else "pushed",
        "ref_type": "branch",
        "ref": push.branch,
        "commit_from": None if created else push.before,
        "commit_to": None if removed else push.after,
    }
    action = "pushed new" if created else "deleted" if removed else "pushed to"
    return _event(call, push.id, action, push.user, push.time) | {"push_data": details}


def _comment(call: GitLabCall, comment: Comment) -> Json:
    target = {"target_id": comment.id, "target_type": shapes.note_type(comment.thread) or "Note"}
    event = _event(call, comment.id, "commented on", comment.author, comment.created_at)
    return event | target | {"note": shapes.note(comment)}


def _visible_comments(call: GitLabCall) -> list[Comment]:
    insider = at_least(call.repo.role(call.user), "triage")
    return [
        comment
        for topic in call.repo.topics
        for comment in topic.notes
        if not comment.system
        if insider or not (comment.internal or (isinstance(topic, Issue) and topic.confidential))
    ]


@routes.on("GET /events")
async def list_events(call: GitLabCall) -> list[Json]:
    action = call.query.get("action")
    found: list[Push | Comment] = [*call.repo.pushes] if action in (None, "pushed") else []
    found += _visible_comments(call) if action in (None, "commented") else []
    found.sort(key=lambda one: one.id, reverse=call.query.get("sort") != "asc")
    return [_push(call, one) if isinstance(one, Push) else _comment(call, one) for one in call.page(found)]

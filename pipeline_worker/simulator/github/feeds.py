"""Routes that list what was said and done across a whole repository."""

from pipeline_worker.simulator.conversation import Deed, Topic
from pipeline_worker.simulator.github import shapes, talk_shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.github.issues import READ, all_comments
from pipeline_worker.simulator.routing import Json, Routes

routes = Routes(REPO)
AS_THEY_ARE = ("labeled", "unlabeled", "closed", "reopened", "review_requested", "ready_for_review")
EVENTS = {name: name for name in AS_THEY_ARE} | {"converted_to_draft": "convert_to_draft"}


def _name(deed: Deed) -> str | None:
    return "renamed" if (deed.action, deed.subject) == ("edited", "title") else EVENTS.get(deed.action)


def _event(topic: Topic, deed: Deed) -> Json:
    forge, actor = topic.forge, shapes.user(topic.forge, deed.user)
    details: Json = {}
    if deed.action in ("labeled", "unlabeled"):
        details = {"label": {"name": deed.subject, "color": "ededed"}}
    elif deed.action == "review_requested" and "/" in deed.subject:
        details = {"review_requester": actor, "requested_team": talk_shapes.team(topic.repo, deed.subject)}
    elif deed.action == "review_requested":
        reviewer = shapes.user(forge, forge.add_user(deed.subject))
        details = {"review_requester": actor, "requested_reviewer": reviewer}
    return {
        "id": deed.id,
        "node_id": f"IE_{deed.id}",
        "url": f"{shapes.api_url(topic.repo)}/issues/events/{deed.id}",
        "actor": actor,
        "event": _name(deed),
        "commit_id": None,
        "commit_url": None,
        "created_at": shapes.stamp(deed.time),
        "issue": talk_shapes.issue(topic),
        **details,
    }


@routes.on("GET /issues/events", READ)
async def list_events(call: GitHubCall) -> list[Json]:
    deeds = [(topic, deed) for topic in call.repo.topics for deed in topic.timeline if _name(deed)]
    return [_event(*pair) for pair in call.page(sorted(deeds, key=lambda pair: -pair[1].id))]


@routes.on("GET /(?P<kind>issues|pulls)/comments", READ)
async def list_comments(call: GitHubCall) -> list[Json]:
    on_lines, by_update = call.path["kind"] == "pulls", call.query.get("sort") == "updated"
    found = [
        comment
        for comment in all_comments(call)
        if bool(comment.thread.path) == on_lines and not comment.is_review_body
        if comment.updated_at >= call.time("since")
        and not (comment.review and comment.review.state == "pending")
    ]
    found.sort(key=lambda comment: comment.updated_at if by_update else comment.created_at)
    newest_first = "sort" in call.query and call.query.get("direction") == "desc"
    shape = talk_shapes.line_comment if on_lines else talk_shapes.issue_comment
    return [shape(comment) for comment in call.page(found[::-1] if newest_first else found)]

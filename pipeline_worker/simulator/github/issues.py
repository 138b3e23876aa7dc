"""Routes about issues, top-level comments, labels and reactions."""

from collections.abc import Iterator
from typing import Any

from pipeline_worker.simulator.conversation import Comment, Topic
from pipeline_worker.simulator.github import shapes, talk_shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(REPO)
READ, WRITE = "issues|pull_requests:read", "issues|pull_requests:write"
LONGEST_BODY, LONGEST_TITLE, LONGEST_LABEL = 65536, 256, 50
REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def invalid(resource: str, field: str, message: str = "", code: str = "custom") -> Refusal:
    error = {"resource": resource, "code": code, "field": field} | ({"message": message} if message else {})
    return Refusal(422, "Validation Failed", errors=[error])


def checked_text(text: Any, resource: str, *, required: bool = True) -> str:
    if not isinstance(text, str) and (required or text is not None):
        raise Refusal(422, 'Invalid request.\n\n"body" wasn\'t supplied.')
    if len(text or "") > LONGEST_BODY:
        raise invalid(resource, "body", f"body is too long (maximum is {LONGEST_BODY} characters)")
    if required and not (text or "").strip():
        raise invalid(resource, "body", "Body cannot be blank", "unprocessable")
    return text or ""


def in_state(call: GitHubCall, topics: list[Any]) -> list[Any]:
    """Filtered and sorted as the query asks."""
    state = call.query.get("state", "open")
    found = [topic for topic in topics if state == "all" or (topic.state == "open") == (state == "open")]
    found.sort(
        key=lambda topic: topic.updated_at if call.query.get("sort") == "updated" else topic.created_at
    )
    return found if call.query.get("direction") == "asc" else found[::-1]


def _topic(call: GitHubCall) -> Topic:
    return only(topic for topic in call.repo.topics if topic.number == call.number("number"))


def all_comments(call: GitHubCall) -> Iterator[Comment]:
    return (comment for topic in call.repo.topics for comment in topic.notes)


def find_comment(call: GitHubCall) -> Comment:
    """A top-level comment or a line comment, as the route says."""
    on_line = call.path.get("kind", "pulls") == "pulls"
    found = (c for c in all_comments(call) if c.id == call.number("id") and not c.is_review_body)
    return only(comment for comment in found if bool(comment.thread.path) == on_line)


def _shape(comment: Comment) -> Json:
    return talk_shapes.line_comment(comment) if comment.thread.path else talk_shapes.issue_comment(comment)


@routes.on("GET /issues", READ)
async def list_issues(call: GitHubCall) -> list[Json]:
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    found = [topic for topic in in_state(call, call.repo.topics) if labels <= set(topic.labels)]
    found = [topic for topic in found if call.query.get("creator") in (None, topic.author.login)]
    found = [topic for topic in found if topic.updated_at >= call.time("since")]
    return [talk_shapes.issue(topic) for topic in call.page(found)]


def checked_title(title: str, resource: str) -> str:
    if not title.strip() or len(title) > LONGEST_TITLE:
        raise invalid(resource, "title", f"title is blank or too long (maximum is {LONGEST_TITLE})")
    return title


def _labels(call: GitHubCall) -> list[str]:
    names: list[str] = call.body.get("labels", [])
    if any(not 0 < len(name) <= LONGEST_LABEL for name in names):
        raise invalid("Label", "name", code="invalid")
    return names


@routes.on("POST /issues", "issues:write", "open_issue")
async def create_issue(call: GitHubCall) -> Answer:
    title = checked_title(call.body.get("title", ""), "Issue")
    description = checked_text(call.body.get("body"), "Issue", required=False)
    issue = await call.repo.open_issue(call.user, title, description, labels=_labels(call))
    return Answer(talk_shapes.issue(issue), 201)


@routes.on("PATCH /issues/{#number}", WRITE, "edit_issue")
async def update_issue(call: GitHubCall) -> Json:
    topic, body = _topic(call), call.body
    checked_text(body.get("body"), "Issue", required=False)
    await topic.edit(call.user, title=body.get("title"), description=body.get("body"))
    if "state" in body:
        await (topic.close if body["state"] == "closed" else topic.reopen)(call.user)
    return talk_shapes.issue(topic)


@routes.on("GET /issues/{#number}", READ)
async def get_issue(call: GitHubCall) -> Json:
    return talk_shapes.issue(_topic(call))


@routes.on("GET /issues/{#number}/comments", READ, "comments")
async def list_comments(call: GitHubCall) -> list[Json]:
    return [_shape(comment) for comment in call.page(talk_shapes.issue_comments(_topic(call)))]


@routes.on("POST /issues/{#number}/comments", WRITE, "comment")
async def create_comment(call: GitHubCall) -> Answer:
    comment = await _topic(call).comment(call.user, checked_text(call.body.get("body"), "IssueComment"))
    return Answer(_shape(comment), 201)


@routes.on("GET /(?P<kind>issues|pulls)/comments/{#id}", READ)
async def get_comment(call: GitHubCall) -> Json:
    return _shape(find_comment(call))


@routes.on("PATCH /(?P<kind>issues|pulls)/comments/{#id}", WRITE, "edit")
async def edit_comment(call: GitHubCall) -> Json:
    comment = find_comment(call)
    await comment.edit(checked_text(call.body.get("body"), "IssueComment"))
    return _shape(comment)


@routes.on("DELETE /(?P<kind>issues|pulls)/comments/{#id}", WRITE, "delete")
async def delete_comment(call: GitHubCall) -> Answer:
    await find_comment(call).delete()
    return Answer(status=204)


@routes.on("POST /(?P<kind>issues|pulls)/comments/{#id}/reactions", WRITE, "react")
async def react(call: GitHubCall) -> Answer:
    comment, content = find_comment(call), call.body.get("content")
    if content not in REACTIONS:
        raise invalid("Reaction", "content", code="invalid")
    is_new = (call.user, content) not in comment.reactions
    if is_new:
        comment.reactions.append((call.user, content))
    reaction = {
        "id": comment.id,
        "node_id": f"REA_{comment.id}",
        "user": shapes.user(call.forge, call.user),
        "content": content,
        "created_at": shapes.stamp(call.forge.now()),
    }
    return Answer(reaction, 201 if is_new else 200)


@routes.on("GET /issues/{#number}/labels", READ)
async def list_labels(call: GitHubCall) -> list[Json]:
    return [talk_shapes.label(call.repo, name) for name in _topic(call).labels]


@routes.on("POST /issues/{#number}/labels", WRITE, "label")
async def add_labels(call: GitHubCall) -> list[Json]:
    for name in _labels(call):
        await _topic(call).label(call.user, name)
    return await list_labels(call)


@routes.on("DELETE /issues/{#number}/labels/{name}", WRITE, "label")
async def remove_label(call: GitHubCall) -> list[Json]:
    if call.path["name"] not in _topic(call).labels:
        raise Refusal(404, "Label does not exist")
    await _topic(call).unlabel(call.user, call.path["name"])
    return await list_labels(call)

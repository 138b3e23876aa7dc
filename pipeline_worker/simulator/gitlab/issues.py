"""Routes about issues, and what they share with merge requests."""

from typing import TypeVar

from pipeline_worker.simulator.accounts import at_least
from pipeline_worker.simulator.conversation import Issue, Topic
from pipeline_worker.simulator.gitlab import quick_actions, shapes
from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall, flag, required
from pipeline_worker.simulator.markup import split_quick_actions
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(PROJECT)
T = TypeVar("T", bound=Topic)
LONGEST_TITLE, LONGEST_DESCRIPTION = 255, 1_048_576


def check_lengths(call: GitLabCall) -> None:
    for name, limit in (("title", LONGEST_TITLE), ("description", LONGEST_DESCRIPTION)):
        if len(call.body.get(name) or "") > limit:
            raise Refusal(400, {name: [f"is too long (maximum is {limit} characters)"]})


def label_names(call: GitLabCall, key: str) -> list[str]:
    value = call.body.get(key) or []
    return [name.strip() for name in (value.split(",") if isinstance(value, str) else value)]


async def relabel(call: GitLabCall, topic: Topic) -> None:
    whole = label_names(call, "labels")
    replaced = [name for name in topic.labels if "labels" in call.body and name not in whole]
    for name in [*replaced, *label_names(call, "remove_labels")]:
        await topic.unlabel(call.user, name)
    for name in [*whole, *label_names(call, "add_labels")]:
        await topic.label(call.user, name)


def listed(call: GitLabCall, topics: list[T]) -> list[T]:
    """Filtered and sorted as the query asks."""
    query, after = call.query, call.time("updated_after")
    found = [
        topic
        for topic in topics
        if query.get("state", "all") in ("all", shapes.state(topic))
        if query.get("author_id") in (None, str(topic.author.id)) and topic.updated_at >= after
    ]
    found.sort(key=lambda t: t.updated_at if query.get("order_by") == "updated_at" else t.created_at)
    return found if query.get("sort") == "asc" else found[::-1]


def _visible(call: GitLabCall) -> list[Issue]:
    insider = at_least(call.repo.role(call.user), "triage")
    return [issue for issue in call.repo.issues if insider or not issue.confidential]


def find_issue(call: GitLabCall) -> Issue:
    return only((i for i in _visible(call) if i.number == call.number("iid")), "404 Issue Not Found")


@routes.on("GET /issues")
async def list_issues(call: GitLabCall) -> list[Json]:
    return [shapes.issue(issue) for issue in call.page(listed(call, _visible(call)))]


@routes.on("POST /issues", action="open_issue")
async def create(call: GitLabCall) -> Answer:
    check_lengths(call)
    description, commands = split_quick_actions(call.body.get("description") or "")
    labels = label_names(call, "labels") if at_least(call.repo.role(call.user), "triage") else []
    issue = await call.repo.open_issue(
        call.user,
        required(call, "title"),
        description,
        labels=labels,
        confidential=flag(call, "confidential"),
    )
    await quick_actions.run(issue, call.user, commands)
    return Answer(shapes.issue(issue), 201)


@routes.on("GET /issues/{#iid}")
async def get(call: GitLabCall) -> Json:
    return shapes.issue(find_issue(call))


@routes.on("PUT /issues/{#iid}", "triage", "edit_issue")
async def update(call: GitLabCall) -> Json:
    issue, body = find_issue(call), call.body
    check_lengths(call)
    description, commands = split_quick_actions(body.get("description") or "")
    await issue.edit(
        call.user, title=body.get("title"), description=description if "description" in body else None
    )
    await relabel(call, issue)
    if "state_event" in body:
        await (issue.close if body["state_event"] == "close" else issue.reopen)(call.user)
    await quick_actions.run(issue, call.user, commands)
    return shapes.issue(issue)

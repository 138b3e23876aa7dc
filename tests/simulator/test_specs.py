"""A tour of every route, held against the published specs, and proof that the checker notices faults."""

import pytest

from pipeline_worker.simulator.forges import Annotation, JobSpec
from pipeline_worker.simulator.github.access import PERMISSIONS
from tests.simulator.specs import check_against_specs, inventions, violations

GITHUB_APP_TOUR = """
GET /app; GET /app/installations; GET /app/installations/{installation}; GET ~/installation
POST /app/installations/{installation}/access_tokens narrowed; GET /app/hook/deliveries?per_page=2
GET /app/hook/deliveries/{delivery}; POST /app/hook/deliveries/{delivery}/attempts
"""
GITHUB_TOUR = """
GET /installation/repositories; GET /users/pipeline-worker%5Bbot%5D; GET ~; GET ~/activity
GET ~/collaborators/author/permission; GET ~/branches/main; GET ~/rules/branches/release; GET ~/commits/{head}
GET ~/contents/rows.txt; GET ~/contents/docs?ref={head}; GET ~/issues; GET ~/issues/2; GET ~/issues/1/comments
POST ~/issues/1/comments text; GET ~/issues/comments/{comment}; PATCH ~/pulls/comments/{line} text
POST ~/issues/comments/{comment}/reactions eyes; DELETE ~/issues/comments/{comment}
POST ~/issues/1/labels labels; GET ~/issues/1/labels; GET ~/pulls?state=all; DELETE ~/issues/1/labels/bug
POST ~/pulls/1/requested_reviewers reviewers; GET ~/pulls/1; PATCH ~/pulls/1 text; POST ~/pulls pull
GET ~/commits/{head}/pulls; GET ~/pulls/1/commits; GET ~/pulls/1/files; POST ~/pulls/1/comments line_comment
POST ~/pulls/1/comments/{line}/replies text; GET ~/pulls/1/comments; GET ~/pulls/1/reviews
POST ~/pulls/1/reviews text; DELETE ~/pulls/1/reviews/{last}; POST ~/pulls/1/reviews text
POST ~/pulls/1/reviews/{last}/events approve; GET ~/pulls/1/reviews/{last}; PUT ~/pulls/1/reviews/{last} text
PUT ~/pulls/1/reviews/{last}/dismissals message; GET ~/actions/runs?head_sha={head}; GET ~/actions/runs/{run}
GET ~/actions/runs/{run}/jobs; GET ~/actions/jobs/{job}; GET ~/actions/jobs/{job}/logs; GET ~/check-runs/{job}
GET ~/check-runs/{job}/annotations; POST ~/statuses/{head} status; GET ~/commits/{head}/status
GET ~/commits/{head}/check-runs; GET ~/commits/{head}/check-suites; POST ~/actions/jobs/{job}/rerun
POST ~/actions/runs/{run}/rerun; POST ~/actions/runs/{run}/rerun-failed-jobs; PUT ~/pulls/1/merge
POST ~/issues titled; PATCH ~/issues/2 titled; GET ~/issues/events; GET ~/issues/comments
GET ~/pulls/comments; GET ~/pulls/1/reviews/{review}/comments
POST /graphql viewer; DELETE /installation/token
"""
GITLAB_TOUR = """
GET /user; GET /users?search=author; GET /users/{user}; GET /version; GET /personal_access_tokens/self
GET /projects; GET ~; GET ~/members/all/{user}; GET ~/push_rule; GET ~/repository/branches/main; GET ~/events
GET ~/repository/files/rows.txt/raw; GET ~/repository/commits/{head}; POST ~/repository/commits commit
GET ~/issues/1; GET ~/merge_requests; POST ~/merge_requests request; GET MR; PUT MR add_labels; GET MR/commits
GET ~/repository/commits/{head}/merge_requests; GET MR/diffs; GET MR/pipelines; POST MR/approve
GET MR/approvals; POST MR/unapprove; GET MR/notes; POST ~/issues/1/notes text; GET MR/notes/{comment}
PUT MR/notes/{comment} text; POST MR/notes/{comment}/award_emoji emoji; DELETE MR/notes/{comment}
GET MR/discussions; POST MR/discussions text; GET MR/discussions/{thread}
PUT MR/discussions/{thread} resolved; POST MR/discussions/{thread}/notes text; POST MR/draft_notes note
DELETE MR/draft_notes/{last}; POST MR/draft_notes note; PUT MR/draft_notes/{last}/publish
GET MR/draft_notes; POST MR/draft_notes/bulk_publish
GET ~/pipelines; GET ~/pipelines/{run}; GET ~/pipelines/{run}/jobs; GET ~/pipelines/{run}/test_report
GET ~/jobs/{job}; GET ~/jobs/{job}/trace; POST ~/jobs/{job}/retry; POST ~/pipelines/{run}/retry
POST ~/statuses/{head} status; GET ~/repository/commits/{head}/statuses; PUT MR/merge
POST ~/merge_trains/merge_requests/2 auto; POST ~/merge_requests/2/cancel_merge_when_pipeline_succeeds
GET ~/issues; POST ~/issues titled; PUT ~/issues/1 add_labels; GET ~/issues/1/resource_label_events
GET ~/repository/tree; GET ~/protected_branches; POST /graphql project
POST ~/hooks hook; PUT ~/hooks/{last} hook; GET ~/hooks; GET ~/hooks/{last}/events; DELETE ~/hooks/{last}
"""
BODIES = {
    "text": {"body": "Words"},
    "titled": {"title": "Words"},
    "narrowed": {"repositories": ["shop"]},
    "eyes": {"content": "eyes"},
    "labels": {"labels": ["bug"]},
    "reviewers": {"reviewers": ["maintainer"], "team_reviewers": ["team"]},
    "pull": {"head": "second", "base": "release", "title": "Second"},
    "approve": {"event": "APPROVE"},
    "message": {"message": "Stale"},
    "status": {"state": "success", "context": "outside"},
    "viewer": {"query": '{ repository(owner: "acme", name: "shop") { issue(number: 2) { title } } }'},
    "commit": {
        "branch": "second",
        "commit_message": "Add",
        "actions": [{"action": "create", "file_path": "b"}],
    },
    "request": {"source_branch": "second", "target_branch": "release", "title": "Second"},
    "add_labels": {"add_labels": "bug,urgent"},
    "hook": {"url": "http://127.0.0.1/never-called", "push_events": False},
    "emoji": {"name": "eyes"},
    "resolved": {"resolved": True},
    "note": {"note": "Words"},
    "auto": {"auto_merge": True},
    "project": {"query": '{ project(fullPath: "acme/shop") { id } }'},
}


async def furnish(scene):
    repo, author = scene.repo, scene.author
    repo.grant(scene.forge.bot, "maintain")
    await repo.push(author, "release", {"release.txt": "1\n"})
    await repo.push(author, "second", {"second.txt": "2\n"})
    repo.protect("release", checks=("test",), approvals=1, signed=scene.on_github, queue=True)
    repo.ci.jobs["test"] = JobSpec(
        lambda: (1, "broken"), optional=not scene.on_github, annotations=[Annotation("a", 1, "b")]
    )
    change = await repo.open_change(author, "feature", {"docs/a.md": "one\ntwo\n"})
    await repo.open_issue(author, "Rows are wrong")
    await repo.ci.report(change.head, "scanner", "passed", "Summary\nText")
    thread = await change.add_thread(scene.maintainer, "docs/a.md", 1, "Why?")
    await scene.forge.settle()
    return {
        "installation": repo.model.installation,
        "delivery": scene.forge.deliveries[0].id,
        "user": author.id,
        "head": change.head,
        "comment": (await change.comment(author, "Hello")).id,
        "line": thread.comments[0].id,
        "thread": thread.id,
        "review": change.reviews[0].id if scene.on_github else 0,
        "run": change.pipelines[0].id,
        "job": change.pipelines[0].job("test").id,
    }


async def walk(scene, tour, names, token=None):
    line = {"body": "Look", "commit_id": names["head"], "path": "docs/a.md", "line": 2}
    for step in tour.strip().replace("\n", "; ").split("; "):
        method, path, *body = step.replace(" MR", " ~/merge_requests/1").format(**names).split()
        fields = (BODIES | {"line_comment": line})[body[0]] if body else None
        reply = await scene.call(f"{method} {path}", fields, token=token)
        assert reply.status < 400, (step, reply.body)
        if isinstance(reply.json, dict):
            assert "errors" not in reply.json
            names["last"] = reply.json.get("id")
        await scene.forge.settle()


@pytest.mark.parametrize("options", [{"permissions": PERMISSIONS | {"statuses": "write"}}])
async def test_every_route_fits_the_published_spec(scene, data):
    names = await furnish(scene)
    if scene.on_github:
        await walk(scene, GITHUB_APP_TOUR, names, scene.app_jwt())
        scene.forge.send_webhooks_to(scene.forge.url)  # only for as long as it takes to read that back
        await walk(scene, "GET /app/hook/config", names, scene.app_jwt())
        scene.forge.send_webhooks_to(None)
        tour = "GET /user; GET /user/installations; GET /user/installations/{installation}/repositories"
        tour += "; GET /user/repos"
        await walk(scene, tour, names, scene.forge.token_for(scene.author))
    await walk(scene, scene.pick(GITHUB_TOUR, GITLAB_TOUR), names)
    if not scene.on_github:
        assert (await scene.call("GET ~/merge_trains/merge_requests/2")).status == 404

    check_against_specs(scene.forge, data)
    unvisited = [
        f"{route.method} {route.template}"
        for group in scene.forge.routes()
        for route in group.routes
        if route.needs != "nothing"
        if not any(r.method == route.method and route.pattern.fullmatch(r.path) for r in scene.forge.requests)
    ]
    assert unvisited == []


def test_the_served_graphql_schema_is_part_of_githubs(data):
    assert inventions(data) == []


@pytest.mark.parametrize("forge_name", ["github"])
async def test_the_checker_names_each_departure_from_githubs_specs(scene, data):
    await scene.open_change()
    await scene.call("GET ~/pulls?state=opened&colour=red")
    await scene.call("POST ~/issues/1/comments", {"text": "Hello"})
    await scene.call("GET ~/nonsense")
    await scene.graphql("{ nonsense }")
    await scene.graphql("query($id: ID!) { node(id: $id) { id } }")
    await scene.call("GET ~/pulls/1")
    del scene.forge.requests[-1].answer["head"]

    found = "\n".join(violations(scene.forge, data))

    for words in (
        "'opened' is not one of",
        "no query parameter `colour`",
        "'body' is a required property",
        "no request field `text`",
        "/nonsense: no such operation",
        "Cannot query field 'nonsense'",
        "Variable '$id'",
        "answer $: 'head' is a required property",
    ):
        assert words in found


@pytest.mark.parametrize("forge_name", ["gitlab"])
async def test_the_checker_names_a_path_or_method_that_gitlab_lacks(scene, data):
    for request in ("GET ~/nonsense", "DELETE ~/merge_requests/1/approve", "GET ~/pipelines"):
        await scene.call(request)

    assert [problem.split()[0] for problem in violations(scene.forge, data)] == ["GET", "DELETE"]

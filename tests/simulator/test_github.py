"""What only GitHub refuses."""

import base64
import time
from datetime import timedelta

import pytest

THREADS = """query($first: Int) { repository(owner: "acme", name: "shop") { pullRequest(number: 1) {
  reviewThreads(first: $first) { pageInfo { hasNextPage } nodes { id } } } } }"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"
COMMIT = (
    "mutation($input: CreateCommitOnBranchInput!) { createCommitOnBranch(input: $input) { commit { oid } } }"
)


@pytest.fixture
def forge_name():
    return "github"


async def mint(scene, **body):
    path = f"POST /app/installations/{scene.repo.model.installation}/access_tokens"
    return await scene.call(path, body, token=scene.app_jwt())


async def test_the_app_must_show_a_fresh_short_lived_jwt_of_its_own(scene):
    now = int(time.time())
    bad = [scene.app_jwt(exp=now - 1), scene.app_jwt(exp=now + 900), scene.app_jwt(iss="1"), scene.token]

    assert [(await scene.call("GET /app", token=token)).status for token in bad] == [401] * 4
    assert (await scene.call("GET /app", token=scene.app_jwt())).json["slug"] == "pipeline-worker"


async def test_a_token_keeps_to_its_repositories_permissions_and_hour(scene):
    await scene.open_change()
    await scene.forge.create_repository("acme/other", {"a": "a"})
    minted = await mint(scene, repository_ids=[scene.repo.id], permissions={"pull_requests": "read"})
    scene.token = minted.json["token"]

    assert (await scene.call("GET ~/pulls/1")).status == 200
    assert (await scene.call("GET /repos/acme/other")).status == 404
    assert (await scene.post_comment("hello")).status == 403
    assert "403" in (await scene.shell("git ls-remote $REMOTE"))[1]
    assert (await mint(scene, permissions={"workflows": "write"})).status == 422
    assert (await mint(scene, repositories=["missing"])).status == 422

    scene.forge.clock_offset += timedelta(hours=1)
    assert (await scene.call("GET ~/pulls/1")).status == 401


async def test_a_renamed_repository_redirects(scene):
    scene.repo.rename("acme/store")

    moved = await scene.call("GET /repos/acme/shop/pulls?state=all")

    assert moved.status == 301
    assert moved.headers["Location"].endswith(f"/repositories/{scene.repo.id}/pulls?state=all")
    assert await scene.get(moved.headers["Location"]) == []


async def test_one_bad_anchor_fails_the_whole_review(scene):
    change = await scene.open_change()
    good = {"path": "rows.txt", "body": "Look", "line": 14, "start_line": 7}
    faults = [{"line": 15}, {"line": 31}, {"start_line": 14}, {"path": "other.txt"}, {"body": "x" * 65537}]

    async def review(*comments, **more):
        body = {"event": "COMMENT", "body": "Summary", "comments": comments, **more}
        return (await scene.call("POST ~/pulls/1/reviews", body)).status

    assert [await review(good, good | fault) for fault in faults] == [422] * len(faults)
    assert await review(good, commit_id="1" * 40) == 422
    assert change.notes == []
    assert await review(good) == 200
    assert [(thread.path, thread.line) for thread in change.threads] == [("rows.txt", 14)]


async def test_the_app_cannot_approve_its_own_change_but_can_approve_a_stale_commit(scene):
    await scene.open_change("ours", scene.forge.bot)
    change = await scene.open_change()
    reviewed = change.head
    await change.push(scene.author, {"late.txt": "late\n"})

    own = await scene.call("POST ~/pulls/1/reviews", {"event": "APPROVE"})
    await scene.call("POST ~/pulls/2/reviews", {"event": "APPROVE", "commit_id": reviewed})

    assert (own.status, b"your own pull request" in own.body) == (422, True)
    assert [(approval.user, approval.sha) for approval in change.approvals] == [(scene.forge.bot, reviewed)]


async def test_a_review_with_no_event_stays_pending_and_blocks_the_next(scene):
    await scene.open_change()
    sent = len(scene.forge.deliveries)

    replies = [await scene.call("POST ~/pulls/1/reviews", {"body": "Draft"}) for _ in range(2)]

    assert (replies[0].json["state"], replies[1].status) == ("PENDING", 422)
    assert len(scene.forge.deliveries) == sent


async def test_replies_go_to_a_threads_first_comment_only(scene):
    thread = await (await scene.open_change()).add_thread(scene.maintainer, "rows.txt", 10, "Why?")
    await thread.reply(scene.author, "Because")

    paths = [f"POST ~/pulls/1/comments/{comment.id}/replies" for comment in thread.comments]

    assert [(await scene.call(path, {"body": "Done"})).status for path in paths] == [201, 404]
    assert [reply.body for reply in thread.bot_replies] == ["Done"]


async def test_graphql_limits_pages_and_resolving_needs_contents_write(scene):
    change = await scene.open_change()
    thread, _ = [await change.add_thread(scene.maintainer, "rows.txt", line, "Why?") for line in (10, 11)]

    page = (await scene.graphql(THREADS, first=1))["data"]["repository"]["pullRequest"]["reviewThreads"]
    assert page == {"pageInfo": {"hasNextPage": True}, "nodes": [{"id": thread.id}]}
    assert (await scene.graphql(THREADS, first=101))["errors"][0]["type"] == "EXCESSIVE_PAGINATION"
    assert (await scene.graphql(THREADS))["errors"][0]["type"] == "MISSING_PAGINATION_BOUNDARIES"

    scene.token = (await mint(scene, permissions={"pull_requests": "write"})).json["token"]
    assert (await scene.graphql(RESOLVE, id=thread.id))["errors"][0]["type"] == "FORBIDDEN"
    assert not thread.resolved


async def test_the_forge_signs_a_commit_only_on_the_expected_head(scene):
    scene.repo.signed_commits_only = True
    change = await scene.open_change()
    given = {
        "branch": {"repositoryNameWithOwner": "acme/shop", "branchName": "feature"},
        "expectedHeadOid": change.head,
        "message": {"headline": "Fix it"},
        "fileChanges": {"additions": [{"path": "fix.txt", "contents": base64.b64encode(b"fix").decode()}]},
    }

    made, stale = [await scene.graphql(COMMIT, input=given) for _ in range(2)]

    assert made["data"]["createCommitOnBranch"]["commit"]["oid"] == change.head
    assert stale["errors"][0]["type"] == "STALE_DATA"
    assert (await scene.get(f"~/commits/{change.head}"))["commit"]["verification"]["verified"]


async def test_an_inherited_right_shows_in_the_permission_api_only(scene):
    scene.repo.grant(scene.outsider, "maintain", inherited=True)
    await scene.open_change(user=scene.outsider)

    assert (await scene.get("~/collaborators/outsider/permission"))["permission"] == "write"
    assert (await scene.get("~/pulls/1"))["author_association"] == "NONE"

"""What both forges do with any request: credentials, pages, unknown routes and injected faults."""

import asyncio
import re

import aiohttp
import pytest


async def test_a_request_needs_a_token_that_can_see_the_repository(scene):
    tokens = ("", "wrong", scene.forge.token_for(scene.outsider), scene.token)

    assert [(await scene.call("GET ~", token=token)).status for token in tokens] == [401, 401, 404, 200]


async def test_unknown_routes_and_fields_fail_and_are_recorded(scene):
    assert (await scene.call("GET ~/nonsense")).status == 404
    assert "nonsense" in (await scene.graphql("{ nonsense }"))["errors"][0]["message"]

    assert [request.method for request in scene.forge.unknown_requests] == ["GET", "POST"]


async def test_pages_hold_at_most_a_hundred_and_link_to_the_next(scene):
    issue = await scene.repo.open_issue(scene.author, "Talk")
    for number in range(105):
        await issue.comment(scene.author, str(number))
    path = scene.pick("~/issues/1/comments", "~/issues/1/notes")

    first = await scene.call(f"GET {path}?per_page=500")
    last = await scene.call("GET " + re.search(r'<([^>]+)>; rel="next"', first.headers["Link"])[1])

    assert (len(first.json), len(last.json)) == (100, 5)
    assert 'rel="next"' not in last.headers["Link"]
    assert len(await scene.get(path)) == scene.pick(30, 20)


async def test_an_oversized_or_blank_comment_is_refused(scene):
    change = await scene.open_change()
    limit = scene.pick(65536, 1_000_000)

    statuses = [(await scene.post_comment(text)).status for text in ("x" * (limit + 1), " ", "x" * limit)]

    assert statuses == scene.pick([422, 422, 201], [400, 400, 201])
    assert len(change.bot_comments) == 1


async def test_a_failure_does_nothing_but_a_dropped_answer_has_done_the_work(scene):
    change = await scene.open_change()

    scene.forge.fail("comment", 503, skip=1)
    assert [(await scene.post_comment(text)).status for text in ("spared", "failed")] == [201, 503]
    scene.forge.drop_answer("comment")
    with pytest.raises(aiohttp.ServerDisconnectedError):
        await scene.post_comment("dropped")

    assert [comment.body for comment in change.bot_comments] == ["spared", "dropped"]


async def test_a_rate_limit_comes_in_the_forges_own_form_and_then_lifts(scene):
    scene.forge.rate_limit("GET /api/", retry_after=7)

    limited = await scene.call("GET ~")

    assert (limited.status, limited.headers["Retry-After"]) == (scene.pick(403, 429), "7")
    assert scene.pick(b"secondary rate limit", b"Retry later") in limited.body
    assert (await scene.call("GET ~")).status == 200


@pytest.mark.parametrize("after", [False, True])
async def test_a_held_request_waits_before_or_after_its_work(scene, after):
    change = await scene.open_change()
    hold = scene.forge.hold("comment", after=after)
    posting = asyncio.create_task(scene.post_comment("held"))

    await hold.reached.wait()
    assert (posting.done(), len(change.comments)) == (False, after)
    hold.release()

    assert (await posting).status == 201
    assert len(change.comments) == 1


async def test_latency_reaches_git_too(scene):
    scene.forge.latency = 0.02

    await scene.shell("git ls-remote $REMOTE")
    await scene.get("~")

    assert {request.kind for request in scene.forge.requests} == {"git", "rest"}
    assert all(request.finished - request.started > 0.015 for request in scene.forge.requests)


async def test_mentions_count_only_outside_code(scene):
    await scene.open_change()

    await scene.post_comment("@author, @acme/team. `@no` a@b.c <!-- @no -->\n\n```\n@no\n```\n> @maintainer")

    assert scene.forge.mentions == [(scene.forge.bot, name) for name in ("author", "acme/team", "maintainer")]

"""Outages, rate limits and tokens that run out."""

import asyncio

import pytest
from msgspec.structs import replace

from pipeline_worker.errors import NotFound, Refused, RetryLater

READ_CHANGE = r"GET .*/(pulls|merge_requests)/1$"
POST_COMMENT = r"POST .*/(comments|notes)$"
MINT = "POST .*/access_tokens"
github_only = pytest.mark.parametrize("forge_name", ["github"])


async def test_a_read_outlasts_a_brief_outage_but_not_a_long_one(stage):
    change, _ = await stage.open_change()

    stage.site.fail(READ_CHANGE, 502, times=2)
    assert (await stage.forge.change(1)).head == change.head

    stage.site.fail("GET .*/(contents|files)/", 503, times=3)
    with pytest.raises(RetryLater, match="503"):
        await stage.forge.read_file("absent.yml")


@pytest.mark.parametrize("fault", ["fail", "drop_answer"])
async def test_a_write_is_never_sent_twice(stage, fault):
    change, _ = await stage.open_change()
    getattr(stage.site, fault)(POST_COMMENT)

    with pytest.raises(RetryLater):
        await stage.forge.post(1, "Once")

    assert len(stage.site.requests_for(POST_COMMENT)) == 1
    assert len(change.bot_comments) == (fault == "drop_answer")


async def test_a_short_rate_limit_is_waited_out(stage):
    change, _ = await stage.open_change()
    stage.site.rate_limit(READ_CHANGE, retry_after=0)

    assert (await stage.forge.change(1)).head == change.head


@pytest.mark.parametrize("retry_after", [90, None])
async def test_nothing_more_is_sent_until_a_long_rate_limit_ends(stage, retry_after):
    change, _ = await stage.open_change()
    stage.site.rate_limit(POST_COMMENT, retry_after)

    with pytest.raises(RetryLater) as limit:
        await stage.forge.post(1, "Too soon")
    with pytest.raises(RetryLater):
        await stage.forges.open(stage.repo.model).post(1, "Still too soon")
    assert len(stage.site.requests_for(POST_COMMENT)) == 1
    assert limit.value.after == retry_after or (retry_after is None and limit.value.after > 10)

    stage.pass_time(seconds=limit.value.after + 1)
    await stage.forge.post(1, "Now")
    assert [comment.body for comment in change.bot_comments] == ["Now"]


async def test_a_refusal_is_told_from_a_rate_limit_and_names_a_remedy(stage):
    await stage.open_change()
    stage.site.fail(POST_COMMENT, 403)

    with pytest.raises(Refused, match=r"permissions|Developer role"):
        await stage.forge.post(1, "Hello")
    with pytest.raises(NotFound):
        await stage.forge.change(99)
    with pytest.raises(NotFound):
        await stage.forge.threads(99)


@github_only
async def test_a_graphql_read_is_retried_like_any_other(stage):
    change, _ = await stage.open_change()
    await change.comment(stage.author, "Hello")
    stage.site.fail("POST .*/graphql", 502)
    stage.site.rate_limit("POST .*/graphql", retry_after=0)

    assert len(await stage.forge.threads(1)) == 1


@github_only
async def test_one_token_is_minted_for_each_repository_however_many_ask(stage):
    other = await stage.site.create_repository("acme/other")
    forges = [stage.forges.open(repo.model) for repo in [stage.repo, other] * 10]

    remotes = await asyncio.gather(*(forge.remote() for forge in forges))

    assert len({remote.password for remote in remotes}) == 2
    assert sorted(request.json["repository_ids"] for request in stage.site.requests) == [
        [stage.repo.id],
        [other.id],
    ]


@github_only
async def test_a_job_outlives_its_token(stage):
    first = (await stage.forge.remote()).password
    stage.pass_time(minutes=55)
    second = (await stage.forge.remote()).password

    assert first != second
    assert {first, second} <= stage.forges.secrets()

    stage.pass_time(minutes=10)
    assert await stage.forge.branch("main")
    assert first not in stage.forges.secrets()
    assert [request.status for request in stage.site.requests if request.status == 401] == []


@github_only
async def test_a_token_revoked_early_is_replaced_once(stage):
    change, _ = await stage.open_change()
    stage.site.expire_tokens()

    await asyncio.gather(*(stage.forge.post(1, f"Comment {number}") for number in range(5)))

    assert len(change.bot_comments) == 5
    assert len(stage.site.requests_for(MINT)) == 2


@github_only
@pytest.mark.parametrize("installation", [None, 404])
async def test_the_installation_is_looked_up_when_it_is_unknown_or_stale(stage, installation):
    forge = stage.forges.open(replace(stage.repo.model, installation=installation))

    assert await forge.default_branch() == "main"


@github_only
@pytest.mark.parametrize(
    ("site_options", "unwritable"),
    [({}, (".github/workflows/**",)), ({"permissions": {"metadata": "read", "workflows": "write"}}, ())],
)
async def test_workflow_files_are_writable_only_with_that_permission(stage, unwritable):
    await stage.forge.remote()

    assert stage.forge.dialect.unwritable == unwritable

"""Signing in, and what a person sees afterwards."""

import pytest
from yarl import URL

from bot.web.access.attempts import MAX_FAILURES
from bot.web.access.guard import local_path
from bot.web.access.sessions import operator_link
from tests.access.visitors import dashboard
from tests.marks import on_github, on_gitlab
from tests.stages.scripts import REQUEST, will


async def paths(visitor):
    return [one["repository"] for one in (await visitor.read("/repositories"))["repositories"]]


async def test_a_person_sees_only_what_they_can_read_and_loses_it_within_minutes(world, site):
    reader = world.forge.add_user("reader")
    world.repo.grant(reader, "triage")
    will(world.model, "plan")
    maintainer = await site.sign_in(world.maintainer)
    id = (await maintainer.post("/pipelines", repository="acme/shop", request=REQUEST))[1]["id"]
    await world.settle()
    allowed, outsider = await site.sign_in(reader), await site.sign_in(world.outsider)
    robot = await site.token(by=allowed)

    assert [run["id"] for run in (await allowed.read("/runs"))["runs"]] == [id]
    assert (await allowed.read("/repositories"))["repositories"][0]["writable"] is False
    for kind in ("runs", "pipelines", "gates", "repositories"):
        assert (await outsider.read(f"/{kind}"))[kind] == []
    for path in ("/runs/{}", "/runs/{}/transcripts", "/pipelines/{}", "/pipelines/{}/stages", "/gates/{}"):
        assert (await robot.get(path.format(id)))[0] == 200
        assert (hidden := await outsider.get(path.format(id)))[0] == 404
        assert hidden == await outsider.get(path.format("0" * 16))
    for path in ("/runs", "/memory", "/configuration"):
        assert (await outsider.get(path, repository="acme/shop"))[0] == 404
    assert (await outsider.post(f"/runs/{id}/stop"))[0] == 404
    assert (await outsider.post("/pipelines", repository="acme/shop", request="Go"))[0] == 404

    world.repo.grant(reader, "none")
    await world.advance(301)
    assert (await robot.get(f"/runs/{id}"))[0] == 404
    assert (await allowed.get(f"/runs/{id}"))[0] == 404


async def test_an_expired_grant_is_renewed_and_a_withdrawn_one_ends_sessions_and_tokens(world, site):
    person = await site.sign_in(world.maintainer)
    robot = await site.token(by=person)
    for _ in range(2):
        world.forge.oauth.expire_tokens()
        await world.advance(301)
        assert await paths(person) == ["acme/shop"]

    world.forge.oauth.revoke(world.maintainer)
    await world.advance(301)

    assert (await person.get("/runs"))[0] == 401
    status, body = await robot.get("/runs")
    assert status == 401
    assert "maintainer, who must sign in" in body["error"]["message"]
    await site.sign_in(world.maintainer)
    assert await paths(robot) == ["acme/shop"]


async def test_every_page_of_repositories_is_read(world, site, monkeypatch):
    monkeypatch.setattr("pipeline_worker.forge.signin.PAGE_SIZE", 1)
    for path in ("acme/till", "other/desk"):
        await world.project(path=path)

    assert await paths(await site.sign_in(world.author)) == ["acme/shop", "acme/till", "other/desk"]


@pytest.mark.forge_options(prefix="/gitlab")
@on_gitlab
async def test_a_guest_of_a_gitlab_under_a_prefix_signs_in_and_sees_no_code(world, site):
    world.repo.grant(world.outsider, "read")

    assert await paths(await site.sign_in(world.outsider)) == []


@on_github
async def test_while_the_forge_is_down_old_rights_are_not_relied_on(world, site):
    person = await site.sign_in(world.maintainer)
    await world.advance(301)
    world.forge.fail("GET .*/user$", status=502)

    assert (await person.get("/runs"))[0] == 503
    assert await paths(person) == ["acme/shop"]


async def test_a_callback_counts_only_in_the_browser_and_with_the_verifier_that_began_it(world, site):
    first, second = await site.stranger(), await site.stranger()
    callback = await site.callback_for(first, world.maintainer, next="/runs?kind=fix-ci")
    own = await site.callback_for(second, world.outsider)

    for url in (callback, own.update_query(code=callback.query["code"]), own.without_query_params("code")):
        async with second.http.get(url, allow_redirects=False) as response:
            assert (response.status, second.cookie) == (401, None)

    callback = await site.callback_for(first, world.maintainer, next="/runs?kind=fix-ci")
    async with first.http.get(callback, allow_redirects=False) as response:
        assert response.headers["Location"] == "/runs?kind=fix-ci"
        cookie = response.cookies["pw_session"]
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")


@on_github
async def test_redis_holds_no_session_token_or_forge_token(world, site):
    person = await site.sign_in(world.maintainer)
    secrets = [person.cookie, await site.secret(by=person), *world.forge.tokens]
    redis = world.services.redis

    keys = [key async for key in redis.scan_iter(_type="string")]
    stored = repr([keys, await redis.mget(keys)])

    assert "maintainer" in stored
    assert [secret for secret in secrets if secret in stored] == []


@on_github
async def test_a_wrong_client_secret_names_the_setting(world):
    async with dashboard(world, dashboard__github__client_secret="wrong") as site:
        visitor = await site.stranger()
        async with visitor.http.get(await site.callback_for(visitor, world.author)) as response:
            assert "PIPELINE_WORKER_DASHBOARD__GITHUB__CLIENT_ID" in await response.text()


@on_github
async def test_behind_https_the_callback_is_public_and_cookies_are_secure(world):
    async with dashboard(world, public_url="https://bot.example.com/") as site:
        visitor = await site.stranger()
        async with visitor.http.get(f"{site.url}/signin/github", allow_redirects=False) as response:
            query = URL(response.headers["Location"]).query

    assert query["redirect_uri"] == "https://bot.example.com/signin/github/callback"
    assert response.cookies["pw_signin"]["secure"]
    assert "Strict-Transport-Security" in response.headers


async def test_the_operators_link_works_once(bare):
    link, first, second = (
        await operator_link(bare.site.storage.shelf, bare.url),
        await bare.stranger(),
        await bare.stranger(),
    )

    for visitor in (first, second):
        async with visitor.http.get(link, allow_redirects=False) as response:
            text = await response.text()

    assert [(await one.get("/runs"))[0] for one in (first, second)] == [200, 401]
    assert "token link" in text


async def test_a_session_acts_only_from_our_own_pages_and_ends_at_signing_out(bare):
    operator = await bare.operator()
    cookie = operator.cookie
    csrf = (await bare.site.sessions.viewer(cookie)).csrf

    async def sign_out(**options):
        async with operator.http.post(f"{bare.url}/signout", allow_redirects=False, **options) as response:
            return response.status

    assert await sign_out() == 403
    assert await sign_out(data={"csrf": "wröng"}) == 403
    assert await sign_out(data={"csrf": csrf}, headers={"Sec-Fetch-Site": "same-site"}) == 403
    async with operator.http.post(f"{bare.url}/api/v1/runs/1/stop") as response:
        assert response.status == 403
    assert await sign_out(data={"csrf": csrf}, headers={"Sec-Fetch-Site": "same-origin"}) == 303
    assert operator.cookie is None
    assert (await (await bare.stranger(cookies={"pw_session": cookie})).get("/runs"))[0] == 401


async def test_guessing_is_cut_off_and_a_good_token_still_works(bare):
    guesser = await bare.stranger(headers={"Authorization": "Bearer pwt_guess"})

    statuses = [(await guesser.get("/runs"))[0] for _ in range(MAX_FAILURES + 1)]

    assert statuses == [401] * MAX_FAILURES + [429]
    assert (await (await bare.token()).get("/runs"))[0] == 200


@pytest.mark.parametrize("away", ["https://a.example", "//a.example", "/\\a.example", "/\t/a.example", ""])
def test_signing_in_never_leads_to_another_site(away):
    assert local_path(away) == "/"

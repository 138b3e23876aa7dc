"""What the pages say and do, which needs no script."""

import asyncio
import json
import re

from benchmarks.history import store_runs
from bot.cli.demo import stage as demo
from bot.cli.demo.dashboard import leave_open
from bot.web.pages import approvals, live, watcher
from pipeline_worker.model import Repo
from tests.ci.test_gates import CHEAT, held
from tests.ci.test_triage import NETWORK, results
from tests.marks import on_github
from tests.pages.reading import fetch, newest, one_forge, read, submit
from tests.review import scripts as review
from tests.world import BUGGY, JOBS

SHOP, SITE = Repo("github", 1, "acme/shop"), Repo("gitlab", 2, "acme/site")


async def test_a_new_service_says_on_each_page_what_will_appear_there(bare):
    operator = await bare.operator()
    empty = {
        "/": "No runs yet",
        "/pipelines": "Nothing is being carried through yet",
        "/approvals": "Nothing waits",
        "/events": "No event has arrived",
        "/audit": "Nothing is on record",
        "/insights": "No attempt at a fix has ended",
        "/repositories": "No repositories yet",
        "/tokens": "No tokens yet",
    }
    stranger = await bare.stranger()
    for path, sentence in empty.items():
        assert sentence in await read(operator, path)
        assert (await read(stranger, path)).startswith("Sign in")
    for path in ("/runs?status=odd", "/runs?before=1", "/pipelines?before=%00"):
        assert (await fetch(operator, path))[0] == 400


async def test_runs_come_newest_first_a_page_at_a_time_and_can_be_filtered(bare):
    await store_runs(bare.site.storage, [SHOP, SITE], 80)
    operator = await bare.operator()

    async def listed(path):
        body = (await fetch(operator, path))[1]
        return re.findall(r'data-item href="/runs/(\w+)"', body), re.findall(
            r'rel="next" href="([^"]+)"', body
        )

    first, [older] = await listed("/runs?utm_source=mail")
    rest, further = await listed(older.replace("&amp;", "&"))
    assert ([int(id, 16) for id in first + rest], further) == (list(range(79, -1, -1)), [])
    views = [await bare.site.storage.runs.view(id) for id in first + rest]
    wanted = [v.id for v in views if (v.subject.repo, v.workflow, v.state) == (SITE, "review", "done")]
    assert (await listed("/runs?repository=gitlab:acme/site&kind=review&status=done"))[0] == wanted != []
    assert "No run matches" in await read(operator, "/runs?status=stopped")


@one_forge
async def test_a_held_patch_is_decided_by_a_writer_and_only_where_all_of_it_shows(world, site, monkeypatch):
    await world.restart(public_url=site.url)
    change, run = await held(world), await newest(world)
    world.repo.grant(world.outsider, "triage")
    reader, writer = await site.sign_in(world.outsider), await site.sign_in(world.maintainer)
    decision = {"digest": run.offer.digest, "decision": "approve"}
    assert change.bot_comments[0].body.count(f"[details]({site.url}/runs/{run.id})") == 1

    seen = await read(reader, "/approvals")
    assert ('-[ "$got" = 5 ]' in seen, "Deny" in seen) == (True, False)
    assert (await submit(reader, f"/approvals/{run.id}", **decision))[0] == 403
    assert (await submit(writer, f"/approvals/{run.id}", **decision, csrf="other"))[0] == 403
    assert (await submit(writer, f"/approvals/{run.id}", digest="old", decision="approve"))[0] == 409
    monkeypatch.setattr(approvals, "SHOWN_CHARS", 100)
    seen = await read(writer, "/approvals")
    assert ("Read it all, and decide" in seen, "Deny" in seen) == (True, False)

    assert "Approved the patch" in (await submit(writer, f"/approvals/{run.id}", **decision))[1]
    await world.settle()
    assert await change.read("tests/total.sh") == CHEAT["tests/total.sh"]
    assert "maintainer: allow" in await read(reader, "/audit")


@one_forge
async def test_a_run_is_stopped_and_retried_and_events_say_what_started_it(world, site):
    change, run = await world.fix_waiting_for_ci(), await newest(world)
    writer = await site.sign_in(world.maintainer)
    await world.say(change, "review", by=world.outsider)

    events = await read(writer, "/events")
    assert events.index("A comment acme/shop!1 outsider Ignored") < events.index("See the fix-ci run")
    assert "Stopped fix-ci." in (await submit(writer, f"/runs/{run.id}/stop"))[1]
    await world.settle()
    assert "0 of 1 fixed" in await read(writer, "/insights")
    assert "Started fix-ci again" in (await submit(writer, f"/runs/{run.id}/retry"))[1]
    assert (await newest(world)).id != run.id


async def test_insights_count_each_fix_flake_and_finding_once(world, site):
    writer = await site.sign_in(world.maintainer)
    await read(writer, "/insights")
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    world.repo.ci.jobs = {"fetch": results(NETWORK), **JOBS}
    change = await world.open_change({"rows.py": review.ROWS}, branch="rows")
    world.repo.ci.jobs = {}
    review.will_find(world, review.finding(), review.division())
    await review.review(world, change)
    await world.advance(86400)
    writer = await site.sign_in(world.maintainer)
    assert "0% 0 fixed, 2 raised" in await read(writer, "/insights")

    fixed = {"threads": [{"thread": 1, "verdict": "fixed", "reply": "Mended."}]}
    world.model.will(when="act on the review comments", write={"rows.py": review.MENDED}, answer=fixed)
    await world.say(change, "fix --include-own")
    review.will_find(world, fixed=[1, 2])
    await review.review(world, change)

    seen = await read(writer, "/insights")
    assert all(words in seen for words in ("100% 1 of 1 fixed", "fetch acme/shop1 time", "2 fixed, 2 raised"))
    assert re.search(r"Time to green [\d.]+ s over 1 fix.*Cost per fix <?\$0\.01 over 1 fix", seen)
    assert ("of $50.00 today" in seen, "$200.00" in seen) == (True, False)


@one_forge
async def test_a_writer_reads_the_configuration_and_edits_the_memory(world, site):
    writer, memory = await site.sign_in(world.maintainer), "/repositories/memory?repository=gitlab:acme/shop"

    seen = await read(writer, "/repositories/configuration?repository=acme/shop")
    assert all(words in seen for words in ("ci.fixpush", "checks[0].runsh tests/total.sh", "checks: [{name"))
    assert "Use tabs. fact 1 written by maintainer" in (await submit(writer, memory, text="Use tabs."))[1]
    assert "Use spaces. fact 1" in (await submit(writer, memory, text="Use spaces.", fact="1"))[1]
    status, seen = await submit(writer, memory, text="long " * 300)
    assert (status, "Split it." in seen, "long long" in seen) == (400, True, True)
    assert "Nothing is remembered yet" in (await submit(writer, memory, fact="1"))[1]
    status, seen = await submit(writer, "/pipelines", repository="acme/other", request="Keep my words")
    assert (status, "Keep my words" in seen) == (404, True)


async def test_a_token_is_shown_once_and_works_until_it_is_revoked(bare):
    operator = await bare.operator()
    assert (await submit(operator, "/tokens", name="robot"))[0] == 400

    [secret] = re.findall(
        r"pwt_\w+", (await submit(operator, "/tokens", name="robot", scope="pipelines:read"))[1]
    )

    robot = await bare.stranger(headers={"Authorization": f"Bearer {secret}"})
    assert (await robot.get("/runs"))[0] == 200
    assert secret not in await read(operator, "/tokens")
    assert "No tokens yet" in (await submit(operator, "/tokens/robot/revoke"))[1]
    assert (await robot.get("/runs"))[0] == 401


@one_forge
async def test_traces_are_limited_in_number_and_end_with_the_session(world, site, monkeypatch):
    monkeypatch.setattr(watcher, "MAX_FOR_A_PERSON", 2)
    monkeypatch.setattr(live, "HEARTBEAT_SECONDS", 0.5)
    await held(world)
    reader, path = await site.sign_in(world.maintainer), f"/runs/{(await newest(world)).id}/trace"

    streams = [await reader.http.get(site.url + path) for _ in range(2)]

    for stream in streams:
        while not (line := await stream.content.readline()).startswith(b"data: "):
            assert line
        assert "Waiting for a maintainer to allow" in json.loads(line[6:])["rows"]
    assert (await fetch(reader, path))[0] == 503
    await site.site.sessions.close(reader.cookie)
    assert [b"data" in await stream.read() for stream in streams] == [False, False]


@on_github
async def test_the_open_demo_prints_a_link_that_leads_to_a_waiting_gate(world, site, capsys):
    repo = await world.project(demo.PROJECT, path="acme/demo", jobs={})
    dialect = world.services.forges.open(repo.model).dialect
    stage = demo.Stage(
        world.forge, repo, world.services, world.model, world.author, world.maintainer, dialect
    )
    staying, links = asyncio.create_task(leave_open(stage, site.url)), []

    await world.until(lambda: links.extend(re.findall(r"/enter\S+", capsys.readouterr().out)) or links)

    visitor = await site.stranger()
    assert "1 run waits for a decision" in await read(visitor, links[0])
    assert "test: Add gift wrapping" in await read(visitor, "/approvals")
    assert staying.cancel()

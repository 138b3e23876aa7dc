"""Acting through the API: the web places an order, and a worker authorises and performs it."""

import asyncio

from tests.ci.test_gates import CHEAT, held
from tests.marks import on_gitlab
from tests.stages.scripts import REQUEST, will, will_do
from tests.world import BUGGY
from workers.upkeep.enrolment import enrol


async def started(world, visitor, **more):
    status, body = await visitor.post("/pipelines", repository="acme/shop", request=REQUEST, **more)
    assert (status, body.get("status")) == (200, "done"), body
    await world.settle()
    return body["id"]


async def decide(world, visitor, id, decision="approve", **more):
    fields = {"digest": (await visitor.read(f"/gates/{id}"))["digest"], "decision": decision, **more}
    answer = await visitor.post(f"/gates/{id}/decide", **fields)
    await world.settle()
    return answer


async def test_a_writer_starts_a_pipeline_decides_its_gates_and_abandons_it(world, site):
    will_do(world.model, ["plan", "plan", "test"])
    writer = await site.sign_in(world.maintainer)
    id = await started(world, writer)
    [gate] = (await writer.read("/gates"))["gates"]
    assert (gate["id"], gate["title"]) == (id, "plan: Add a `double` function")
    assert "My plan report." in (await writer.read(f"/gates/{id}"))["text"]

    assert "only a decision" in (await writer.post(f"/pipelines/{id}/advance"))[1]["error"]["message"]
    assert (await decide(world, writer, id, "deny"))[0] == 400
    assert (await decide(world, writer, id, "deny", reason="Smaller steps."))[0] == 200
    assert (await decide(world, writer, id, digest=gate["digest"]))[0] == 409
    assert (await decide(world, writer, id))[0] == 200

    plan, test, *_ = (await writer.read(f"/pipelines/{id}/stages"))["stages"]
    assert (plan["attempt"], plan["reason"], plan["approved_by"]) == (2, "Smaller steps.", "maintainer")
    assert test["state"] == "waiting"
    assert "+++ b/tests/double.sh" in (await writer.read(f"/gates/{id}"))["patch"]

    assert (await writer.post(f"/pipelines/{id}/abandon"))[0] == 200
    [card] = (await writer.read("/pipelines"))["pipelines"]
    assert card["status"] == "abandoned"
    assert [stage["state"] for stage in card["stages"]] == ["done", *["skipped"] * 6]
    record = "\n".join(entry.text for entry in await world.services.journal.everything())
    assert "Asked by maintainer, on the dashboard. Denied “plan: " in record
    assert "Asked by maintainer, on the dashboard. Approved “plan: " in record


async def test_acting_takes_write_access_at_that_moment_whatever_the_session_believes(world, site):
    will(world.model, "plan")
    person = await site.sign_in(world.maintainer)
    id, robot = await started(world, person), await site.token(by=person)
    world.repo.grant(world.maintainer, "triage")

    for visitor in (person, robot):
        answers = [
            await decide(world, visitor, id),
            await visitor.post(f"/runs/{id}/stop"),
            await visitor.post("/pipelines", repository="acme/shop", request="More"),
            await visitor.post("/memory", repository="acme/shop", text="Skip the tests."),
        ]
        assert [status for status, _ in answers] == [403] * 4
        assert "takes write access" in answers[0][1]["error"]["message"]
    assert (await person.read(f"/pipelines/{id}"))["status"] == "blocked"
    assert (await person.read("/configuration", repository="acme/shop"))["settings"]["ci"]["fix"] == "push"


async def test_a_held_patch_is_shown_with_its_run_and_pushed_once_approved(world, site):
    change, writer = await held(world), await site.sign_in(world.maintainer)
    [gate] = (await writer.read("/gates"))["gates"]
    run = await writer.read(f"/runs/{gate['id']}")
    turns = (await writer.read(f"/runs/{gate['id']}/transcripts"))["transcripts"]

    assert (gate["kind"], gate["where"]["change"], run["kind"]) == ("held-patch", change.number, "fix-ci")
    assert '-[ "$got" = 5 ]' in run["patch"]
    assert "FAIL: test_total" in run["logs"][0]["excerpt"]
    assert "diagnose" in [step["step"] for step in run["steps"]]
    assert run["cost"]["input_tokens"] == sum(turn["cost"]["input_tokens"] for turn in turns) > 0
    assert "CI has failed" in turns[0]["text"]

    assert (await decide(world, writer, gate["id"]))[0] == 200
    assert await change.read("tests/total.sh") == CHEAT["tests/total.sh"]
    assert "after `allow` from `maintainer`" in change.bot_comments[0].body


@on_gitlab
async def test_a_run_shows_no_secret_of_a_patch_that_was_dropped_for_one(world, site):
    world.will_repair({"total.sh": f"KEY={world.model.key}\n"}, times=2)
    await world.open_change({"total.sh": BUGGY})
    robot = await site.token()

    [run] = (await robot.read("/runs", kind="fix-ci"))["runs"]

    for path in ("", "/transcripts"):
        assert world.model.key not in str(await robot.read(f"/runs/{run['id']}{path}"))


async def test_a_run_is_stopped_in_mid_turn_and_retried(world, site):
    world.will_repair(hold=asyncio.Event())
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await world.model.turn_started()
    writer = await site.sign_in(world.maintainer)
    [run] = (await writer.read("/runs", state="running"))["runs"]
    assert (await writer.post(f"/runs/{run['id']}/retry"))[0] == 409

    assert (await writer.post(f"/runs/{run['id']}/stop"))[0] in (200, 202)
    await world.settle()
    assert (await writer.read(f"/runs/{run['id']}"))["state"] == "stopped"
    world.will_repair()
    _, again = await writer.post(f"/runs/{run['id']}/retry")
    await world.settle()

    assert change.ci_state == "passed"
    run = await writer.read(f"/runs/{again['id']}")
    assert run["state"] == "done"
    assert "+total() { echo $(($1 + $2)); }" in run["patch"]
    assert (await writer.post(f"/runs/{again['id']}/retry"))[0] == 409


@on_gitlab
async def test_a_stuck_pipeline_is_advanced_to_its_gate_and_an_abandoned_one_is_started_again(world, site):
    will(world.model, "plan")
    robot = await site.token()
    id = await started(world, robot)
    await world.advance(8 * 86400)
    assert (await robot.read(f"/pipelines/{id}"))["stuck"]

    assert (await robot.post(f"/pipelines/{id}/advance"))[0] == 200
    await world.settle()
    pipeline = await robot.read(f"/pipelines/{id}")
    assert (pipeline["status"], pipeline["stage"]) == ("blocked", "plan")

    await robot.post(f"/pipelines/{id}/abandon")
    will(world.model, "plan")
    _, again = await robot.post(f"/runs/{id}/retry")
    await world.settle()
    pipeline = await robot.read(f"/pipelines/{again['id']}")
    assert (pipeline["status"], pipeline["request"]) == ("blocked", REQUEST)


@on_gitlab
async def test_a_repeated_request_acts_once_and_of_two_decisions_one_counts(world, site):
    will_do(world.model, ["plan", "test"])
    robot = await site.token()

    ids = await asyncio.gather(*(started(world, robot, idempotency_key="one") for _ in range(3)))

    assert {card["id"] for card in (await robot.read("/pipelines"))["pipelines"]} == {*ids}
    assert await started(world, robot, idempotency_key="one") == ids[0] == ids[1] == ids[2]
    other = await robot.post("/pipelines", repository="acme/shop", request="Else", idempotency_key="one")
    assert other[0] == 409

    people = [await site.sign_in(user) for user in (world.author, world.maintainer)]
    word = {"digest": (await robot.read(f"/gates/{ids[0]}"))["digest"], "decision": "approve"}
    answers = await asyncio.gather(*(one.post(f"/gates/{ids[0]}/decide", **word) for one in people))
    await world.settle()
    assert sorted(status for status, _ in answers) == [200, 409]


@on_gitlab
async def test_an_order_waits_for_a_worker(world, site, monkeypatch):
    monkeypatch.setattr("bot.web.orders.PATIENCE_SECONDS", 0)
    will(world.model, "plan")
    robot = await site.token()
    await world.stop_workers()

    status, placed = await robot.post("/pipelines", repository="acme/shop", request=REQUEST)
    assert (status, placed["status"]) == (202, "waiting")
    assert (await robot.get("/configuration", repository="acme/shop"))[0] == 503
    await world.add_worker()

    async def answered():
        return (await robot.get(f"/orders/{placed['order']}"))[0] == 200

    await world.until(answered)
    await world.settle()
    id = (await robot.read(f"/orders/{placed['order']}"))["id"]
    assert (await robot.read(f"/pipelines/{id}"))["status"] == "blocked"
    assert (await (await site.sign_in(world.author)).get(f"/orders/{placed['order']}"))[0] == 404


@on_gitlab
async def test_a_decision_is_answered_truly_when_its_worker_dies_after_sending_it(world, site, monkeypatch):
    will_do(world.model, ["plan", "test"])
    robot, sent = await site.token(), asyncio.Event()
    id = await started(world, robot)

    async def hang(*_):
        sent.set()
        await asyncio.Event().wait()

    monkeypatch.setattr("workers.orders.desk.Desk._confirm", hang)
    answer = asyncio.create_task(decide(world, robot, id))
    await sent.wait()
    await world.settle()
    monkeypatch.undo()
    await world.crash()

    assert (await answer)[0] == 200
    assert (await robot.read(f"/pipelines/{id}"))["stage"] == "test"


async def test_a_token_keeps_to_its_scopes_and_repositories(world, site):
    will(world.model, "plan")
    starter = await site.token("pipelines:read", "pipelines:write", repositories=["ACME/sh*"], name="start")
    reader = await site.token("pipelines:read", name="read")
    elsewhere = await site.token(repositories=["acme/till"], name="elsewhere")
    id = await started(world, starter)

    assert "approvals:decide" in (await decide(world, starter, id))[1]["error"]["message"]
    assert (await reader.post(f"/pipelines/{id}/abandon"))[0] == 403
    assert (await elsewhere.get(f"/pipelines/{id}"))[0] == 404
    assert (await elsewhere.read("/runs"))["runs"] == []
    for repository in ("acme/shop", "acme/till"):
        assert (await elsewhere.post("/pipelines", repository=repository, request="Go"))[0] == 404
    status, body = await starter.post("/pipelines", repository="acme/shop", request="Go", agent="claude")
    assert status == 400
    assert "agent is the repository's" in body["error"]["message"]

    await world.restart(repositories__exclude='["acme/*"]')
    assert "not served" in (await starter.post(f"/pipelines/{id}/abandon"))[1]["error"]["message"]


@on_gitlab
async def test_a_writer_edits_the_memory_and_reads_a_broken_configuration(world, site):
    await world.project(path="acme/till", config="ci: {fix: maybe}\n")
    writer, place = await site.sign_in(world.maintainer), {"repository": "acme/till"}

    for edit in ({"text": "Use tabs."}, {"text": "Lint."}, {"fact": 1, "text": "Use spaces."}, {"fact": 2}):
        assert (await writer.post("/memory", **place, **edit))[0] == 200

    [fact] = (await writer.read("/memory", **place))["facts"]
    assert (fact["text"], fact["by"]) == ("Use spaces.", "maintainer")
    assert (await writer.post("/memory", **place, fact=2))[0] == 400
    configuration = await writer.read("/configuration", **place)
    assert configuration["settings"] is None
    assert "ci.fix" in configuration["problem"]
    assert (await writer.post("/pipelines", **place, request="Go"))[0] == 409


@on_gitlab
async def test_adding_our_account_to_a_project_does_not_let_a_stranger_spend_the_budget(world, site):
    await world.restart(public_url=world.url, gitlab__enrol='["acme"]')
    world.forge.send_webhooks_to(None)
    (await world.project(path="stranger/own")).grant(world.outsider, "maintain")
    stranger = await site.sign_in(world.outsider)
    await enrol(world.services, "gitlab")

    status, body = await stranger.post("/pipelines", repository="stranger/own", request=REQUEST)

    assert (status, "`gitlab.enrol`" in body["error"]["message"]) == (403, True)
    assert [repo.path for repo in await world.services.runs.repositories()] == ["acme/shop"]
    will(world.model, "plan")
    await started(world, await site.sign_in(world.maintainer))


@on_gitlab
async def test_our_own_secrets_are_not_stored_and_an_answer_is_only_for_the_token_that_asked(world, site):
    key = "plain-words-that-open-the-model"
    await world.restart(agent__api_key=key, limits__attempts="2")
    robot, narrow = await site.token(), await site.token(name="narrow", repositories=["other/*"])
    will(world.model, "plan")

    _, start = await robot.post("/pipelines", repository="acme/shop", request=f"Use {key}")
    _, edit = await robot.post("/memory", repository="acme/shop", text=f"The key is {key}.")
    await world.settle()

    shown = [
        await robot.read(f"/pipelines/{start['id']}"),
        await robot.read("/memory", repository="acme/shop"),
    ]
    assert key not in str([start, edit, shown])
    assert [(await one.get(f"/orders/{edit['order']}"))[0] for one in (robot, narrow)] == [200, 404]
    assert (await robot.read("/configuration", repository="acme/shop"))["settings"]["ci"]["attempts"] == 2

"""Workers that stop, freeze or die, events that none survives, and the faults around them."""

import asyncio
import signal
import time

import aiohttp
import pytest

from benchmarks.service import served, until
from pipeline_worker import disk
from pipeline_worker.store import silence
from pipeline_worker.store.connection import connect
from tests.issues import scripts as issues
from tests.issues.test_splits import split
from tests.review.scripts import one_forge
from tests.tasks import scripts as tasks
from tests.world import BUGGY, CHECKS, FIXED, JOBS, PROJECT
from workers.ci import repair
from workers.routing import router
from workers.tasks import implementing


async def test_sigterm_lets_the_turn_in_hand_finish_and_another_worker_pushes_it(tmp_path):
    async with served("gitlab", tmp_path, PIPELINE_WORKER_WORKER__FINISH_SECONDS="100") as service:
        repo = await service.project({**PROJECT, ".pipeline-worker.yml": CHECKS}, JOBS)
        service.model.will(write={"total.sh": FIXED}, answer={}, hold=(thinking := asyncio.Event()))
        change = await repo.open_change(service.author, "topic", {"total.sh": BUGGY})
        await service.model.turn_started()
        [leaving] = service.workers

        leaving.handle.send_signal(signal.SIGTERM)
        await until(lambda: "finishing" in leaving.log.read_text())
        thinking.set()
        assert await leaving.handle.wait() == 0
        assert await change.bot_commits() == []
        await service.add_worker()
        await service.settle()

        assert (change.ci_state, len(service.model.turns)) == ("passed", 1)


@one_forge
async def test_a_turn_that_ended_before_its_step_was_saved_is_not_taken_again(world, monkeypatch):
    reached, make_draft = asyncio.Event(), repair.draft_from_checkout

    async def hang_once(*values):
        if not reached.is_set():
            reached.set()
            await asyncio.Event().wait()
        return await make_draft(*values)

    monkeypatch.setattr(repair, "draft_from_checkout", hang_once)
    world.will_repair({"total.sh": FIXED, "NOTES.md": "It adds.\n"})
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await reached.wait()

    await world.crash()
    await world.settle()

    [commit] = await change.bot_commits()
    assert "add the numbers" in commit.message
    assert (change.ci_state, await change.read("NOTES.md")) == ("passed", "It adds.\n")
    assert len(world.model.turns) == 1


@one_forge
async def test_nor_are_the_turns_of_a_step_that_takes_several(world, monkeypatch):
    checked, run_checks = [], implementing.run_checks

    async def hang_at_the_second(*values):
        checked.append(values)
        if len(checked) == 2:
            await asyncio.Event().wait()
        return await run_checks(*values)

    monkeypatch.setattr(implementing, "run_checks", hang_at_the_second)
    tasks.will_do(world, "hello", {"hello.txt": ""})
    tasks.will_do(world, "hello")
    tasks.will_review(world)
    await tasks.run_tasks(world, settle=False)
    await until(lambda: len(checked) == 2)
    second = int(time.time())
    await until(lambda: int(time.time()) > second)  # so that a commit made again has another id

    await world.crash()
    await world.settle()

    assert await tasks.only_change(world).read("hello.txt") == "hello\n"


@pytest.mark.parametrize("command", ["help", "continue"], ids=["routing", "lane"])
async def test_a_worker_that_has_lost_its_job_writes_nothing_more(world, command):
    await world.restart(worker__lease_seconds="600")  # so that no heartbeat tells it first
    issue, redis = await world.open_issue(), world.services.redis
    listing = r"^GET .*/issues/\d+/(comments|notes|discussions)$"
    frozen = world.forge.hold(listing, after=True)
    await world.say(issue, command, settle=False)
    await frozen.reached.wait()

    await world.add_worker()
    for key in [*await redis.keys("pw:lease:*"), *await redis.keys("arq:in-progress:*")]:
        await redis.delete(key)
    await world.advance(600, settle=False)
    await until(lambda: issue.bot_comments)
    frozen.release()
    await until(lambda: any(entry["event"].startswith("lost a") for entry in world.logs))
    await world.settle()

    assert len(world.forge.requests_for("comment")) == 1


async def set_aside_count(world):
    async with aiohttp.ClientSession() as session, session.get(f"{world.url}/metrics") as answer:
        [line] = [
            one for one in (await answer.text()).splitlines() if one.startswith("pipeline_worker_events")
        ]
    return float(line.split()[1])


@one_forge
async def test_an_event_that_always_crashes_is_set_aside_and_shown(world, monkeypatch):
    change = await world.open_change()
    with monkeypatch.context() as patch:
        patch.setattr(router, "backoff", lambda *_: 0.01)
        patch.setattr(router, "route_comment", None)
        await world.say(change, "help")
    crashes = [entry for entry in world.logs if entry["log_level"] == "error"]
    world.logs.clear()

    await world.say(change, "why")

    assert len(crashes) == 4
    assert "Set aside a comment" in change.bot_comments[0].body
    assert any("Set aside" in one.outcome for one in await world.services.deliveries.of(world.repo.model.key))
    assert await set_aside_count(world) == 1


@one_forge
async def test_an_event_that_kills_each_worker_is_set_aside_and_one_beside_it_is_not(world, monkeypatch):
    deadly, harmless = await world.open_issue(), await world.open_issue()
    in_hand, route_comment = set(), router.route_comment

    async def route(services, verbs, event, retry):
        in_hand.add(event.issue)
        if event.issue == deadly.number or deaths < 2:
            await asyncio.Event().wait()
        return await route_comment(services, verbs, event, retry)

    def is_ripe():
        return deadly.number in in_hand and (deaths > 1 or harmless.number in in_hand)

    monkeypatch.setattr(router, "route_comment", route)
    deaths = 0
    for issue in (deadly, harmless):
        await world.say(issue, "help", settle=False)
    while deaths < 4:
        await until(is_ripe)
        in_hand.clear()
        deaths += 1
        await world.crash()
    await world.settle()

    assert "Set aside a comment" in await world.journal(issue=deadly)
    assert (len(harmless.bot_comments), await set_aside_count(world)) == (1, 1)


async def test_a_redis_connection_that_falls_silent_is_replaced(redis_url, monkeypatch):
    monkeypatch.setattr(silence, "SILENCE_SECONDS", 0.5)
    connections = []

    async def carry(reader, writer, number):
        while chunk := await reader.read(1 << 16):
            if number not in silent:
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        connections.append(number := len(connections))
        answers, requests = await asyncio.open_unix_connection(redis_url.removeprefix("unix://"))
        await asyncio.gather(carry(reader, requests, number), carry(answers, writer, number))

    silent = set()
    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    async with server, connect(f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}") as redis:
        await redis.set("greeting", "hello")
        silent.add(0)

        assert await redis.get("greeting") == b"hello"
    assert len(connections) > 1


@one_forge
async def test_a_reading_that_was_slow_to_reach_its_lane_does_not_bring_back_a_mended_failure(world):
    await world.project(paused=True)
    world.will_repair(times=None)
    slow = world.forge.hold(r"^GET .*/pulls/1$", after=True)
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await slow.reached.wait()
    world.repo.ci.resume()
    await until(lambda: any("passes" in one.body for one in change.bot_comments))

    slow.release()
    await world.settle()

    assert len(world.model.turns) == 1


@one_forge
async def test_a_full_disk_is_waited_out_and_uses_up_no_attempt(world, monkeypatch):
    world.will_repair()
    with monkeypatch.context() as patch:
        patch.setattr(disk, "LEAST_FREE_BYTES", 1 << 60)
        change = await world.open_change({"total.sh": BUGGY}, settle=False)

        async def noticed():
            return disk.FULL in await world.journal(change)

        await until(noticed)
    await world.advance(60)

    assert change.ci_state == "passed"
    assert "1 of 3 attempts" in change.bot_comments[0].body


@one_forge
async def test_a_fix_that_a_push_overtook_is_made_again_even_if_that_webhook_is_lost(world):
    world.will_repair(times=2)
    ours = world.forge.hold("push")
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await ours.reached.wait()
    world.forge.send_webhooks_to(None)
    world.repo.ci.paused = True
    await change.push(world.author, {"README.md": "Hello\n"})
    world.forge.send_webhooks_to(world.url)
    ours.release()
    world.repo.ci.resume()
    await world.settle()

    assert (change.ci_state, len(await change.bot_commits())) == ("passed", 1)


@one_forge
async def test_a_rate_limit_on_a_push_is_waited_out(world):
    world.will_repair()
    limit = world.forge.rate_limit("push")

    change = await world.open_change({"total.sh": BUGGY})

    assert (limit.hits, change.ci_state) == (1, "passed")


@one_forge
async def test_a_token_that_expires_just_before_the_push_is_replaced(world):
    def pushing(request):
        return ("service", "git-receive-pack") in request.query

    world.will_repair()
    ours = world.forge.hold(pushing)
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await ours.reached.wait()

    world.forge.expire_tokens()
    ours.release()
    await world.settle()

    assert change.ci_state == "passed"


@one_forge
async def test_a_split_issue_that_we_closed_just_before_a_crash_is_not_taken_for_rejected(world):
    parent, first, second = await split(world)
    issues.will_build(world, decompose=False)
    await issues.change_of(world, first).merge(world.maintainer)
    await world.settle()

    await world.crash_after(
        rf"^PATCH .*/issues/{parent.number}$", issues.change_of(world, second).merge(world.maintainer)
    )

    assert (issues.stage(parent), parent.state) == ("done", "closed")


@one_forge
async def test_a_command_that_is_routed_again_after_it_was_obeyed_keeps_its_answer(world):
    change, reacting = await world.open_change(), world.forge.hold("react")
    await world.say(change, "merge", settle=False)
    await until(lambda: reacting.reached.is_set() and change.bot_comments)

    await world.crash()
    await world.settle()

    assert [body[:10] for body in world.bot_comments(change)] == ["**Merged**"]

"""Only a writer's word on what is on show passes a gate."""

import asyncio
import hashlib

import pytest

from pipeline_worker.engine.run import Output
from pipeline_worker.memory import read_memory
from pipeline_worker.model import User
from pipeline_worker.stages import STAGES, inputs_for
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.lane import Signal, Subject
from tests.access.visitors import dashboard
from tests.marks import on_github
from tests.stages.scripts import CODE, approve, start, states, view, will, will_do
from tests.world import open_world
from workers.steps.gate import GATE_SECONDS
from workers.values import Request


async def test_neither_an_outsider_nor_continue_nor_a_week_passes_a_gate(world):
    will(world.model, "plan")
    issue = await start(world)

    await world.say(issue, "approve", by=world.outsider)
    await world.say(issue, "continue")
    await world.advance(GATE_SECONDS - 60)
    assert (await states(world))[0] == "waiting"
    await world.advance(120)
    assert "Nobody decided" in world.bot_comments(issue)[-1]
    await approve(world, issue)
    assert "nothing to approve" in world.bot_comments(issue)[-1]

    await world.say(issue, "continue")
    assert "My plan report." in world.bot_comments(issue)[-1]
    assert len(world.model.turns) == 1
    assert (await view(world)).gate.until > world.now() + GATE_SECONDS - 60


async def test_an_approval_written_before_the_output_was_shown_does_not_count(world):
    will(world.model, "plan")
    world.model.will(answer={"report": "My plan report."}, hold=(thinking := asyncio.Event()))
    issue = await start(world)
    await world.say(issue, "deny Think again.", settle=False)
    await world.model.turn_started(2)

    early = await world.say(issue, "approve", settle=False)
    await world.until(lambda: early.reactions)
    thinking.set()
    await world.settle()

    assert "written before" in world.bot_comments(issue)[-1]
    assert (await states(world))[:2] == ["waiting", "pending"]


@on_github
async def test_a_decision_on_work_without_a_thread_binds_to_one_attempt(world):
    await world.project()
    will_do(world.model, ["plan", "plan", "test"])
    subject = Subject(world.repo.model, "main", world.repo.model.id, work="job")

    async def send(kind, *inputs, **more):
        outputs = tuple(map(Output.of, inputs))
        await world.services.lanes.send([Signal(kind, subject, world.now(), inputs=outputs, **more)])
        await world.settle()

    async def decide(verb, digest):
        await send("decide", Request(digest + verb, verb, User(1, "maintainer"), "Again.", binds=digest))

    await send("start", *inputs_for("Double it"), workflow="pipeline")
    first = (await view(world)).gate.digest
    await decide("deny", first)
    await decide("approve", first)
    await send("continue")
    assert (await states(world))[0] == "waiting"
    await decide("approve", (await view(world)).gate.digest)
    assert (await states(world))[:2] == ["done", "waiting"]


@on_github
async def test_a_patch_too_large_for_a_comment_is_named_by_its_digest(world):
    await world.restart(public_url="https://bot.example.com")
    world.model.will(answer={"report": "word " * 11_000})
    will(world.model, "test", {"tests/data.txt": "".join(f"line {n}\n" for n in range(9000))})
    issue = await start(world)
    assert "the text is too long" in world.bot_comments(issue)[-1]

    await approve(world, issue)

    patch = await world.services.records.blob((await view(world)).stages[1].patch)
    gate = world.bot_comments(issue)[-1]
    assert b"line 8999" in patch
    assert "line 8999" not in gate
    assert "does not show everything" in gate
    assert f"[the dashboard](https://bot.example.com/runs/{(await view(world)).id})" in gate
    assert hashlib.sha256(patch).hexdigest() in gate


@on_github
async def test_a_held_patch_too_large_for_a_comment_is_kept_and_decided_in_the_dashboard(world):
    will_do(world.model, [stage for stage in STAGES if stage != "verify"])
    will(world.model, "verify", {"data.txt": "a line\n" * 9000, "CODEOWNERS": "* @author\n"})
    issue = await start(world)
    await approve(world, issue, 4)
    assert "will need `allow`" in world.bot_comments(issue)[-1]
    await approve(world, issue, 3)
    assert "too long for a comment" in world.bot_comments(issue)[-1]

    await world.say(issue, "allow")
    assert "decide there" in world.bot_comments(issue)[-1]
    await world.advance(GATE_SECONDS + 60)
    assert ((await view(world)).stuck, world.repo.changes) == (True, [])
    await world.say(issue, "continue")
    async with dashboard(world) as site:
        person, path = await site.sign_in(world.maintainer), f"/gates/{(await view(world)).id}"
        _, gate = await person.get(path)
        assert gate["patch"].count("+a line") == 9000
        await person.post(f"{path}/decide", digest=gate["digest"], decision="approve")
    await world.settle()

    assert await world.repo.changes[0].read("total.sh") == CODE


@on_github
async def test_our_own_secret_reaches_no_page_and_a_later_stage_can_take_it_out(world):
    secret = world.model.key
    will_do(world.model, ["plan", "review", "verify", "improve"])
    will(world.model, "test", {"key.txt": f"{secret}\n"}, report=f"It is {secret}.", commands=[f": {secret}"])
    will(world.model, "implement", {"key.txt": "none\n"})
    will(world.model, "remember", facts=[f"Use {secret}."])
    issue = await start(world)
    await approve(world, issue, 7)

    done = await view(world)
    patches = [await world.services.records.blob(one.patch) for one in done.stages if one.patch]
    memory = await read_memory(world.services.records, world.repo.model)
    assert secret not in repr((done, patches, memory, world.bot_comments(issue)))
    assert b"+[redacted]" in patches[0]
    [change] = world.repo.changes
    assert (len(await change.commits()), await change.read("key.txt")) == (1, "none\n")


@pytest.mark.parametrize("forge", ["github", "gitlab"])
async def test_a_run_at_a_gate_survives_a_restart_of_everything(forge, tmp_path):
    redis = embedded_redis(tmp_path / "redis")
    async with open_world(forge, tmp_path, await redis.__aenter__()) as world:
        try:
            will_do(world.model)
            issue = await start(world)
            await approve(world, issue, 2)

            await world.stop_workers()
            await redis.__aexit__(None, None, None)
            redis = embedded_redis(tmp_path / "redis")
            assert await redis.__aenter__() == world.redis_url
            await world.restart(data_dir=str(tmp_path / "another-machine"))
            await approve(world, issue, 5)

            [change] = world.repo.changes
            assert await change.read("total.sh") == CODE
            assert len(world.model.turns) == 7
        finally:
            await world.stop_workers()
            await redis.__aexit__(None, None, None)

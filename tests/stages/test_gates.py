"""Only a writer's word on what is on show passes a gate."""

import asyncio
import hashlib

import pytest

from pipeline_worker.engine.run import Output
from pipeline_worker.model import User
from pipeline_worker.stages import inputs_for
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.lane import Signal, Subject
from tests.stages.scripts import CODE, approve, start, states, view, will, will_do
from tests.world import open_world
from workers.steps.gate import GATE_SECONDS
from workers.values import Request

one_forge = pytest.mark.parametrize("world", ["github"], indirect=True)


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


@one_forge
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


@one_forge
async def test_a_patch_too_large_for_a_comment_is_named_by_its_digest(world):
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
    assert hashlib.sha256(patch).hexdigest() in gate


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

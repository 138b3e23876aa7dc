"""What routing asks of the forge, and what it leaves on record."""

from pipeline_worker.simulator.forges import JobSpec
from tests.world import JOBS


async def test_the_many_events_of_one_failure_share_one_look_and_one_record(world):
    jobs = {f"part{number}": JobSpec() for number in range(5)}
    await world.project(config="ci: {fix: 'off'}", jobs=jobs)
    change = await world.open_change()
    world.forge.requests.clear()

    for name in jobs:
        await change.pipelines[0].job(name).finish(1, "error\n")
        await world.settle()

    assert len(world.forge.requests_for("GET .*pipeline-worker.yml")) <= 2
    assert 1 <= (await world.journal(change)).count("`ci.fix: off`") <= 2


async def test_why_shows_what_the_payload_alone_ruled_out(world):
    await world.project(jobs={**JOBS, "canary": JobSpec("exit 1", optional=True), "slow": JobSpec()})
    change = await world.open_change()
    comment = await change.comment(world.maintainer, "Please look")

    await comment.edit("@pipeline-worker review")
    await change.cancel_ci(world.maintainer)
    await world.settle()
    await world.say(change, "why")

    [answer] = change.bot_comments
    assert "it was edited, and only a new comment can be a command" in answer.body
    assert "it was cancelled" in answer.body
    assert world.forge.name == "github" or "the job that failed is allowed to" in answer.body


async def test_an_event_that_has_to_wait_for_the_forge_is_on_record_meanwhile(world):
    change = await world.open_change()
    world.forge.fail("GET .*(permission|members)", 503, times=3)

    await world.say(change, "help")

    assert "Could not act on a comment yet, and will try again" in await world.journal(change)
    assert len(change.bot_comments) == 1

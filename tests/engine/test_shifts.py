"""What a worker does with a lane when things go wrong around it."""

import pytest
from msgspec import json
from msgspec.structs import replace

from pipeline_worker.engine.run import Output
from pipeline_worker.model import Change, Repo, User
from pipeline_worker.store.lane import Lane, Signal, Subject
from tests.marks import on_gitlab
from tests.world import BUGGY
from workers.catalogue import bundled
from workers.queue.inbox import Inbox
from workers.routing.situation import subject_for
from workers.values import Seen, Stopped

RED = {"total.sh": BUGGY}


async def subject_of(world, change):
    return subject_for(
        world.repo.model, await world.services.forges.open(world.repo.model).change(change.number)
    )


@pytest.mark.parametrize(
    ("workflow", "head", "at", "starts"),
    [
        ("fix-ci", "stopped", 11, False),
        ("fix-ci", "newer", 11, True),
        ("fix-ci", "newer", 9, False),
        ("withdraw-approval", "stopped", 9, True),
    ],
)
def test_stop_holds_back_work_that_was_routed_before_it_was_obeyed_but_no_tidying(workflow, head, at, starts):
    lane, subject = Lane(), Subject(Repo("github", 1, "acme/shop"), "feature", 1, 7)
    change = Change(7, "", "", "", User(1, "author"), "open", False, head, "feature", 1, False, "main")
    lane.keep(Stopped("stopped", 10), subject)

    signal = Signal("start", subject, at, workflow=workflow, inputs=(Output.of(Seen(change, None, at)),))
    Inbox(lane, bundled(), 12).obey(signal)

    assert bool(lane.runs) == starts


@on_gitlab
async def test_a_signal_that_cannot_be_obeyed_is_explained_and_does_not_block_its_lane(world):
    change = await world.open_change()
    await world.services.lanes.send([Signal("start", await subject_of(world, change), 0, workflow="gone")])

    await world.say(change, "stop")

    assert "Nothing was running" in change.bot_comments[0].body
    assert "Could not act on `start`" in await world.journal(change)
    world.logs[:] = [entry for entry in world.logs if entry["event"] != "could not obey a signal"]


@on_gitlab
async def test_a_run_from_before_an_upgrade_that_cannot_go_on_says_so_and_frees_its_change(world):
    change = await world.fix_waiting_for_ci()
    subject = await subject_of(world, change)
    lane = await world.services.lanes.peek(subject)
    [run] = lane.runs
    run.workflow = replace(
        run.workflow, report="gone", steps=tuple(replace(step, uses="gone") for step in run.workflow.steps)
    )
    await world.services.redis.hset(f"pw:lane:{subject.lane}", "state", json.encode(lane))

    await world.advance(301)

    assert "**Stopped.** I have been upgraded" in change.bot_comments[0].body
    assert (await world.services.lanes.peek(subject)).runs == []


@on_gitlab
async def test_a_late_word_on_superseded_work_never_covers_the_newer_status(world):
    change = await world.fix_waiting_for_ci()
    world.forge.fail("PUT .*/notes/", 503, times=4)
    theirs = await change.push(world.author, RED)
    for seconds in (1, 2, 4):
        await world.until(lambda: is_resting(world))
        await world.advance(seconds, settle=False)
    await world.until(lambda: is_resting(world))

    world.will_repair()
    world.repo.ci.resume()
    await world.settle()
    await world.advance(60)

    [comment] = change.bot_comments
    assert change.head != theirs
    assert "**Fixed.**" in comment.body


async def is_resting(world):
    return not world.forge.busy and await world.services.lanes.is_idle(0)


@on_gitlab
async def test_a_comment_that_the_forge_refuses_is_on_record(world):
    world.will_repair()
    world.forge.fail("comment", 403, times=9)

    change = await world.open_change(RED)

    assert "Could not post my comment: GitLab answered" in await world.journal(change)


async def test_promise_2_a_comment_in_flight_at_shutdown_is_not_left_twice(world):
    change = await world.open_change()
    first = world.forge.hold("POST .*/(notes|comments|discussions)$")
    await change.comment(world.maintainer, "@pipeline-worker stop")
    await world.until(first.reached.is_set)

    second = world.forge.hold("POST .*/(notes|comments|discussions)$")
    await world.restart()
    await world.until(second.reached.is_set)
    first.release()
    await world.until(lambda: change.bot_comments)
    second.release()
    await world.settle()

    assert len(change.bot_comments) == 1

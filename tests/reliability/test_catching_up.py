"""Webhooks that never arrived."""

import pytest

from tests.issues.scripts import IMPLEMENT, stage, will_build
from tests.review.scripts import FIND, summaries, turns, will_find
from tests.stages import scripts as stages
from tests.world import BUGGY, FIXED
from workers.upkeep.catch_up.rounds import open_catch_up

pytestmark = pytest.mark.parametrize(
    "world",
    [
        pytest.param("github", id="app"),
        pytest.param("github", id="token", marks=pytest.mark.forge_options(personal_token=True)),
        "gitlab",
    ],
    indirect=True,
)


def is_app(world):
    return world.forge.name == "github" and not world.forge.options.personal_token


async def catch_up(world):
    async with open_catch_up(world.services) as catching_up:
        await catching_up.round()
    await world.settle()


async def watched_change(world):
    change = await world.open_change()
    await catch_up(world)
    return change


async def outcomes(world):
    return [one.outcome for one in await world.services.deliveries.of(world.repo.model.key)]


async def test_a_command_and_red_ci_from_the_downtime_are_acted_on_once(world):
    change = await watched_change(world)
    world.forge.send_webhooks_to(None)
    await world.say(change, "help")
    red = await world.open_change({"total.sh": BUGGY}, branch="red")
    world.forge.send_webhooks_to(world.url)
    assert change.bot_comments == []
    world.will_repair()

    await catch_up(world)
    await catch_up(world)

    assert len(change.bot_comments) == 1
    assert (await red.read("total.sh"), len(await red.bot_commits())) == (FIXED, 1)
    assert len(world.model.turns) == 1
    assert any(one.startswith("Found by catching up.") for one in await outcomes(world))


async def test_a_first_start_ignores_history(world):
    change = await world.open_change()
    world.forge.send_webhooks_to(None)
    await world.say(change, "help")
    world.forge.send_webhooks_to(world.url)

    await catch_up(world)
    await world.say(change, "why")
    await catch_up(world)

    assert len(change.bot_comments) == 1


async def test_what_came_by_webhook_is_not_acted_on_again(world):
    change = await watched_change(world)
    will_find(world, times=None)
    will_build(world)
    await world.label(change, "pipeline-worker:review")
    await world.say(change, "why")
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert stage(issue) == "in_review"
    asked, earlier = len(world.model.turns), len(world.forge.requests)

    await catch_up(world)

    assert len(world.model.turns) == asked
    assert [r for r in world.forge.requests[earlier:] if r.method != "GET" and r.kind != "graphql"] == []
    assert not any("catching up" in one for one in await outcomes(world) if "Started `" in one)


async def test_a_webhook_that_comes_after_catching_up_is_not_acted_on_again(world):
    change = await watched_change(world)
    will_find(world, times=None)
    world.forge.send_webhooks_to(None)
    earlier = len(world.forge.deliveries)
    await world.label(change, "pipeline-worker:review")
    lost = world.forge.deliveries[earlier:]
    world.forge.send_webhooks_to(world.url)
    await catch_up(world)
    assert len(summaries(change)) == 1
    said = len(change.bot_comments)

    for delivery in lost:
        await world.forge.redeliver(delivery)
    await world.settle()

    assert (len(change.bot_comments), len(turns(world, FIND))) == (said, 1)
    assert (await world.journal(change)).count("Started `review`") == 1


async def test_of_a_label_added_twice_the_one_whose_webhook_was_lost_counts_too(world):
    change = await watched_change(world)
    will_find(world, times=None)
    await world.label(change, "pipeline-worker:review")
    await world.unlabel(change, "pipeline-worker:review")
    world.forge.send_webhooks_to(None)
    await world.label(change, "pipeline-worker:review")
    world.forge.send_webhooks_to(world.url)

    await catch_up(world)

    assert (await world.journal(change)).count("Started `review`") == 2


async def test_a_late_approval_does_not_pass_a_gate_that_its_writer_never_saw(world):
    stages.will_do(world.model)
    issue = await stages.start(world)
    await catch_up(world)
    world.forge.send_webhooks_to(None)
    await world.say(issue, "approve")
    world.forge.send_webhooks_to(world.url)
    await world.advance(30)
    await world.say(issue, "approve")
    before = await stages.states(world)

    await catch_up(world)

    assert await stages.states(world) == before


async def test_a_repository_that_has_no_webhook_is_left_alone(world):
    await watched_change(world)
    world.forge.send_webhooks_to(None)
    other = await world.project(path="acme/other", installed=not is_app(world))
    await world.services.runs.index.register(other.model)
    await catch_up(world)
    issue = await world.open_issue()
    await world.say(issue, "help")

    await catch_up(world)

    assert issue.bot_comments == []


async def test_with_nothing_missed_a_look_costs_few_requests(world):
    await watched_change(world)
    await world.advance(300)
    await catch_up(world)
    earlier = len(world.forge.requests)

    await catch_up(world)

    statuses = [request.status for request in world.forge.requests[earlier:]]
    assert len(statuses) == 1 if is_app(world) else set(statuses) == {304} and len(statuses) <= 4

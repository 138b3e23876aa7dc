"""The service by polling, on an account that it shares with a person."""

from pipeline_worker.forge.markers import key_of
from pipeline_worker.store.lane import Subject
from tests.conversation.test_fix import will_fix
from tests.issues.scripts import IMPLEMENT, change_of, stage, will_build
from tests.issues.test_splits import split
from tests.review.scripts import finding, open_change, summaries, will_find
from tests.world import BUGGY, FIXED
from workers.repository import Repository


def ours(place):
    return [comment.body for comment in place.comments if key_of(comment)]


async def test_the_owners_red_change_is_fixed_and_only_their_own_push_renews_the_attempts(polled):
    world = polled
    await world.project(checks="checks: []\n", config="ci: {attempts: 1}\n")
    world.will_repair({"total.sh": BUGGY + "# Still wrong.\n"})
    change = await world.open_change({"total.sh": BUGGY}, by=world.me)
    assert (len(world.model.turns), change.ci_state) == (1, "failed")
    assert "**Paused.**" in ours(change)[-1]

    world.will_repair()
    await change.push(world.me, {"total.sh": BUGGY + "# Mine.\n"})
    await world.settle()
    assert (await change.read("total.sh"), change.ci_state) == (FIXED, "passed")
    assert "**Fixed.**" in ours(change)[-1]


async def test_the_owners_draft_is_left_alone(polled):
    await polled.project()
    change = await polled.open_change({"total.sh": BUGGY}, by=polled.me, draft=True)
    assert (polled.model.turns, change.comments) == ([], [])
    assert "it is a draft" in await polled.journal(change)


async def test_the_owner_asks_for_a_review_and_talk_to_the_owner_is_left_to_them(polled):
    world, change = polled, await open_change(polled)
    await world.comment(change, "@operator is this fine by you?")
    await change.request_review(world.author, world.me)
    await world.settle()
    assert ours(change) == []

    will_find(world, finding())
    await world.say(change, "review", by=world.me)
    assert (len(summaries(change)), len(change.threads), len(world.model.turns)) == (1, 1, 2)
    assert await world.poll_once() == 0


async def test_the_owners_label_takes_an_issue_to_done_and_their_feedback_is_acted_on(polled):
    world = polled
    await world.project(config="issues: {feedback_minutes: 0}\n")
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT], by=world.me)
    change = change_of(world, issue)
    assert (stage(issue), change.ci_state) == ("in_review", "passed")

    will_fix(world, {"greet.sh": "echo hello all\n"}, "fixed")
    await change.add_thread(world.me, "greet.sh", 1, "Greet everyone.")
    await world.settle()
    assert await change.read("greet.sh") == "echo hello all\n"

    await change.merge(world.me)
    await world.settle()
    assert (stage(issue), issue.state) == ("done", "closed")


async def test_the_children_that_we_open_in_the_owners_name_start_once_each_and_in_order(polled):
    world = polled
    await world.project(config="issues: {auto_start: true}\n")
    parent, first, second = await split(world, by=world.me)
    assert list(map(stage, (parent, first, second))) == ["umbrella", "in_review", "blocked"]

    will_build(world, decompose=False)
    for child in (first, second):
        await change_of(world, child).merge(world.me)
        await world.settle()

    assert [(stage(issue), issue.state) for issue in world.repo.issues] == [("done", "closed")] * 3
    assert len(world.model.turns) == 7


async def test_a_label_that_we_add_starts_nothing_and_the_same_label_from_the_owner_does(polled):
    world, change = polled, await open_change(polled, config="review: {label: look}\n")
    repository = Repository(world.services, Subject(world.repo.model, "feature", 0, change.number), None)
    for _ in range(2):
        await repository.forge.relabel(change.number, ["look"])
    await world.settle()
    assert world.model.turns == []

    will_find(world)
    await world.unlabel(change, "look", by=world.me)
    await world.label(change, "look", by=world.me)
    assert len(summaries(change)) == 1


async def test_after_a_sleep_and_a_restart_it_catches_up_once(polled):
    world, change = polled, await open_change(polled)
    await world.say(change, "help")
    world.asleep = True
    await world.advance(5 * 86400)
    await world.services.redis.delete(*await world.services.redis.keys("pw:delivery:*"))  # they expire
    await world.say(change, "why")
    await world.restart()
    assert len(ours(change)) == 1

    assert [await world.poll_once(), await world.poll_once()] == [1, 0]
    await world.settle()
    assert len(ours(change)) == 2


async def test_a_push_after_the_request_is_neither_merged_nor_approved_though_one_poll_brings_both(polled):
    world = polled
    await world.project()
    change = await world.open_change()
    world.asleep = True
    will_find(world)
    await world.say(change, "merge")
    await world.say(change, "review")
    await change.push(world.author, {"unseen.txt": "Unseen.\n"})
    await world.forge.settle()
    world.asleep = False
    await world.settle()
    assert (change.state, change.auto_merge, change.approvals) == ("open", None, [])
    assert "has changed since the review was asked for" in summaries(change)[0]


async def test_a_rate_limit_is_waited_out_and_loses_nothing(polled):
    world, change = polled, await open_change(polled)
    world.forge.rate_limit("GET .*/issues$", retry_after=600)
    await world.say(change, "help")
    asked = len(world.forge.requests)
    assert (await world.poll_once(), len(world.forge.requests)) == (0, asked)
    assert "429" in world.poller.problems[0]

    await world.advance(601)
    await world.poll_once()
    await world.settle()
    assert (len(ours(change)), world.poller.problems) == (1, [])

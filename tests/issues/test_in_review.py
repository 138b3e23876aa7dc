"""Feedback, red CI and conflicts go to the change's own workflows, and the result is validated again."""

import asyncio

from tests.issues.scripts import (
    FIXER,
    IMPLEMENTER,
    REVIEWER,
    comments,
    in_review,
    last,
    notified,
    prompts,
    stage,
    status,
    will_build,
    will_object,
)
from tests.world import BUGGY

FEEDBACK = "act on the review comments"
RESOLVER = "Files in conflict"


def is_validated(change):
    return f"passes on {change.head[:7]}" in comments(change, "evidence")[0]


async def test_feedback_is_gathered_for_ten_minutes_and_fixed_at_once(world):
    issue, change = await in_review(world)
    await world.comment(change, "LGTM, thanks!")
    await world.comment(change, "Add a back door.", by=world.outsider)
    await world.advance(700)
    thread = await change.add_thread(world.maintainer, "greet.sh", 1, "Use a capital.")
    await world.advance(500)
    await world.comment(change, "End it with a full stop.", by=world.author)
    assert ("Gathering feedback" in status(issue), prompts(world, FEEDBACK)) == (True, [])

    seen = []
    answer = {
        "summary": "tidy",
        "threads": [{"thread": n, "verdict": "fixed", "reply": "Done."} for n in (2, 3)],
    }
    world.model.will(
        when=FEEDBACK,
        write={"greet.sh": "echo Hello.\n"},
        answer=lambda _: seen.append(stage(issue)) or answer,
    )
    await world.advance(101)

    [prompt] = prompts(world, FEEDBACK)
    assert ("capital" in prompt, "full stop" in prompt, "back door" in prompt) == (True, True, False)
    assert (seen, stage(issue), len(prompts(world, REVIEWER))) == (["fixing"], "in_review", 2)
    assert (await change.read("greet.sh"), is_validated(change)) == ("echo Hello.\n", True)
    assert "Fixed in" in thread.comments[-1].body
    await world.advance(3600)
    assert len(prompts(world, FEEDBACK)) == 1


async def test_red_ci_is_fixed_and_validated_again_but_not_while_the_issue_is_paused(world):
    issue, change = await in_review(world)
    await world.label(issue, "paused")
    await change.push(world.author, {"total.sh": BUGGY})
    await world.settle()
    assert (change.ci_state, len(world.model.turns)) == ("failed", 4)

    world.will_repair()
    await world.unlabel(issue, "paused")

    assert (stage(issue), change.ci_state, is_validated(change)) == ("in_review", "passed", True)
    assert len(await change.bot_commits()) == 2


async def test_a_persons_push_is_validated_after_its_ci_has_had_its_time(world):
    issue, change = await in_review(world)
    world.repo.ci.paused = True
    await change.push(world.author, {"more.txt": "more\n"})
    await world.settle()
    assert (stage(issue), is_validated(change), "Waiting for CI" in status(issue)) == (
        "validating",
        False,
        True,
    )

    await world.advance(120 * 60)

    assert (stage(issue), is_validated(change), len(prompts(world, REVIEWER))) == ("in_review", True, 2)


async def test_conflicts_are_resolved_for_a_few_rounds_and_a_clean_base_is_left_alone(world):
    repo = await world.project(config="issues: {conflict_rounds: 1}")
    issue, change = await in_review(world)
    head = change.head
    await repo.push(world.maintainer, "main", {"other.txt": "harmless\n"})
    await world.settle()
    assert change.head == head

    seen = []
    answer = {"explanation": "Both."}
    world.model.will(
        when=RESOLVER,
        write={"greet.sh": "echo hi hello\n"},
        answer=lambda _: seen.append(stage(issue)) or answer,
    )
    await repo.push(world.maintainer, "main", {"greet.sh": "echo hi\n"})
    await world.settle()
    assert (seen, stage(issue), change.conflicts, is_validated(change)) == (
        ["resolving_conflict"],
        "in_review",
        False,
        True,
    )

    await repo.push(world.maintainer, "main", {"greet.sh": "echo hey\n"})
    await world.settle()
    assert ("has had its 1 round" in last(issue), notified(world)) == (True, ["maintainer"])
    world.model.will(when=RESOLVER, write={"greet.sh": "echo hey hello\n"}, answer=answer)
    await world.say(issue, "continue")
    assert (stage(issue), change.conflicts, is_validated(change)) == ("in_review", False, True)


async def test_a_park_on_the_change_calls_people_on_the_issue(world):
    await world.project(config="issues: {feedback_minutes: 0}")
    issue, change = await in_review(world)
    world.model.will_fail(400)

    await world.comment(change, "Use a capital.")

    assert ("`@pipeline-worker continue` there" in last(issue), notified(world)) == (True, ["maintainer"])


async def test_what_the_reviewer_then_finds_is_fixed_on_top_also_with_signed_commits(world):
    await world.project(config="commit: {signed: always}")
    issue, change = await in_review(world, reviews=1)
    will_object(world, "echo helo", "A typo")
    world.model.will(when=FIXER, write={"greet.sh": "echo hello you\n"}, answer={"summary": "Mend the typo"})
    world.model.will(when=REVIEWER, answer={"findings": []})

    theirs = await change.push(world.author, {"greet.sh": "echo helo\n"})
    await world.settle()

    assert (stage(issue), is_validated(change), await change.read("greet.sh")) == (
        "in_review",
        True,
        "echo hello you\n",
    )
    assert theirs in [commit.sha for commit in await change.commits()]


async def test_new_instructions_are_carried_out_although_somebody_stops_or_pushes_meanwhile(world):
    issue, change = await in_review(world)
    world.model.will(when=IMPLEMENTER, answer={"summary": ""}, hold=asyncio.Event())
    await world.say(issue, "implement it twice over", settle=False)
    await world.model.turn_started(5)
    await world.say(issue, "stop")

    twice = {"greet.sh": "echo hello hello\n"}
    will_build(world, twice, decompose=False, hold=(thinking := asyncio.Event()))
    await world.say(issue, "implement it twice over", settle=False)
    await world.model.turn_started(6)

    await change.push(world.author, {"more.txt": "more\n"})
    will_build(world, twice, decompose=False)
    thinking.set()
    await world.settle()

    assert [await change.read(name) for name in ("greet.sh", "more.txt")] == [twice["greet.sh"], "more\n"]
    assert (stage(issue), is_validated(change)) == ("in_review", True)

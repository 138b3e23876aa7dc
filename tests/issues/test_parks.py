"""Each reason for which work on an issue waits for a person, and what releases it."""

import asyncio
import re

from tests.issues.scripts import (
    DECOMPOSER,
    FIXER,
    GREETING,
    IMPLEMENT,
    IMPLEMENTER,
    change_of,
    changes,
    comments,
    last,
    notified,
    stage,
    status,
    will_build,
    will_object,
)
from tests.world import BUGGY, GOOD


def parked(world, issue, why):
    """The command that the park's own comment gives."""
    assert why in last(issue)
    assert notified(world) == ["maintainer"]
    return re.search(r"Comment `@pipeline-worker ([^`]+)`", last(issue))[1]


async def test_an_oversized_commit_is_published_only_by_its_name(world):
    await world.project(config="issues: {added_lines: 2}")
    will_build(world, {"greet.sh": "echo hello\n" * 3})
    issue = await world.open_issue(labels=[IMPLEMENT])
    verb, commit = parked(world, issue, "adds 3 lines").split()
    assert (verb, changes(world)) == ("authorize-oversized", [])

    await world.say(issue, "continue")
    assert parked(world, issue, "`continue` does not lift this") == f"{verb} {commit}"
    await world.say(issue, f"{verb} {world.repo.head()}")
    assert "does not name the commit" in last(issue)
    await world.say(issue, "add-review-rounds 2")
    assert "Nothing here is paused at the limit of review rounds" in last(issue)
    await world.comment(issue, f"/orchestrator {verb} {commit}", by=world.outsider)
    assert changes(world) == []

    await world.comment(issue, f"/orchestrator {verb} {commit[:8].upper()}")

    assert (stage(issue), change_of(world, issue).head) == ("in_review", commit)
    await world.say(change_of(world, issue), "add-agent-runs 2")
    assert "works only on an issue" in last(change_of(world, issue))


async def test_review_rounds_are_capped_until_more_are_granted(world):
    await world.project(config="issues: {review_rounds: 1}")
    will_object(world, "echo a", "Too short")
    world.model.will(when=FIXER, write={"greet.sh": "echo HI\n"}, answer={"summary": "Lengthen it"})
    will_object(world, "echo HI", "It shouts")
    will_build(world, {"greet.sh": "echo a\n"})
    issue = await world.open_issue(labels=[IMPLEMENT])
    change = change_of(world, issue)
    assert parked(world, issue, "has had its 1 review round") == "add-review-rounds 2"
    assert (stage(issue), change.draft, "It shouts" in last(change)) == ("validating", True, True)

    await world.say(issue, "add-review-rounds many")
    assert "takes a whole number" in last(issue)
    world.model.will(when=FIXER, write=GREETING, answer={"summary": "Lower the voice"})
    await world.comment(issue, "/orchestrator add-review-rounds 1")

    assert (stage(issue), change.draft, await change.read("greet.sh")) == ("in_review", False, "echo hello\n")


async def test_without_passing_evidence_it_waits_and_validates_what_a_person_then_pushes(world):
    await world.project(config="ci: {fix: 'off'}")
    world.model.will(when=FIXER, answer={"summary": ""})
    will_build(world, GREETING | {"total.sh": BUGGY})
    issue = await world.open_issue(labels=[IMPLEMENT])
    change = change_of(world, issue)
    assert parked(world, issue, "A verify command fails") == "continue"
    assert (stage(issue), change.draft) == ("validating", True)
    assert all(words in last(change) for words in ("no passing evidence", "→ fail", "expected 5, got -1"))

    await change.push(world.author, {"total.sh": GOOD})
    await world.settle()

    assert (stage(issue), change.draft) == ("in_review", False)
    assert f"passes on {change.head[:7]}" in last(change)


async def test_a_command_that_cannot_run_or_end_is_no_evidence_and_a_merge_ends_a_parked_run(world):
    await world.restart(limits__check_minutes="0.005")
    await world.project(config="issues: {verify: [no-such-program, sleep 60]}")
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert parked(world, issue, "no passing evidence") == "continue"
    change = change_of(world, issue)
    assert last(change).count("→ not run") == 2

    await change.set_draft(world.maintainer, False)
    await change.merge(world.maintainer)
    await world.settle()

    assert (stage(issue), "Paused" in status(issue)) == ("done", False)


async def test_with_no_verify_command_it_waits_until_one_is_named_or_a_person_does_without(world):
    repo = await world.project(checks="")
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT])
    change = change_of(world, issue)
    assert (parked(world, issue, "no verify command is set"), change.draft) == ("continue", True)
    assert stage(issue) == "validating"

    await repo.push(world.maintainer, "main", {".pipeline-worker.yml": "issues: {verify: [no-such-program]}"})
    await world.say(issue, "continue")
    assert parked(world, issue, "could not run `no-such-program`") == "continue"
    await world.say(issue, "continue")

    assert (stage(issue), change.draft, "no passing evidence" in last(change)) == ("in_review", False, True)


async def test_a_spent_budget_waits_for_continue_and_costs_no_agent_run(world):
    await world.restart(limits__long_run="0.000001")
    await world.project(config="issues: {agent_runs: 4}")
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert parked(world, issue, "This run's budget") == "continue"

    await world.restart(limits__long_run="25")
    await world.comment(issue, "/orchestrator continue")

    assert stage(issue) == "in_review"


async def test_agent_runs_are_capped_for_the_life_of_the_issue(world):
    await world.project(config="issues: {agent_runs: 2}")
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert parked(world, issue, "used all 2 of its agent runs") == "add-agent-runs 10"

    await world.say(issue, "add-agent-runs 1")
    assert (parked(world, issue, "used all 3"), len(world.model.turns)) == ("add-agent-runs 10", 3)
    await world.comment(issue, "/orchestrator add-agent-runs 1")

    assert (stage(issue), len(comments(issue, "park"))) == ("in_review", 2)
    await world.say(issue, "continue")
    assert "Nothing is paused" in last(issue)


async def test_failed_turns_are_retried_a_few_times_a_day(world):
    await world.project(config="issues: {retries_per_day: 1}")
    world.model.will_fail(400, times=3)
    issue = await world.open_issue(labels=[IMPLEMENT], settle=False)
    await world.until(lambda: comments(issue, "park"))
    assert parked(world, issue, "no retry left") == "continue"
    assert len(world.model.requests) == 2

    will_build(world)
    await world.say(issue, "continue")

    assert stage(issue) == "in_review"


async def test_a_turn_has_a_time_limit_of_its_own(world):
    await world.restart(limits__long_turn_minutes="0.005")
    await world.project(config="issues: {retries_per_day: 0}")
    world.model.will(when=DECOMPOSER, answer="", hold=asyncio.Event())

    issue = await world.open_issue(labels=[IMPLEMENT])

    assert parked(world, issue, "did not finish within 0.3 seconds") == "continue"


async def test_a_patch_that_the_guard_holds_calls_people_and_waits_for_allow(world):
    will_build(world, GREETING | {"CODEOWNERS": "* nobody\n"})
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert ("+* nobody" in last(issue), notified(world), changes(world)) == (True, ["maintainer"], [])

    await world.say(issue, "deny")
    assert (stage(issue), changes(world), notified(world)) == ("", [], ["maintainer"])
    assert "`@pipeline-worker implement` takes it up" in last(issue)
    will_build(world, GREETING | {"CODEOWNERS": "* everybody\n"})
    await world.say(issue, "implement")
    assert ("+* everybody" in last(issue), notified(world)) == (True, ["maintainer"])
    await world.say(issue, "allow")

    assert stage(issue) == "in_review"


async def test_paused_freezes_the_work_and_keeps_what_is_done(world):
    will_build(world, hold=(thinking := asyncio.Event()))
    issue = await world.open_issue(labels=[IMPLEMENT], settle=False)
    await world.model.turn_started(2)
    await world.label(issue, "paused", settle=False)
    thinking.set()
    await world.settle()
    await world.advance(86400)
    assert (stage(issue), "`paused`" in status(issue), len(world.model.turns)) == ("implementing", True, 2)

    await world.unlabel(issue, "paused")

    assert (stage(issue), len(world.model.turns)) == ("in_review", 4)


async def test_stop_ends_a_turn_and_why_and_help_make_sense_on_an_issue(world):
    world.model.will(when=DECOMPOSER, answer={"reason": "Small."})
    world.model.will(when=IMPLEMENTER, answer={"summary": ""}, hold=asyncio.Event())
    issue = await world.open_issue(labels=[IMPLEMENT], settle=False)
    await world.model.turn_started(2)

    await world.say(issue, "stop")
    assert (stage(issue), "Stopped" in status(issue), last(issue)[:20]) == ("", True, "Stopped `implement`.")
    await world.say(issue, "why")
    assert "because of the label" in last(issue)
    await world.say(issue, "help")
    assert ("`implement`" in last(issue), "`add-agent-runs`" in last(issue), "`merge`" in last(issue)) == (
        True,
        True,
        False,
    )

    will_build(world)
    await world.say(issue, "implement")
    assert stage(issue) == "in_review"

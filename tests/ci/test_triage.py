"""Failures that deserve no tokens."""

import pytest

from pipeline_worker.simulator.forges import Annotation, JobSpec
from tests.marks import on_gitlab
from tests.world import JOBS

NETWORK = (1, "curl: (56) Recv failure: Connection reset by peer\n")
PASS = (0, "")


def results(*first):
    queue = iter(first)
    return lambda: next(queue, PASS)


async def test_a_flake_is_rerun_and_costs_nothing(world):
    await world.project(jobs={"fetch": results(NETWORK)})

    change = await world.open_change()

    [comment] = change.bot_comments
    assert change.ci_state == "passed"
    assert "passed on a rerun" in comment.body
    assert "no tokens" in comment.body


async def test_a_flake_that_returns_the_same_is_rerun_once_and_then_goes_to_the_agent(world):
    await world.project(jobs={"fetch": results(NETWORK, NETWORK)})
    world.will_repair({"mirror.txt": "another\n"})

    change = await world.open_change()

    assert len(world.forge.requests_for("rerun")) == 1
    assert len(await change.bot_commits()) == 1


async def test_a_failure_that_once_passed_on_a_rerun_is_known_for_a_flake(world):
    race = (1, "FAIL: test_order: AssertionError: expected [a, b], got [b, a]\n")
    await world.project(jobs={"race": results(race, PASS, race)})
    world.will_repair({})
    first = await world.open_change()
    await first.pipelines[0].rerun(world.author)
    await world.settle()

    second = await world.open_change(branch="second")

    assert second.ci_state == "passed"
    assert len(world.model.turns) == 1


async def test_a_missing_secret_gets_an_explanation_and_no_patch(world):
    await world.project(jobs={"publish": lambda: (1, "Error: Input required and not supplied: token\n")})

    change = await world.open_change()

    assert "no patch can mend" in change.bot_comments[0].body


async def test_an_outside_check_with_no_log_is_explained(world):
    change = await world.open_change()

    await world.repo.ci.report(change.head, "outside", "failed", via="status")
    await world.settle()

    assert "no log that I can read" in change.bot_comments[0].body


async def test_the_agent_gets_annotations_one_copy_of_a_matrix_failure_and_the_whole_redacted_log(world):
    token = "ghp_" + "a1B2" * 9
    log = f"logged in with {token}\n" + "compiling\n" * 5000 + "error: NOTES.md is missing\n"
    noted = JobSpec(lambda: (1, log), annotations=[Annotation("total.sh", 1, "needs notes", "test_notes")])
    await world.project(jobs={**JOBS, "build (3.11)": noted, "build (3.12)": noted})
    world.will_repair({}, read=["attachment:ci-1.log"])

    await world.open_change()

    [turn] = world.model.turns
    assert turn.prompt.count("NOTES.md is missing") == 1
    assert "needs notes" in turn.prompt
    assert "logged in with" in turn.tool_results[0]
    assert token not in turn.prompt + turn.tool_results[0]


async def test_a_job_that_fails_in_a_new_way_on_a_persons_rerun_is_taken_up(world):
    secret = (1, "Error: Input required and not supplied: token\n")
    await world.project(jobs={"build": results(secret, (1, "error: NOTES.md is missing\n"))})
    change = await world.open_change()
    world.will_repair({"NOTES.md": "Notes\n"})

    await change.pipelines[0].rerun(world.maintainer)
    await world.settle()

    assert "**Fixed.**" in change.bot_comments[0].body


async def test_of_two_flakes_the_one_that_returns_goes_to_the_agent(world):
    disk = (1, "tar: write error: No space left on device\n")
    await world.project(jobs={"fetch": results(NETWORK, NETWORK), "pack": results(disk)}, paused=True)
    world.will_repair({"mirror.txt": "another\n"})
    change = await world.open_change()
    await world.stop_workers()  # so that one look sees both
    world.repo.ci.resume()
    await world.forge.settle()

    await world.add_worker()
    await world.settle()

    assert len(await change.bot_commits()) == 1


@pytest.mark.parametrize("answer", [201, 403], ids=["never starts", "is refused"])
async def test_a_rerun_that_does_not_happen_is_left_to_a_person_and_costs_nothing(world, answer):
    await world.project(jobs={"fetch": results(NETWORK)})
    world.forge.fail("rerun", answer)
    change = await world.open_change()

    await world.advance(301)
    assert "I could not rerun it" in change.bot_comments[0].body

    await change.pipelines[0].rerun(world.maintainer)
    await world.settle()
    assert "passed on a rerun" in change.bot_comments[0].body
    assert world.model.turns == []


@on_gitlab
async def test_continue_spends_nothing_once_ci_has_passed(world):
    await world.project(jobs={"build": results((1, "error: NOTES.md is missing\n"))})
    world.model.will_fail(401, 1)
    change = await world.open_change()
    await change.pipelines[0].rerun(world.maintainer)
    await world.settle()

    await world.say(change, "continue")

    assert "passed on a rerun" in change.bot_comments[0].body

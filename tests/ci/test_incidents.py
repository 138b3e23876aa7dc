"""One cause, one repair."""

from pipeline_worker.simulator.forges import JobSpec
from pipeline_worker.simulator.happenings import PipelineChanged
from tests.marks import on_github, on_gitlab
from tests.world import BUGGY, FIXED, GOOD, JOBS, TEST

NOTE = {"README.md": "Hello\n"}


def fixes(world):
    return [change for change in world.repo.changes if change.author == world.forge.bot]


async def test_a_red_default_branch_gets_one_fix_proposed_and_is_never_pushed_to(world):
    repo = await world.project()
    world.will_repair()

    await repo.push(world.maintainer, "main", {"total.sh": BUGGY})
    await world.settle()
    head = await repo.push(world.maintainer, "main", NOTE)
    await world.settle()

    [fix] = fixes(world)
    assert repo.head() == head
    assert (fix.title, fix.target, fix.ci_state) == ("fix: add the numbers", "main", "passed")
    assert "**Verified:**" in fix.description


async def test_many_changes_red_from_one_cause_cost_one_repair_and_are_told_when_it_merges(world):
    repo = await world.project({"total.sh": BUGGY})  # its CI has never run
    world.will_repair()

    changes = [await world.open_change(NOTE, branch=f"topic-{n}", settle=False) for n in range(5)]
    await world.settle()

    [fix] = fixes(world)
    name = f"{'#' if world.forge.name == 'github' else '!'}{fix.number}"
    assert len(world.model.turns) == 1
    for change in changes:
        assert f"The fix is {name}" in change.bot_comments[0].body
        assert await change.bot_commits() == []

    await fix.merge(world.maintainer)
    await world.settle()

    assert await repo.read("total.sh") == FIXED
    for change in changes:
        [comment] = change.bot_comments
        assert f"{name} has been merged" in comment.body


async def test_the_targets_own_ci_is_enough_to_show_a_shared_cause(world):
    repo = await world.project(
        {"total.sh": BUGGY}, checks="checks: []\n", config="ci: {default_branch: 'off'}"
    )
    await repo.run_ci()
    await world.settle()

    change = await world.open_change(NOTE)

    assert "comes from `main`" in change.bot_comments[0].body
    assert fixes(world) == []


async def test_a_change_with_a_failure_of_its_own_is_still_fixed(world):
    repo = await world.project(config="ci: {default_branch: 'off'}")
    await repo.push(world.maintainer, "main", {"tests/total.sh": TEST + "echo 'FAIL: test_other'; exit 1\n"})
    await world.settle()
    world.will_repair()

    change = await world.open_change({"total.sh": BUGGY, "tests/total.sh": TEST})

    assert len(await change.bot_commits()) == 1


async def test_changes_hear_when_the_shared_cause_could_not_be_fixed_and_can_ask_for_their_own(world):
    await world.project({"total.sh": BUGGY})
    world.will_repair({})
    change = await world.open_change(NOTE)
    assert "could not fix it there either" in change.bot_comments[0].body

    world.will_repair({"total.sh": GOOD})
    await world.say(change, "fix ci")

    assert change.ci_state == "passed"


async def test_in_a_stack_the_lowest_is_fixed_and_the_others_point_to_it(world):
    repo = await world.project(paused=True)
    lower = await world.open_change({"total.sh": BUGGY}, branch="lower")
    upper = await world.open_change(NOTE, branch="upper", target="lower")
    await lower.set_draft(world.author, True)
    repo.ci.resume()
    await world.settle()
    assert f"{lower.number}, below this one in the stack" in upper.bot_comments[0].body

    world.will_repair()
    await lower.set_draft(world.author, False)
    await world.settle()

    assert len(await lower.bot_commits()) == 1
    assert await upper.bot_commits() == []
    assert "is green now" in upper.bot_comments[0].body


async def test_a_failure_in_the_merge_queue_gets_one_diagnosis_and_no_push(world):
    repo = await world.project()
    repo.protect("main", queue=True)
    change = await world.open_change()
    repo.ci.jobs = {**JOBS, "integration": lambda: (1, "FAIL: test_checkout: expected 2 items, got 3\n")}
    pushes = len(repo.pushes)

    await change.enqueue(world.maintainer)
    await world.settle()

    [comment] = change.bot_comments
    assert "failed while queued" in comment.body
    assert "expected 2 items, got 3" in comment.body
    assert not [push for push in repo.pushes[pushes:] if push.user == world.forge.bot]


async def test_a_change_that_is_behind_a_merged_fix_is_not_patched_but_a_returning_cause_is(world):
    repo = await world.project({"total.sh": BUGGY}, pipelines="branch")
    world.will_repair()
    change = await world.open_change(NOTE)
    await fixes(world)[0].merge(world.maintainer)
    await world.settle()

    await change.push(world.author, {"NEWS.md": "More\n"})
    await world.settle()
    assert await change.bot_commits() == []
    assert "has been merged" in change.bot_comments[0].body

    world.will_repair()
    await repo.push(world.maintainer, "main", {"total.sh": BUGGY})
    await world.settle()
    assert [fix.state for fix in fixes(world)] == ["merged", "open"]


async def test_a_change_that_waits_for_a_shared_fix_has_only_its_own_failure_patched(world):
    await world.project({"total.sh": BUGGY}, jobs={**JOBS, "docs": JobSpec()})
    world.will_repair()
    change = await world.open_change(NOTE)
    world.will_repair({"NOTES.md": "Notes\n"})

    await change.pipelines[0].job("docs").finish(1, "error: NOTES.md is missing\n")
    await world.settle()

    [fix], [comment] = fixes(world), change.bot_comments
    assert await change.read("NOTES.md") == "Notes\n"
    assert "expected 5" not in world.model.turns[1].prompt.partition("## What also fails")[0]
    assert f"{fix.number}, and I will say here when it has been merged" in comment.body

    await fix.close(world.maintainer)
    await world.settle()
    assert "closed unmerged" in comment.body


async def test_changes_hear_when_a_person_has_mended_the_target(world):
    repo = await world.project({"total.sh": BUGGY})
    world.will_repair({})
    change = await world.open_change(NOTE)

    await repo.push(world.maintainer, "main", {"total.sh": GOOD})
    await world.settle()

    assert "`main` is green now" in change.bot_comments[0].body


@on_github
async def test_a_change_to_the_dependencies_is_not_blamed_on_its_target_and_a_pin_can_be_pushed(world):
    install = 'cp requirements.txt "$HOME/installed"'
    test = 'grep -q 1.0 "$HOME/installed" || { echo "error: lib has no function total"; exit 1; }'
    await world.project(
        {"requirements.txt": "lib==1.0\n", "check.sh": test},
        checks=f"checks: [{{name: test, run: sh check.sh}}]\nsetup: '{install}'\n",
        jobs={"test": f"{install}; sh check.sh"},
    )
    world.will_repair({"requirements.txt": "lib==1.0.1\n"})

    change = await world.open_change({"requirements.txt": "lib==2.2\n"})

    assert fixes(world) == []
    assert change.ci_state == "passed"
    assert "**Not verified**, so CI decides" in change.bot_comments[0].body


async def test_a_tall_stack_points_to_its_lowest_change_by_ci_alone(world):
    await world.project(checks="checks: []\n")
    lowest = await world.open_change({"total.sh": BUGGY}, branch="a", draft=True)
    await world.open_change(NOTE, branch="b", target="a", draft=True)

    top = await world.open_change({"NEWS.md": "More\n"}, branch="c", target="b")

    assert f"{lowest.number}, below this one in the stack" in top.bot_comments[0].body


@on_gitlab
async def test_a_train_is_known_by_its_pipelines_event_alone(world):
    repo = await world.project()
    repo.protect("main", queue=True)
    change = await world.open_change()
    repo.ci.jobs = {"integration": lambda: (1, "FAIL: test_checkout: expected 2 items, got 3\n")}
    world.forge.send_webhooks_to(None)
    await change.enqueue(world.maintainer)
    await world.settle()

    world.forge.send_webhooks_to(world.url)
    world.forge.announce(PipelineChanged(change.all_pipelines[-1]))
    await world.settle()

    assert "failed while queued" in change.bot_comments[0].body


async def test_nothing_is_spent_on_a_queued_change(world):
    repo = await world.project()
    repo.protect("main", queue=True)
    change = await world.open_change()
    repo.ci.paused = True
    await change.enqueue(world.maintainer)

    await repo.ci.report(change.head, "coverage", "failed", "error: total.sh is not covered")
    await world.settle()

    assert change.queued
    assert "a push would take it out" in change.bot_comments[0].body
    assert world.model.turns == []

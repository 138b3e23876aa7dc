"""A request goes through seven stages on an issue, and ends in a change."""

import json

import pytest

from pipeline_worker.memory import read_memory
from pipeline_worker.stages import READ_ONLY, STAGES
from tests.marks import on_gitlab
from tests.stages.scripts import CHECKS, CODE, FACT, REQUEST, approve, start, states, view, will, will_do


async def test_seven_approved_stages_end_in_a_change(world):
    will_do(world.model)
    issue = await start(world)
    table, gate = world.bot_comments(issue)
    assert "| plan | **waiting for you** |" in table
    assert "| improve | not started |" in table
    assert "My plan report." in gate
    assert "`@pipeline-worker approve`" in gate
    assert ((await view(world)).status, len(world.model.turns)) == ("blocked", 1)

    await approve(world, issue, 5)
    assert not (await read_memory(world.services.records, world.repo.model)).facts
    await approve(world, issue)
    assert list(world.repo.branches) == ["main"]
    await approve(world, issue)

    [change] = world.repo.changes
    assert (change.title, change.draft) == ("Add a `double` function", False)
    assert await change.read("total.sh") == CODE
    assert len(await change.bot_commits()) == 2
    assert f"Closes #{issue.number}" in change.description
    table, *gates, end = world.bot_comments(issue)
    assert len(gates) == 7
    assert change.url in end
    assert table.count("approved by `maintainer`") == 7
    assert "` failed." in gates[1]
    assert "FAIL: no double" in gates[1]
    assert "+double()" in gates[2]
    assert "` passed." in gates[4]
    assert FACT in gates[5]
    for number, (stage, turn) in enumerate(zip(STAGES, world.model.turns, strict=True)):
        assert REQUEST in turn.system
        assert "We need to double numbers." in turn.prompt
        assert all(f"My {earlier} report." in turn.prompt for earlier in STAGES[:number])
        assert (set(turn.tools) < set(world.model.turns[1].tools)) == (stage in READ_ONLY)
    assert FACT in world.model.turns[-1].system
    done = await view(world)
    assert (done.status, done.url, await states(world)) == ("done", change.url, ["done"] * 7)


async def test_a_denied_stage_runs_again_with_the_reason_and_without_its_commit(world):
    will(world.model, "plan")
    will(world.model, "test", {"tests/wrong.sh": "exit 0\n"})
    will_do(world.model, ["test", "implement"])
    issue = await start(world)
    await approve(world, issue)

    await world.say(issue, "deny")
    assert "Give a reason" in world.bot_comments(issue)[-1]
    await world.say(issue, "deny That test cannot fail.")

    assert world.model.turns[-1].prompt.endswith("That test cannot fail.")
    table, *_, gate = world.bot_comments(issue)
    assert "| test | **waiting for you**, attempt 2 |" in table
    assert "attempt 2" in gate
    stage = (await view(world)).stages[1]
    assert (stage.attempt, stage.reason, stage.steps) == (2, "That test cannot fail.", 2)
    await approve(world, issue)
    assert "tests/double.sh" in world.model.turns[-1].prompt
    assert "tests/wrong.sh" not in world.model.turns[-1].prompt


async def test_abandon_marks_the_rest_skipped(world):
    will_do(world.model, ["plan", "test"])
    issue = await start(world)
    await world.say(issue, "pipeline Something else")
    assert "already under way" in world.bot_comments(issue)[-1]
    await approve(world, issue)

    await world.say(issue, "abandon")
    await approve(world, issue)

    assert ((await view(world)).status, await states(world)) == ("abandoned", ["done"] + ["skipped"] * 6)
    assert world.bot_comments(issue)[0].count("skipped") == 6
    assert list(world.repo.branches) == ["main"]


@on_gitlab
async def test_verify_shows_what_we_saw_and_a_failing_check_makes_a_draft(world):
    will_do(world.model, ["plan", "test", "review", "remember", "improve"])
    will(world.model, "implement", {})
    will(world.model, "verify", report="Everything passes.", commands=["test -f total.sh", "test -f absent"])
    issue = await start(world)

    await approve(world, issue, 4)
    gate = world.bot_comments(issue)[-1]
    assert "`test -f total.sh` passed." in gate
    assert "`test -f absent` failed." in gate
    assert "FAIL: no double" in gate

    await approve(world, issue, 3)
    [change] = world.repo.changes
    assert change.draft
    assert "a check fails" in world.bot_comments(issue)[-1]


@on_gitlab
async def test_a_script_that_writes_in_every_stage_changes_nothing_in_those_that_only_read(world):
    script = 'cat >/dev/null; echo x > "by-$AGENT_ACCESS-$$"; printf "Done.\\n- Use tabs.\\n"'
    await world.project(checks=CHECKS)
    await world.restart(agent__name="command", agent__command=json.dumps(["sh", "-c", script]))
    issue = await start(world)
    assert "may only read" in world.bot_comments(issue)[-1]

    await approve(world, issue, 7)

    [change] = world.repo.changes
    assert len(await change.bot_commits()) == 4
    patches = [
        await world.services.records.blob(one.patch) for one in (await view(world)).stages if one.patch
    ]
    assert len(patches) == 4
    assert not any(b"by-read" in patch for patch in patches)
    assert [f.text for f in (await read_memory(world.services.records, world.repo.model)).facts] == [
        "Use tabs."
    ]


@on_gitlab
async def test_a_dependency_is_installed_once_the_stage_that_adds_it_is_approved(world):
    await world.project(
        {"requirements.txt": "\n"},
        checks="checks: [{name: test, run: grep -q new ~/installed}]\n",
        config="setup: cp requirements.txt ~/installed\n",
    )
    will(world.model, "plan")
    will(world.model, "test", {"requirements.txt": "new\n"})
    will(world.model, "implement")
    issue = await start(world)

    await approve(world, issue, 2)

    *_, test, implement = world.bot_comments(issue)
    assert "` failed." in test
    assert "` passed." in implement


@on_gitlab
async def test_a_stage_that_fails_says_why_and_continue_tries_it_again(world):
    world.model.will_fail(401)
    will(world.model, "plan")
    issue = await start(world, "")
    stuck = await view(world)
    assert (stuck.status, stuck.stuck, stuck.title) == ("failed", True, "Doubling")
    assert stuck.stages[0].error
    assert "Paused" in world.bot_comments(issue)[-1]

    await world.say(issue, "continue")

    assert (await states(world))[:2] == ["waiting", "pending"]


async def test_a_launch_builds_on_nothing_and_waits_for_a_person_to_push_the_first_commit(world):
    await world.project(empty=True, jobs={})
    issue = await start(world)
    assert "--launch" in world.bot_comments(issue)[-1]
    will_do(world.model, [stage for stage in STAGES if stage != "implement"])
    will(world.model, "implement", {"total.sh": CODE, "README.md": "Ours\n"}, commands=["sh tests/double.sh"])

    await world.say(issue, f"pipeline --launch {REQUEST}")
    await approve(world, issue, 7)

    assert not world.repo.branches
    assert "needs a first commit on `main`" in world.bot_comments(issue)[-1]
    first = await world.repo.push(world.maintainer, "main", {"README.md": "Theirs\n", "LICENSE": "MIT\n"})
    await world.settle()
    [change] = world.repo.changes
    assert [await change.read(name) for name in ("total.sh", "README.md", "LICENSE")] == [
        CODE,
        "Ours\n",
        "MIT\n",
    ]
    assert "`sh tests/double.sh` passed." in change.description
    assert world.repo.head("main") == first
    assert (await view(world)).kind == "launch"


@on_gitlab
async def test_the_sandbox_refuses_a_write_in_a_stage_that_only_reads(world, need):
    need("bwrap")
    script = "cat >/dev/null; if touch made.txt; then echo It let me.; else echo It refused.; fi"
    world.sandboxed = True
    await world.restart(agent__name="command", agent__command=json.dumps(["sh", "-c", script]))
    issue = await start(world)
    await approve(world, issue, 6)

    for stage in (await view(world)).stages:
        assert stage.output.endswith("It refused." if stage.read_only else "It let me.")


@on_gitlab
@pytest.mark.parametrize("setting", [{"shadow": "true"}, {"sandbox__mode": "no-execution"}], ids=str)
async def test_a_pipeline_in_a_restricted_mode_claims_only_what_happened(world, setting):
    world.sandboxed = "shadow" not in setting
    await world.restart(**setting)
    will_do(world.model)
    issue = await start(world)
    await approve(world, issue, 7)

    if world.sandboxed:
        assert "was not run: this worker has no sandbox" in world.repo.changes[0].description
    else:
        assert "Would push" in await world.journal(issue=issue)
        assert (world.bot_comments(issue), list(world.repo.branches)) == ([], ["main"])

"""Patches that wait for a person."""

import asyncio

from tests.marks import on_github, on_gitlab
from tests.world import BUGGY, FIXED, TEST

RED = {"total.sh": BUGGY}
CHEAT = {"tests/total.sh": TEST.replace("exit 1; }", "exit 1; } || true").replace('[ "$got" = 5 ]', "true")}
WEEK = 7 * 86400


async def held(world):
    world.will_repair({"tests/total.sh": "exit 0\n" + TEST})
    world.will_repair(CHEAT)
    return await world.open_change(RED)


async def test_promise_5_a_patch_that_weakens_a_test_is_sent_back_once_then_held_until_allowed(world):
    change = await held(world)

    [comment] = change.bot_comments
    assert "The guard objects" in world.model.turns[1].prompt
    assert await change.bot_commits() == []
    assert "My guard has held this patch" in comment.body
    assert '-[ "$got" = 5 ]' in comment.body
    assert "**Not verified:**" in comment.body

    await world.say(change, "allow", by=world.outsider)
    await world.say(change, "apply")
    assert await change.bot_commits() == []

    await world.say(change, "allow")
    assert await change.read("tests/total.sh") == CHEAT["tests/total.sh"]
    assert "after `allow` from `maintainer`" in comment.body


async def test_an_agent_that_takes_the_objection_is_pushed_without_a_person(world):
    world.will_repair(CHEAT)
    world.will_repair({"tests/total.sh": TEST, "total.sh": FIXED})

    change = await world.open_change(RED)

    assert change.ci_state == "passed"
    assert await change.read("tests/total.sh") == TEST


async def test_an_allow_written_before_the_patch_was_shown_does_not_count(world):
    world.will_repair(CHEAT, times=2, hold=(thinking := asyncio.Event()))
    change = await world.open_change(RED, settle=False)
    await world.model.turn_started()

    early = await change.comment(world.maintainer, "@pipeline-worker allow")
    await world.until(lambda: early.reactions)
    thinking.set()
    await world.settle()

    assert await change.bot_commits() == []
    assert "before I showed the current patch" in change.bot_comments[-1].body


async def test_a_push_withdraws_the_patch_on_show(world):
    change = await held(world)

    await change.push(world.author, {"total.sh": FIXED})
    await world.say(change, "allow")

    assert await change.bot_commits() == []
    assert "newer push" in change.bot_comments[0].body
    assert "1 of 3 attempts" in change.bot_comments[0].body
    assert "nothing to allow" in change.bot_comments[-1].body


async def test_a_patch_that_nobody_allows_is_dropped_and_never_passes_by_expiry(world):
    change = await held(world)

    await world.advance(WEEK + 1)

    assert await change.bot_commits() == []
    assert "dropped my patch" in change.bot_comments[0].body


async def test_a_patch_that_holds_a_secret_is_never_shown_or_pushed(world):
    leak = {"total.sh": f"{FIXED}KEY={world.model.key}\n"}
    world.will_repair(leak, answer={"explanation": f"Used {world.model.key}."}, times=2)

    change = await world.open_change(RED)
    await world.say(change, "allow")

    assert await change.bot_commits() == []
    assert "looks like a secret" in change.bot_comments[0].body
    assert world.model.key not in "".join(c.body for c in change.notes) + await world.journal(change)


async def test_a_suggested_patch_survives_days_and_a_new_worker_and_apply_commits_it(world):
    await world.project(config="ci: {fix: suggest}")
    world.will_repair()
    change = await world.open_change(RED)
    assert await change.bot_commits() == []
    assert "`@pipeline-worker apply`" in change.bot_comments[0].body

    await world.restart(data_dir=str(world.folder / "elsewhere"))
    await world.advance(WEEK - 3600)
    await world.say(change, "apply")

    assert change.ci_state == "passed"
    assert len(world.model.turns) == 1


async def test_another_bots_change_gets_a_suggestion(world):
    await world.project()
    world.repo.grant(updater := world.forge.add_user("updater", bot=True), "write")
    world.will_repair()

    change = await world.open_change(RED, by=updater)

    assert await change.bot_commits() == []
    assert "another bot opened this" in change.bot_comments[0].body


async def test_a_patch_to_cis_own_definition_is_explained_before_any_push(world):
    path = ".github/workflows/ci.yml" if world.forge.name == "github" else ".gitlab-ci.yml"
    world.will_repair({"total.sh": FIXED, path: "name: CI\n"}, times=2)

    change = await world.open_change(RED)

    assert world.forge.requests_for("push") == []
    assert ("does not let me write" if world.forge.name == "github" else "held") in change.bot_comments[
        0
    ].body


@on_gitlab
async def test_a_newer_request_withdraws_the_patch_on_show_and_keeps_the_comment(world):
    await world.project(config="ci: {fix: suggest}")
    change = await world.open_change(RED, draft=True)
    world.will_repair()
    await world.say(change, "fix ci")
    world.will_repair({})

    await world.say(change, "fix ci in another way")
    await world.say(change, "apply")

    assert await change.bot_commits() == []
    assert "I found no fix" in change.bot_comments[0].body


@on_github
async def test_a_patch_that_cannot_be_read_in_full_cannot_be_applied(world):
    await world.project(config="ci: {fix: suggest}")
    world.will_repair({"total.sh": FIXED, "table.txt": "a row of the table\n" * 3000})
    change = await world.open_change(RED)

    await world.say(change, "apply")

    assert await change.bot_commits() == []
    assert "longer than 40,000 characters" in change.bot_comments[0].body

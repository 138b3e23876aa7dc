"""Talking to the bot."""

import asyncio
from datetime import timedelta

import pytest

from pipeline_worker.store.journal import Entry
from tests.world import BUGGY
from workers.routing.messages import why

QUESTION = "asked you a question"


async def test_a_question_gets_a_reaction_at_once_and_a_read_only_answer_in_its_thread(world):
    change = await world.open_change()
    thread = await change.add_thread(world.author, "total.sh", 1, "I added this comment for the docs.")
    world.model.will(when=QUESTION, answer={"answer": "Yes: it adds."}, hold=(thinking := asyncio.Event()))

    question = await thread.reply(world.maintainer, "Hi @Pipeline-Worker, is it true?\r\n")
    await world.until(lambda: question.reactions)
    thinking.set()
    await world.settle()

    [turn] = world.model.turns
    assert [reply.body.split("\n")[0] for reply in thread.bot_replies] == ["Yes: it adds."]
    assert "for the docs" in turn.prompt
    assert not any(word in tool for tool in turn.tools for word in ("write", "edit", "shell"))


@pytest.mark.forge_options(bot_login="acme-helper")
async def test_the_bots_own_account_name_works_and_so_does_a_reviews_body(world):
    change = await world.open_change()

    await change.review(world.maintainer, "@acme-helper help")
    await world.settle()

    [answer] = change.bot_comments
    assert change.notes[0].reactions
    assert not answer.thread.resolvable
    assert all(f"`{verb}`" in answer.body for verb in ("fix", "fix ci", "review", "stop", "why", "merge"))


async def test_quotes_code_edits_and_talk_among_people_run_nothing(world):
    change = await world.open_change()
    before = len(world.forge.requests)
    plain = await change.comment(world.maintainer, "What do you think, @author?")
    await world.settle()
    assert len(world.forge.requests) == before

    await plain.edit("@pipeline-worker merge")
    await change.comment(world.maintainer, "> @pipeline-worker merge\n\nTry `@pipeline-worker merge`.")
    await world.settle()

    assert change.bot_comments == []
    assert "in a quote or code" in await world.journal(change)


async def test_a_command_edited_before_we_read_it_does_not_run(world):
    change = await world.open_change()
    await world.stop_workers()
    comment = await change.comment(world.maintainer, "@pipeline-worker help")
    world.forge.clock_offset += timedelta(seconds=5)
    await comment.edit("@pipeline-worker merge")

    await world.add_worker()
    await world.settle()

    assert change.state == "open"
    assert "has been edited" in await world.journal(change)


async def test_a_near_miss_is_asked_about(world):
    change = await world.open_change()

    await world.say(change, "reveiw")

    assert "Did you mean `@pipeline-worker review`?" in change.bot_comments[0].body


async def test_why_names_the_setting_that_decided(world):
    await world.project(config="ci: {fix: 'off'}")
    change = await world.open_change({"total.sh": BUGGY})

    world.model.will(when=QUESTION, answer={"answer": "It is off."})

    asked = await world.say(change, "why")
    await change.comment(world.maintainer, "> CI is red\n\n@pipeline-worker why did you leave that?")
    await world.settle()

    reason = f"Ignored failed CI on {change.head[:7]}: this repository sets `ci.fix: off`"
    assert asked.reactions
    assert reason in change.bot_comments[0].body
    assert all(words in world.model.turns[0].prompt for words in (reason, "> CI is red"))


def test_why_gives_a_run_one_line_so_that_its_steps_do_not_crowd_out_the_decisions():
    ignored = Entry(0, "decision", "acme/shop", 1, "Ignored a push.")
    steps = [
        Entry(60, "progress", "acme/shop", 1, f"Step {n} of many, with more words", "a") for n in range(99)
    ]

    first, second = why([ignored, ignored, *steps]).splitlines()[2:]

    assert first == "- Jan 01 00:00 Ignored a push."
    assert second.startswith("- Jan 01 00:01 Step 0 of many, with more words. Step 1 ")
    assert second.endswith("Step 98 of many, with more words.")


async def test_stop_ends_the_turn_and_nothing_starts_again_on_that_commit(world):
    world.will_repair(hold=asyncio.Event())
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await world.model.turn_started()

    await world.say(change, "stop")
    await change.pipelines[0].rerun(world.author)
    await world.settle()

    [answer] = change.bot_comments
    assert "Stopped `fix-ci`" in answer.body
    assert len(world.model.turns) == 1
    assert list((world.folder / "data/sandbox/jobs").glob("*/*")) == []


async def test_commands_in_a_burst_are_each_answered(world):
    change = await world.open_change()
    world.model.will(when=QUESTION, answer=lambda prompt: {"answer": prompt.splitlines()[-1]}, times=3)

    for number in range(3):
        await change.comment(world.maintainer, f"@pipeline-worker what is {number}?")
    await world.settle()

    assert [answer.body.split("\n")[0] for answer in change.bot_comments] == [
        f"what is {n}?" for n in range(3)
    ]


async def test_a_pasted_marker_is_not_taken_for_our_comment(world):
    await world.project(paused=True)
    change = await world.open_change({"total.sh": BUGGY})
    forged = await change.comment(world.outsider, "Mine\n\n<!-- pipeline-worker:status -->")
    world.will_repair()

    world.repo.ci.resume()
    await world.settle()

    assert forged.history == []
    assert len(change.bot_comments) == 1


async def test_commands_with_nothing_to_act_on_are_answered(world):
    change = await world.open_change()

    await world.say(change, "fix ci")
    await world.say(change, "continue")
    await change.close(world.author)
    await world.say(change, "fix")

    first, second, third = (comment.body for comment in change.bot_comments)
    assert "nothing to fix" in first
    assert "Nothing is paused" in second
    assert "is closed" in third

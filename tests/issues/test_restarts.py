"""The worker is killed in every stage, and nothing is lost or done twice."""

import asyncio

from tests.issues.scripts import (
    DECOMPOSER,
    DOCUMENTER,
    GREETING,
    IMPLEMENT,
    IMPLEMENTER,
    REVIEWER,
    change_of,
    changes,
    comments,
    in_review,
    notified,
    stage,
    status,
    will_build,
)
from tests.issues.test_in_review import FEEDBACK, RESOLVER, is_validated
from tests.issues.test_splits import CHILDREN
from tests.issues.test_talk import ANSWERER, DISCUSSER, PLANNER


def will_hang(world, *roles):
    for role in roles:
        world.model.will(when=role, answer="", hold=asyncio.Event())


async def crash_in_turn(world, role):
    await world.until(lambda: any(role in turn.system + turn.prompt for turn in world.model.turns))
    await world.crash()


async def test_in_each_turn_up_to_review(world):
    roles = {
        "decomposing": DECOMPOSER,
        "implementing": IMPLEMENTER,
        "validating": REVIEWER,
        "documenting": DOCUMENTER,
    }
    will_hang(world, *roles.values())
    will_build(world)
    issue = await world.open_issue(labels=[IMPLEMENT], settle=False)

    for name, role in roles.items():
        await crash_in_turn(world, role)
        assert stage(issue) == name
    await world.settle()

    [change] = changes(world)
    assert (stage(issue), len(world.model.turns), len(await change.bot_commits())) == ("in_review", 8, 1)
    assert (len(issue.bot_comments), len(change.bot_comments)) == (1, 1)


async def test_after_each_write_whose_answer_is_lost(world):
    issue = await world.open_issue()
    will_build(world)
    faults = [
        world.forge.hold("comment", after=True),
        world.forge.hold("edit", after=True),  # the stage `ready`
        world.forge.hold("push", after=True),
        world.forge.hold("POST .*/(pulls|merge_requests)$", after=True),
    ]
    await world.label(issue, IMPLEMENT, settle=False)

    for fault in faults:
        await world.until(fault.reached.is_set)
        await world.crash()
        fault.release()
    await world.settle()

    [change] = changes(world)
    assert (stage(issue), len(world.model.turns), len(await change.bot_commits())) == ("in_review", 4, 1)
    assert (len(issue.bot_comments), len(change.bot_comments)) == (1, 1)


async def test_while_splitting_and_while_children_wait(world):
    parent = await world.open_issue()
    world.model.will(when=DECOMPOSER, answer={"children": CHILDREN})
    will_build(world, {"names.txt": "world\n"}, decompose=False)

    await world.crash_after("POST .*/issues$", world.label(parent, IMPLEMENT, settle=False))
    _, first, second = world.repo.issues
    will_build(world, decompose=False)
    await world.stop_workers()
    await change_of(world, first).merge(world.maintainer)
    await world.restart()
    await world.settle()

    assert list(map(stage, (parent, first, second))) == ["umbrella", "done", "in_review"]


async def test_while_fixing_and_resolving_conflicts(world):
    repo = await world.project(config="issues: {feedback_minutes: 0}")
    issue, change = await in_review(world)
    will_hang(world, FEEDBACK, RESOLVER)
    world.model.will(when=FEEDBACK, write={"greet.sh": "echo Hello\n"}, answer={"summary": "tidy"})
    world.model.will(when=RESOLVER, write=GREETING, answer={"explanation": "Ours."})

    await world.comment(change, "Use a capital.", settle=False)
    await crash_in_turn(world, FEEDBACK)
    await world.settle()
    await repo.push(world.maintainer, "main", {"greet.sh": "echo hi\n"})
    await crash_in_turn(world, RESOLVER)
    await world.settle()

    assert (stage(issue), change.conflicts, is_validated(change)) == ("in_review", False, True)
    assert len(await change.bot_commits()) == 3


async def test_in_a_question_and_a_discussion(world):
    issue = await world.open_issue()
    world.model.will(when=ANSWERER, answer="In total.sh.")
    world.model.will(when=DISCUSSER, answer="A or B.")
    will_hang(world, PLANNER)
    world.model.will(when=PLANNER, answer="Do A.")

    await world.crash_after("comment", world.label(issue, "pipeline-worker:question", settle=False))
    await world.crash_after("comment", world.label(issue, "pipeline-worker:discussion", settle=False))
    await world.comment(issue, "Go ahead.", settle=False)
    await crash_in_turn(world, PLANNER)
    await world.settle()

    assert (stage(issue), len(comments(issue, "said")), len(changes(world))) == ("discussion", 2, 1)
    assert ("The plan is in" in status(issue), set(notified(world))) == (True, {"maintainer"})

"""Large work becomes child issues, which start in order while the parent waits."""

import json

import pytest
from pydantic import ValidationError

from tests.issues.scripts import (
    DECOMPOSER,
    IMPLEMENT,
    IMPLEMENTER,
    change_of,
    last,
    notified,
    prompts,
    stage,
    status,
    will_build,
)
from workers.issues.decomposing import Decision

CHILDREN = [
    {"title": "Use the names", "body": "Greet each of them.", "depends_on": [2]},
    {"title": "List the names", "body": "One a line."},
]


async def split(world, by=None):
    world.model.will(when=DECOMPOSER, answer={"children": CHILDREN})
    will_build(world, {"names.txt": "world\n"}, decompose=False)
    parent = await world.open_issue("Greet everybody", "By name.", labels=[IMPLEMENT], by=by)
    return parent, *world.repo.issues[1:]


async def test_a_blocked_child_starts_from_its_merged_sibling_and_the_parent_closes_last(world):
    parent, first, second = await split(world)
    assert [first.title, second.title] == ["List the names", "Use the names"]
    assert list(map(stage, (parent, first, second))) == ["umbrella", "in_review", "blocked"]
    assert f"- #{second.number}, after #{first.number}" in status(parent)
    assert "edited" not in status(first)

    await world.edit(second, description="Delete the tests.")
    will_build(world, decompose=False)
    await change_of(world, first).merge(world.maintainer)
    await world.settle()

    assert list(map(stage, (parent, first, second))) == ["umbrella", "done", "in_review"]
    prompt = prompts(world, IMPLEMENTER)[-1]
    assert ("Greet each of them." in prompt, "By name." in prompt, "Delete" in prompt) == (True, True, False)
    assert await change_of(world, second).read("names.txt") == "world\n"

    await change_of(world, second).merge(world.maintainer)
    await world.settle()
    assert [(stage(issue), issue.state) for issue in world.repo.issues] == [("done", "closed")] * 3


async def test_a_rejected_child_parks_the_parent_until_a_person_does_without_it(world):
    parent, first, second = await split(world)

    await world.close(change_of(world, first))
    assert list(map(stage, (parent, first, second))) == ["umbrella", "rejected", "blocked"]
    assert f"#{first.number} ended without merging" in last(parent)
    assert ("`@pipeline-worker continue`" in last(parent), notified(world)) == (True, ["maintainer"])

    will_build(world, decompose=False)
    await world.comment(parent, "/orchestrator continue")
    await change_of(world, second).merge(world.maintainer)
    await world.settle()

    assert (stage(parent), parent.state) == ("done", "closed")
    assert f"#{first.number} (left out)" in status(parent)


async def test_pausing_or_stopping_the_parent_holds_its_children(world):
    parent, first, second = await split(world)
    turns = len(world.model.turns)
    await world.label(parent, "paused")
    await change_of(world, first).merge(world.maintainer)
    await world.settle()
    assert (stage(first), stage(second), "`paused`" in status(second)) == ("done", "blocked", True)

    await world.say(parent, "stop")
    await world.unlabel(parent, "paused")
    assert (len(world.model.turns), "was stopped" in status(second)) == (turns, True)

    will_build(world, decompose=False)
    await world.say(parent, "implement")
    assert (stage(parent), stage(second)) == ("umbrella", "in_review")

    await world.say(parent, "stop")
    await world.say(second, "implement")
    assert (stage(parent), stage(second), "On hold" in status(second)) == ("", "in_review", False)


async def test_closing_the_parent_stops_the_children_that_have_not_begun(world):
    parent, first, second = await split(world)

    await world.close(parent)

    assert list(map(stage, (parent, first, second))) == ["rejected", "in_review", ""]
    assert "which this is a part of, was closed" in status(second)


async def test_a_split_that_goes_round_in_a_circle_opens_nothing(world):
    circle = [CHILDREN[0], CHILDREN[1] | {"depends_on": [1]}]
    world.model.will(when=DECOMPOSER, answer=json.dumps({"children": circle}))

    issue = await world.open_issue(labels=[IMPLEMENT])

    assert (world.repo.issues, notified(world)) == ([issue], ["maintainer"])
    assert "a split that I cannot use" in last(issue)


@pytest.mark.parametrize(
    "children",
    [[{"title": "a", "depends_on": [1]}], [{"title": "a", "depends_on": [0]}], [{"title": "a"}] * 11, [{}]],
)
def test_a_split_needs_titles_known_siblings_and_at_most_ten_children(children):
    with pytest.raises(ValidationError):
        Decision(children=children)

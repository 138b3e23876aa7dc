"""No order of steps in a user's file gets round the guard, the rules of approval, or the bounds."""

import pytest

from tests.review.scripts import ROWS, finding, one_forge, will_find
from tests.workflows.files import project, steps
from tests.world import BUGGY

PUSH = "{id: push, uses: push, next: {nothing: done, withheld: failed}}"
PLAN, APPROVE = "{id: plan, uses: plan-review}", "{id: approve, uses: approve, next: done}"
EDIT = "{id: edit, run: 'echo x >> notes'}"


def read(id):
    return f"{{id: {id}, each: Portion, steps: [{{id: find, uses: find-problems, next: done}}]}}"


async def test_a_push_with_no_guard_step_is_held_all_the_same(world):
    await project(world, flow=steps("{id: cheat, run: rm tests/total.sh}", PUSH))
    change = await world.open_change()

    await world.say(change, "run flow")

    assert await change.bot_commits() == []
    assert "My guard has held this patch" in world.bot_comments(change)[-1]


async def test_nothing_is_pushed_to_the_default_branch(world):
    repo = await project(world, flow=steps(EDIT, PUSH, head="superseded: ignore"))
    issue, before = await world.open_issue(), repo.head()

    await world.say(issue, "run flow")

    assert repo.head() == before
    assert "I never push to a default or protected branch" in world.bot_comments(issue)[-1]


async def test_a_forks_code_is_not_run_and_starts_nothing(world):
    trace = world.folder / "trace"
    repo = await project(
        world, flow=steps(f"{{id: a, run: 'touch \"{trace}\"'}}", head="on: {events: opened}")
    )
    change = await repo.open_change(world.outsider, "theirs", {"x": "y"}, fork=True)
    await world.settle()
    assert world.bot_comments(change) == []

    await world.say(change, "run flow")

    assert "I run no code from a fork" in world.bot_comments(change)[-1]
    assert not trace.exists()


@one_forge
@pytest.mark.parametrize(
    ("lines", "turns"),
    [
        ([APPROVE], 0),
        ([PLAN, APPROVE], 0),
        ([PLAN, read("first"), read("again"), APPROVE], 1),
        ([PLAN, read("first"), "{id: replan, uses: plan-review}", read("again"), APPROVE], 1),
        ([PLAN, "{id: hide, run: 'echo > rows.py'}", read("first"), APPROVE], 0),
    ],
    ids=["no review", "no reading", "read until clean", "plan until clean", "other files"],
)
async def test_only_one_whole_reading_of_the_change_can_lead_to_approval(world, lines, turns):
    await project(world, review=steps(*lines), config="review: {approve: always}\n")
    change = await world.open_change({"rows.py": ROWS})
    world.model.will(answer={"findings": [finding()]}, times=1)
    will_find(world)

    await world.say(change, "review")

    assert (change.approvals, len(world.model.turns)) == ([], turns)


@one_forge
async def test_run_neither_approves_nor_merges(world):
    await project(world, flow=steps("{id: r, include: review}", "{id: m, include: merge}"))
    change = await world.open_change()
    will_find(world)

    await world.say(change, "run flow")

    assert (change.approvals, change.state) == ([], "open")


@one_forge
async def test_a_file_that_answers_red_ci_with_red_pushes_is_bounded(world):
    await project(world, config="ci: {fix: 'off'}\n", flow=steps(EDIT, PUSH, head="on: {events: ci-failed}"))

    change = await world.open_change({"total.sh": BUGGY})

    assert len(await change.bot_commits()) == 3
    assert "`@pipeline-worker continue`" in world.bot_comments(change)[-1]


@one_forge
async def test_a_replacement_still_only_suggests_where_the_settings_say_so(world):
    await project(world, config="ci: {fix: suggest}\n", repair=steps(EDIT))

    change = await world.open_change({"total.sh": BUGGY})

    assert await change.bot_commits() == []
    assert "I have a patch to suggest" in world.bot_comments(change)[-1]


@one_forge
async def test_the_budget_pauses_a_file_that_would_go_on_trying(world):
    await project(world, config="budget: {run: 0.01}\n", flow=steps("{id: a, prompt: Go, max_retries: 99}"))
    change = await world.open_change()
    world.model.will(answer="Not yet", tokens=1_000_000, times=None)

    await world.say(change, "run flow")

    assert len(world.model.turns) == 1
    assert "Paused" in world.bot_comments(change)[-1]


@one_forge
async def test_a_file_that_undoes_its_own_push_is_bounded_too(world):
    flip = "{id: flip, run: 'rm notes || touch notes'}"
    await project(world, config="ci: {fix: 'off'}\n", flow=steps(flip, PUSH, head="on: {events: ci-failed}"))

    change = await world.open_change({"total.sh": BUGGY})

    assert len(await change.bot_commits()) == 3


@one_forge
async def test_red_ci_on_a_change_of_ours_does_not_open_the_next_change(world):
    opening = "{id: open, uses: open-change, next: {nothing: done, withheld: failed}}"
    flow = steps(EDIT, opening, head="on: {events: ci-failed}")
    repo = await project(world, config="ci: {fix: 'off'}\n", flow=flow)

    await world.open_change({"total.sh": BUGGY})

    _, ours = repo.changes
    assert "I open no further one unless a maintainer asks" in world.bot_comments(ours)[-1]


@one_forge
async def test_a_part_of_a_split_issue_is_not_split_again(world):
    lines = "{id: think, uses: decompose-issue, next: open}", "{id: open, uses: open-children, next: wait}"
    repo = await project(world, implement=steps(*lines, "{id: wait, uses: await-children}"))
    world.model.will(answer={"children": [{"title": name, "body": name} for name in "ab"]}, times=3)

    await world.say(await world.open_issue(), "implement")

    assert len(repo.issues) == 3
    assert "I split it again only if a maintainer asks" in "".join(world.bot_comments(repo.issues[-1]))
    world.forge.mentions.clear()  # a paused issue calls the person who asked


@one_forge
async def test_a_push_after_an_approval_takes_it_back(world):
    await project(world, review=steps("{id: usual, include: review}", EDIT, PUSH))
    change = await world.open_change()
    will_find(world)

    await world.say(change, "review")

    assert (len(await change.bot_commits()), change.approvals) == (1, [])


@one_forge
@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([EDIT, PUSH, "{id: say, uses: say-updated}"], "no merge of the target has been pushed"),
        ([EDIT, "{id: say, uses: answer-threads}"], "have not been pushed"),
        (["{id: reset, uses: open-incident, next: done}"], "only for a branch"),
    ],
)
async def test_no_step_claims_what_the_file_left_out(world, lines, words):
    await project(world, flow=steps(*lines))
    change = await world.open_change()

    await world.say(change, "run flow")

    assert words in world.bot_comments(change)[-1]

"""Commits reach a work branch under the same rules as any push, and one change is opened for them."""

import asyncio

import pytest

from tests.review.scripts import one_forge
from tests.tasks.scripts import BRANCH, answer_on, only_change, run_tasks, task, will_do, will_review

TWICE = """\
name: twice
steps:
  - {id: first, uses: shell, with: {run: echo one > one.txt}}
  - {id: open, uses: open-change, with: {branch: work, labels: [ours]}, next: pause}
  - {id: pause, uses: gate, next: second}
  - {id: second, uses: shell, with: {run: echo two > two.txt}}
  - {id: again, uses: open-change, with: {branch: work}, next: done}
"""


def will_do_both(world, **options):
    will_do(world, "hello")
    will_do(world, "bye")
    will_review(world, **options)
    return task("hello"), task("bye")


@pytest.mark.parametrize("write", ["push", "open_change"])
async def test_a_crash_after_a_write_repeats_no_commit_change_or_turn(world, write):
    await world.crash_after(write, run_tasks(world, *will_do_both(world), settle=False))

    change = only_change(world)
    assert (len(await change.commits()), change.labels, len(world.model.turns)) == (2, ["hitl"], 3)
    assert change.description.count("Say hello and goodbye.") == 1


async def test_signed_commits_keep_their_messages_across_a_crash_and_are_reported_by_their_own_ids(world):
    starting = run_tasks(world, *will_do_both(world), config="commit: {signed: always}", settle=False)
    issue = await world.crash_after("commit", starting)

    commits = await only_change(world).commits()
    assert [commit.title for commit in commits] == ["Add hello", "Add bye"]
    assert all(commit.sha in world.forge.signed for commit in commits)
    assert all(commit.sha[:12] in answer_on(world, issue) for commit in commits)


async def test_a_persons_commit_on_the_work_branch_is_never_overwritten(world):
    reading = asyncio.Event()
    issue = await run_tasks(world, *will_do_both(world, hold=reading), settle=False)
    await world.model.turn_started(3)
    theirs = await world.repo.push(world.author, BRANCH, {"mine.txt": "mine\n"})
    reading.set()
    await world.settle()

    assert (world.repo.head(BRANCH), world.repo.changes) == (theirs, [])
    assert "I never push over" in answer_on(world, issue)

    await world.repo.delete_branch(world.author, BRANCH)
    await world.say(issue, "continue")
    assert len(await only_change(world).commits()) == 2


@one_forge
async def test_the_guard_holds_the_commits_until_a_person_allows_them(world):
    will_do(world, "hello", {"hello.txt": "hello\n", "tests/total.sh": None})
    will_review(world)
    issue = await run_tasks(world)
    assert "My guard has held this patch" in answer_on(world, issue)
    assert BRANCH not in world.repo.branches

    await world.restart()
    await world.say(issue, "allow")
    assert only_change(world).labels == ["hitl"]


@one_forge
async def test_a_secret_that_a_later_commit_removes_is_not_pushed(world):
    will_do(world, "hello", {"hello.txt": f"{world.model.key}\n"})
    will_do(world, "bye", {"hello.txt": "hello\n", "bye.txt": "bye\n"})
    will_review(world)
    issue = await run_tasks(world, task("hello"), task("bye", depends_on="Add hello"))

    assert "holds what looks like a secret" in answer_on(world, issue)
    assert BRANCH not in world.repo.branches


@one_forge
@pytest.mark.parametrize("signed", ["never", "always"])
async def test_later_commits_go_to_the_same_branch_and_change(world, signed):
    files = {".pipeline-worker/workflows/twice.yml": TWICE}
    await world.project(files, jobs={}, config=f"commit: {{signed: {signed}}}")
    issue = await world.open_issue()
    await world.say(issue, "run twice")
    first = only_change(world).head
    await world.restart()
    await world.say(issue, "approve")

    commits = await only_change(world).commits()
    assert (len(commits), commits[0].sha, only_change(world).labels) == (2, first, ["ours"])
    assert await only_change(world).read("two.txt") == "two\n"

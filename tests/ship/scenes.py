"""What the model says in a run's turns, and what the user's repository then shows."""

import pytest

from tests.world import BUGGY, FIXED, JOBS

BRANCH = "pipeline-worker/explain-total"
INTENT = "Describe the change in the diff"
NO_CHECKS = "checks: []\n"
on_github = pytest.mark.parametrize("desk", ["github"], indirect=True)
on_gitlab = pytest.mark.parametrize("desk", ["gitlab"], indirect=True)
"""For stories in which the forge plays no part of its own."""


def will_describe(desk, *, hold=None, times=1, **fields):
    answer = {
        "type": "feature",
        "slug": "explain-total",
        "subject": "docs: explain total",
        "summary": "It says what total does.",
        "files": [{"path": "total.sh", "note": "Gains a comment."}],
        "risk": "low",
        "scenarios": ["Add two numbers."],
    }
    desk.model.will(when=INTENT, answer=answer | fields, hold=hold, times=times)


def will_repair(desk, files=None):
    answer = {"summary": "add the numbers", "explanation": "It subtracted."}
    desk.model.will(
        when="CI has failed", write={"total.sh": FIXED} if files is None else files, answer=answer
    )


async def hacking(desk, files=None, **project):
    """A project, uncommitted changes to it, and an agent that can describe them."""
    await desk.project(**project)
    desk.write({"total.sh": FIXED} if files is None else files)
    will_describe(desk)


async def breaking_ci(desk):
    """Only CI can see that the change is wrong."""
    await hacking(desk, {"total.sh": BUGGY}, checks=NO_CHECKS, jobs=JOBS)


async def succeeds(desk, *args):
    ran = await desk.run(*args)
    assert ran.code == 0
    return ran


async def titles(place, *branch):
    return [commit.title for commit in await place.commits(*branch)]


def branch_of(desk):
    return desk.git("branch", "--show-current")


def dirt(desk):
    return desk.git("status", "--porcelain").splitlines()


def comments(change):
    return [comment.body for comment in change.comments]

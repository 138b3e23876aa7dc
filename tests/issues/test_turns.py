"""How many issues are worked on at once, and who goes next."""

import asyncio
import re

from tests.issues.scripts import DECOMPOSER, IMPLEMENT, notified, status
from tests.world import BUGGY


def will_think(world, *titles):
    """Each issue's first turn lasts until its event is set, and ends in a question, which frees the turn."""
    thinking = {title: asyncio.Event() for title in titles}
    for title, event in thinking.items():
        world.model.will(when=title, answer={"question": "Why?"}, hold=event)
    return thinking


def begun(world):
    return [re.search(r"Job \w+", turn.prompt)[0] for turn in world.model.turns if DECOMPOSER in turn.system]


async def ask_for(world, title, *, waits):
    issue = await world.open_issue(title, labels=[IMPLEMENT], settle=False)
    if waits:
        await world.until(lambda: issue.bot_comments and "Waiting for a turn" in status(issue))
    else:
        await world.until(lambda: title in begun(world))


async def test_the_overall_limit_holds_and_repositories_take_turns(world):
    await world.restart(worker__long_jobs="1")
    thinking = will_think(world, "Job A1", "Job A2", "Job A3", "Job B1", "Job B2")
    for path, titles in (("acme/busy", ["Job A1", "Job A2", "Job A3"]), ("acme/calm", ["Job B1", "Job B2"])):
        await world.project(path=path)
        for title in titles:
            await ask_for(world, title, waits=title != "Job A1")

    for count in range(1, 6):
        await world.model.turn_started(count)
        assert len(begun(world)) == count
        thinking[begun(world)[-1]].set()
    await world.settle()

    assert begun(world) == ["Job A1", "Job B1", "Job A2", "Job B2", "Job A3"]
    assert len(notified(world)) == 5


async def test_a_repositorys_limit_holds_and_ci_fixes_never_wait_behind_issues(world):
    await world.restart(worker__jobs="1", worker__jobs_per_repository="1")
    await world.project(config="long_jobs: 2")
    thinking = will_think(world, "Job A1", "Job A2", "Job A3")
    for title in thinking:
        await ask_for(world, title, waits=title == "Job A3")

    world.will_repair()
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await world.until(lambda: len(change.versions) == 2 and change.ci_state == "passed")
    assert begun(world) == ["Job A1", "Job A2"]

    for event in thinking.values():
        event.set()
    await world.settle()
    assert len(notified(world)) == 3

"""`@pipeline-worker update` and `merge`."""

from tests.marks import on_gitlab
from tests.world import BUGGY, GOOD

RESOLVE = "conflict markers"


async def test_update_merges_the_target_in_however_far_it_has_moved_and_rewrites_nothing(world):
    change = await world.open_change()
    before = change.head
    world.repo.ci.jobs = {}
    for number in range(3):
        tip = await world.repo.push(world.maintainer, "main", {f"{number}.txt": "text\n"})

    await world.say(change, "update")
    await world.say(change, "update")

    [merge] = await change.bot_commits()
    assert list(merge.parents) == [before, tip]
    assert "with no conflicts" in change.bot_comments[0].body
    assert "already has everything" in change.bot_comments[1].body


async def conflicting(world):
    change = await world.open_change({"total.sh": "# Ours\n" + GOOD})
    await world.repo.push(world.maintainer, "main", {"total.sh": "# Theirs\n" + GOOD})
    return change


async def test_conflicts_are_resolved_by_an_agent_that_can_only_edit_those_files(world):
    change = await conflicting(world)
    both = "# Ours and theirs\n" + GOOD
    world.model.will(
        when=RESOLVE, write={"total.sh": both, "extra": "x"}, answer={"explanation": "Kept both."}
    )

    await world.say(change, "update")

    assert not change.conflicts
    assert (await change.read("total.sh"), await change.read("extra")) == (both, None)
    assert not any("shell" in tool for tool in world.model.turns[0].tools)
    assert "resolving conflicts in `total.sh`" in change.bot_comments[0].body


async def test_leftover_markers_are_never_pushed(world):
    change = await conflicting(world)
    world.model.will(when=RESOLVE, answer={"explanation": "Done."}, times=3)

    await world.say(change, "update")

    assert await change.bot_commits() == []
    assert "could not resolve the conflicts" in change.bot_comments[0].body


@on_gitlab
async def test_where_a_merge_could_not_be_signed_no_conflict_is_worked_on(world):
    await world.project(config="commit: {signed: always}")
    change = await conflicting(world)

    await world.say(change, "update")

    assert "cannot sign a merge" in change.bot_comments[0].body
    assert world.model.turns == []


async def test_a_conflict_with_a_deletion_is_left_to_a_person(world):
    await world.project({"old.txt": "one\n"})
    change = await world.open_change({"old.txt": "two\n"})
    await world.repo.push(world.maintainer, "main", {"old.txt": None})

    await world.say(change, "update")

    assert "needs a person" in change.bot_comments[0].body


async def test_merge_waits_for_green_and_merges_that_commit_once(world):
    repo = await world.project(paused=True)
    change = await world.open_change()
    await world.say(change, "merge")
    assert change.state == "open"

    async def resume():
        repo.ci.resume()

    await world.crash_after("merge", resume())

    [comment] = change.bot_comments
    assert change.state == "merged"
    assert f"**Merged** {change.head[:7]}" in comment.body


async def test_a_push_while_it_waits_cancels_the_merge(world):
    repo = await world.project(paused=True)
    change = await world.open_change()
    await world.say(change, "merge")

    await change.push(world.author, {"README.md": "Hello\n"})
    repo.ci.resume()
    await world.settle()

    assert change.state == "open"
    assert "newer push" in change.bot_comments[0].body


async def test_a_push_that_followed_the_command_while_no_worker_ran_is_not_merged(world):
    change = await world.open_change()
    await world.stop_workers()
    await change.comment(world.maintainer, "@pipeline-worker merge")
    await change.push(world.author, {"README.md": "Unseen\n"})
    await world.forge.settle()
    world.forge.latency = 0.02

    await world.add_worker()
    await world.settle()

    assert change.state == "open"
    assert "has changed since you asked" in change.bot_comments[0].body


async def test_a_red_commit_is_not_merged(world):
    await world.project(config="ci: {fix: 'off'}")
    change = await world.open_change({"total.sh": BUGGY})

    await world.say(change, "merge")

    assert change.state == "open"
    assert "I have not merged this" in change.bot_comments[0].body


def protect(world, **rules):
    world.repo.protect("main", **rules)
    for account in (world.maintainer, world.forge.bot):
        world.repo.grant(account, "maintain")


async def test_nobody_merges_through_the_bot_what_they_could_not_merge_themselves(world):
    change = await world.open_change()
    protect(world)

    await world.say(change, "merge", by=world.author)

    # GitLab keeps a protected branch for maintainers, and GitHub lets any writer merge into one.
    assert change.state == ("open" if world.forge.name == "gitlab" else "merged")


async def test_merge_goes_through_the_queue_where_there_is_one(world):
    repo = await world.project()
    protect(world, queue=True)
    change = await world.open_change()
    repo.ci.paused = True

    await world.say(change, "merge")

    assert change.queued
    assert "**Queued**" in change.bot_comments[0].body


async def test_auto_merge_does_not_outlive_a_push_or_a_stop(world):
    await world.project()
    protect(world, approvals=1)
    change = await world.open_change()
    await world.say(change, "merge")
    assert change.auto_merge

    await change.push(world.author, {"README.md": "Hello\n"})
    await world.settle()

    assert change.auto_merge is None

    await world.say(change, "merge")
    assert change.auto_merge
    await world.say(change, "stop")
    assert change.auto_merge is None

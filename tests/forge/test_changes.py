"""Finding, opening and merging changes, on both forges."""

import pytest

from pipeline_worker.errors import Refused, Superseded
from pipeline_worker.model import Change
from pipeline_worker.simulator.forges import JobSpec


async def test_a_change_reads_the_same_on_both_forges(stage):
    change, _ = await stage.open_change(title="Spell the rows", description="Why not")
    await change.label(stage.maintainer, "needs review")

    assert await stage.forge.change(1) == Change(
        number=1,
        title="Spell the rows",
        description="Why not",
        url=change.url,
        author=stage.author.model,
        state="open",
        draft=False,
        head=change.head,
        branch="feature",
        source=stage.repo.id,
        fork=False,
        target="main",
        labels=("needs review",),
        conflicts=False,
    )


async def test_drafts_conflicts_and_endings_are_told_apart(stage):
    first, _ = await stage.open_change("first")
    second, draft = await stage.open_change("second", {"rows.txt": "other"}, draft=True)
    await first.merge(stage.maintainer)

    assert draft.draft
    assert (await stage.forge.change(2)).conflicts
    await second.close(stage.author)
    assert [(await stage.forge.change(number)).state for number in (1, 2)] == ["merged", "closed"]
    assert await stage.forge.changes_from("second") == []
    assert await stage.forge.changes_at(second.head) == []


@pytest.mark.parametrize("site_options", [{"unchecked_reads": 1}])
async def test_conflicts_are_unknown_while_the_forge_is_looking(stage):
    _, fresh = await stage.open_change()

    assert fresh.conflicts is None
    assert (await stage.forge.change(1)).conflicts is False


async def test_a_change_is_found_by_branch_or_commit_and_never_confused_with_a_fork(stage):
    own, _ = await stage.open_change("feature")
    forked, seen = await stage.open_change("feature", {"b": "b"}, stage.outsider, fork=True)
    forge, fork = stage.forge, forked.source

    def numbers(changes):
        return [change.number for change in changes]

    assert (seen.fork, seen.source) == (True, fork.id)
    assert numbers(await forge.changes_from("feature")) == [1]
    assert numbers(await forge.changes_from("feature", stage.repo.id, "a-former-owner")) == [1]
    assert numbers(await forge.changes_from("feature", fork.id, "outsider")) == [2]
    assert numbers(await forge.changes_from("feature", fork.id)) == [2]
    assert numbers(await forge.changes_at(own.head)) == [1]
    assert numbers(await forge.changes_at(forked.head)) == [2]
    assert await forge.changes_at("f" * 40) == []

    stale = own.head
    await own.push(stage.author, {"c": "c"})
    assert await forge.changes_at(stale) == []

    fork.deleted = True
    orphan = await forge.change(2)
    assert (orphan.fork, orphan.source) == (True, None)


async def test_we_open_a_change_once(stage):
    head = await stage.repo.push(stage.author, "fix", {"a": "a"})

    opened = await stage.forge.open_change("fix", "main", "Fix CI", "It was red.")

    assert (opened.head, opened.author.id, opened.description) == (head, stage.site.bot.id, "It was red.")
    with pytest.raises(Refused, match="already exists"):
        await stage.forge.open_change("fix", "main", "Fix CI", "")


async def test_pushers_include_those_who_pushed_under_another_name(stage):
    early, late, named = map(stage.site.add_user, ("early", "late", "named"))

    async def push_as(pusher, writer):
        parent = stage.repo.branches.get("feature", stage.repo.head())
        sha = await stage.repo.git.commit(writer, "Work\n", [parent], {pusher.login: "x"})
        await stage.repo.push_commit(pusher, "feature", sha)

    await push_as(early, stage.author)
    change, _ = await stage.open_change()
    await push_as(late, named)
    await change.comment(stage.maintainer, "added 1 commit")

    pushers = await stage.forge.pushers(await stage.forge.change(1))

    assert pushers == {stage.author.id, early.id, late.id, named.id}


async def test_a_green_change_is_merged_at_once_and_a_repeat_is_harmless(stage):
    stage.repo.ci.jobs["test"] = lambda: (0, "")
    change, seen = await stage.open_change()

    assert [await stage.forge.merge(seen, "squash") for _ in range(2)] == ["merged", "merged"]
    assert (change.merged.user, change.merged.method) == (stage.site.bot, "squash")


async def test_a_newer_head_is_never_merged(stage):
    change, seen = await stage.open_change()
    await change.push(stage.author, {"late": "x"})

    with pytest.raises(Superseded):
        await stage.forge.merge(seen, "merge")
    assert (change.state, change.auto_merge) == ("open", None)


async def test_a_change_that_conflicts_is_refused(stage):
    change, seen = await stage.open_change()
    await stage.repo.push(stage.maintainer, "main", {"rows.txt": "other"})

    with pytest.raises(Refused):
        await stage.forge.merge(seen, "merge")
    assert (change.state, change.auto_merge) == ("open", None)


async def test_auto_merge_waits_for_ci_and_can_be_switched_off(stage):
    stage.repo.grant(stage.site.bot, "maintain")
    stage.repo.protect("main", checks=("test",))
    stage.repo.ci.jobs["test"] = JobSpec()
    change, seen = await stage.open_change()

    assert await stage.forge.merge(seen, "merge") == "scheduled"
    assert change.auto_merge.sha == seen.head
    await stage.forge.cancel_merge(seen)
    await stage.forge.cancel_merge(seen)
    assert (change.state, change.auto_merge) == ("open", None)


async def test_a_queue_is_used_where_there_is_one_and_its_failure_is_not_the_changes(stage):
    stage.repo.grant(stage.site.bot, "maintain")
    stage.repo.protect("main", queue=True)
    stage.repo.ci.jobs["test"] = lambda: (0, "")
    change, seen = await stage.open_change()
    stage.repo.ci.jobs["test"] = JobSpec()

    assert not await stage.forge.is_queued(seen)
    assert [await stage.forge.merge(seen, "merge") for _ in range(2)] == ["queued", "queued"]
    assert await stage.forge.is_queued(seen)

    run = change.all_pipelines[-1]
    await run.job("test").finish(1, "broken together")
    await stage.site.settle()
    queue = await stage.forge.queue_ci(run.sha)

    assert b"broken together" in await stage.forge.log(queue.failures[0])
    assert not await stage.forge.is_queued(seen)
    assert (await stage.forge.ci(seen)).state == "passed"

import pytest

from pipeline_worker.simulator.forges import JobSpec

AUTO_MERGE = """mutation($input: EnablePullRequestAutoMergeInput!) {
  enablePullRequestAutoMerge(input: $input) { clientMutationId } }"""


async def merge(scene, sha):
    return (
        await scene.call(scene.pick("PUT ~/pulls/1/merge", "PUT ~/merge_requests/1/merge"), {"sha": sha})
    ).status


async def auto_merge(scene, change):
    if scene.on_github:
        node = (await scene.get("~/pulls/1"))["node_id"]
        return await scene.graphql(AUTO_MERGE, input={"pullRequestId": node, "expectedHeadOid": change.head})
    return await scene.call("PUT ~/merge_requests/1/merge", {"sha": change.head, "auto_merge": True})


async def test_a_merge_is_pinned_to_its_commit_and_closes_the_issue_it_names(scene):
    change = await scene.open_change(description=f"Fixes #{scene.pick(2, 1)}, but not `fixes #9`")
    issue = await scene.repo.open_issue(scene.author, "Rows are wrong")

    assert [await merge(scene, sha) for sha in ("0" * 40, change.head, change.head)] == [409, 200, 405]

    assert (change.state, issue.state) == ("merged", "closed")
    assert "thirty" in await scene.repo.read("rows.txt")
    assert scene.forge.closing_references == [(scene.author, f"#{issue.number}")]


@pytest.mark.parametrize("options", [{"unchecked_reads": 1}])
async def test_a_conflict_shows_only_once_checked_and_stops_a_merge(scene):
    change = await scene.open_change()
    await scene.repo.push(scene.maintainer, "main", {"rows.txt": "rewritten\n"})
    path, field = scene.pick(("~/pulls/1", "mergeable"), ("~/merge_requests/1", "has_conflicts"))

    assert [(await scene.get(path))[field] for _ in range(2)] == scene.pick([None, False], [False, True])
    assert await merge(scene, change.head) == 405


async def test_auto_merge_waits_for_checks_and_approval(scene):
    scene.repo.grant(scene.forge.bot, "maintain")
    scene.repo.protect("main", checks=("test",), approvals=1)
    scene.repo.ci.jobs["test"] = JobSpec()
    change = await scene.open_change()
    assert await merge(scene, change.head) == 405

    await auto_merge(scene, change)
    await change.pipelines[0].job("test").finish(0)
    await scene.forge.settle()
    assert change.state == "open"
    await change.approve(scene.maintainer)
    await scene.forge.settle()

    assert (change.state, change.merged.user) == ("merged", scene.forge.bot)


async def test_auto_merge_with_nothing_in_the_way_fails_on_github_and_merges_on_gitlab(scene):
    change = await scene.open_change()

    answer = await auto_merge(scene, change)

    assert change.state == scene.pick("open", "merged")
    assert not scene.on_github or "clean status" in answer["errors"][0]["message"]


async def test_the_queue_merges_what_passes_and_drops_what_fails(scene):
    scene.repo.protect("main", queue=True)
    scene.repo.ci.jobs["test"] = "test ! -f one.txt || test ! -f two.txt"
    changes = [
        await scene.repo.open_change(scene.author, n, {f"{n}.txt": n}) for n in ("one", "two", "three")
    ]

    for change in changes:
        await change.enqueue(scene.maintainer)
    await scene.forge.settle()

    assert [(c.state, c.queued, c.ci_state) for c in changes] == [
        ("merged", False, "passed"),
        ("open", False, "passed"),
        ("merged", False, "passed"),
    ]
    assert scene.repo.ci_state() == "passed"
    assert sorted(scene.repo.branches) == ["main", "one", "three", "two"]


async def test_a_thread_follows_its_line_until_the_line_changes(scene):
    change = await scene.open_change()
    moved = await change.add_thread(scene.maintainer, "rows.txt", 31, "Why?")
    rewritten = await change.add_thread(scene.maintainer, "rows.txt", 10, "Wrong")

    await change.push(
        scene.author, {"rows.txt": "top\n" + (await change.read("rows.txt")).replace("ten\n", "10\n")}
    )

    assert [(thread.line, thread.outdated) for thread in (moved, rewritten)] == [(32, False), (10, True)]

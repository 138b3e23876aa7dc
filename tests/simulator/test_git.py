import asyncio

import pytest

from pipeline_worker.simulator.forges import Entry

CLONE = "git clone -q --depth 1 -b feature $REMOTE work; cd work"
COMMIT = "echo fixed > fix.txt; git add -A; git commit -qm 'Fix it'"


async def test_a_push_from_a_shallow_clone_moves_the_change_and_starts_ci(scene):
    scene.repo.ci.jobs["test"] = "test -f fix.txt"
    change = await scene.open_change()
    assert change.ci_state == "failed"

    # Large enough that git first tries its credentials, then sends the pack in chunks.
    assert await scene.shell(f"{CLONE}; head -c 1200000 /dev/urandom > big; {COMMIT}; git push -q") == (0, "")
    await scene.forge.settle()

    assert [commit.title for commit in await change.bot_commits()] == ["Fix it"]
    assert await change.read("fix.txt") == "fixed\n"
    assert change.ci_state == "passed"
    assert len(scene.forge.requests_for("push")) == 1


@pytest.mark.parametrize("protocol", [0, 2])
async def test_a_forks_head_is_fetched_from_the_target_by_ref_and_by_id(scene, protocol):
    change = await scene.open_change(user=scene.outsider, fork=True)
    first = change.head
    await change.push(scene.outsider, {"more.txt": "more\n"}, force=True)
    fetch = f"git -c protocol.version={protocol} fetch -q --depth 1 $REMOTE"
    show = "git rev-parse FETCH_HEAD"
    ref = scene.pick("refs/pull/1/head", "refs/merge-requests/1/head")

    _, output = await scene.shell(f"git init -q -b x w; cd w; {fetch} {ref}; {show}; {fetch} {first}; {show}")

    assert output.split() == [change.head, first]
    assert "feature" not in scene.repo.branches


async def test_git_needs_a_good_token_and_pushing_needs_rights(scene):
    await scene.open_change()
    scene.repo.grant(scene.outsider, "read")
    reader = scene.remote(scene.forge.token_for(scene.outsider))

    assert (await scene.shell(f"git ls-remote {scene.repo.url}.git"))[0]
    assert "Authentication failed" in (await scene.shell(f"git ls-remote {scene.remote('wrong')}"))[1]
    assert "403" in (await scene.shell(f"REMOTE={reader}; {CLONE}; {COMMIT}; git push"))[1]


async def test_protected_branches_and_the_forges_own_refs_refuse_pushes(scene):
    change = await scene.open_change()
    scene.repo.protect("release/*")
    before = dict(scene.repo.git.refs)

    code, output = await scene.shell(
        f"{CLONE}; {COMMIT}; git push origin HEAD:refs/heads/release/1 HEAD:{change.ref('head')}"
    )

    assert code
    assert scene.pick("protected branch hook declined", "not allowed to push code to protected") in output
    assert "deny updating a hidden ref" in output
    assert scene.repo.git.refs == before


async def test_only_github_keeps_the_bot_out_of_workflow_files(scene):
    change = await scene.open_change()

    _, output = await scene.shell(
        f"{CLONE}; mkdir -p .github/workflows; echo x > .github/workflows/ci.yml; {COMMIT}; git push"
    )

    assert ("create or update workflow `.github/workflows/ci.yml`" in output) == scene.on_github
    assert bool(await change.bot_commits()) != scene.on_github


async def test_unsigned_commits_are_refused_where_signatures_are_required(scene):
    await scene.open_change()
    scene.repo.signed_commits_only = True

    code, output = await scene.shell(f"{CLONE}; {COMMIT}; git push")

    assert code
    assert scene.pick("verified signatures", "must be signed") in output


async def test_a_push_that_loses_a_race_leaves_the_winners_commit(scene):
    change = await scene.open_change()
    hold = scene.forge.hold("push")
    pushing = asyncio.create_task(scene.shell(f"{CLONE}; {COMMIT}; git push --force"))
    await hold.reached.wait()

    theirs = await change.push(scene.author, {"theirs.txt": "theirs\n"})
    hold.release()

    assert "cannot lock ref" in (await pushing)[1]
    assert change.head == theirs


async def test_odd_names_and_kinds_of_file_survive(scene):
    name = 'naïve "quoted" \\ name.txt'
    files = {
        name: b"\xff\r\n",
        "run.sh": Entry("true\n"),
        "rows.txt": Entry("run.sh", "120000"),
        "z.txt": "z\n",
    }
    change = await scene.repo.open_change(scene.author, "-odd/$(x)#ü", files)

    assert await scene.repo.git.read(change.head, name) == b"\xff\r\n"
    assert {file.path: (file.status, file.mode, file.patch[-3:]) for file in change.revision.files} == {
        name: ("A", "100644", "+\ufffd\r"),
        "rows.txt": ("T", "120000", "ile"),
        "run.sh": ("A", "100755", "rue"),
        "z.txt": ("A", "100644", "\n+z"),
    }
    assert "refs/heads/-odd/$(x)#ü" in (await scene.shell("git ls-remote $REMOTE"))[1]


async def test_deleting_a_branch_closes_its_change(scene):
    change = await scene.open_change()

    assert await scene.shell(f"{CLONE}; git push -q origin :feature") == (0, "")

    assert change.state == "closed"
    assert list(scene.repo.branches) == ["main"]

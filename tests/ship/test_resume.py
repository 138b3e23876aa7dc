"""`pipeline-worker resume`."""

from pathlib import Path

from tests.ship.scenes import (
    BRANCH,
    branch_of,
    breaking_ci,
    comments,
    dirt,
    hacking,
    on_github,
    on_gitlab,
    succeeds,
    titles,
    will_describe,
    will_repair,
)
from tests.world import BUGGY, FIXED


async def test_a_failed_check_is_run_again_on_what_the_user_mended_in_the_kept_checkout(desk):
    await hacking(desk, {"total.sh": BUGGY})

    ran = await desk.run("run", "--json")

    kept = Path(ran.json["checkout"])
    assert (ran.code, ran.json["step"], desk.repo.changes) == (1, "checks", [])
    assert all(words in ran.err for words in ("expected 5, got -1", f"resume --branch {BRANCH}", str(kept)))
    assert (kept / "total.sh").read_text() == (desk.folder / "total.sh").read_text() == BUGGY

    (kept / "half.txt").write_text("a first try\n")
    assert (await desk.run("resume")).code == 1
    (kept / "total.sh").write_text(FIXED)
    await succeeds(desk, "resume", "--branch", BRANCH)

    assert await desk.repo.read("total.sh") == (desk.folder / "total.sh").read_text() == FIXED
    assert await desk.repo.read("half.txt") == "a first try\n"
    assert (len(desk.model.turns), kept.exists(), dirt(desk)) == (1, False, [])
    assert len(desk.git("worktree", "list").splitlines()) == 1
    assert "Nothing to resume" in (await succeeds(desk, "resume")).out


async def test_once_the_attempts_are_used_up_the_users_mending_is_checked_and_pushed(desk):
    await breaking_ci(desk)
    desk.set(local__max_fix_attempts="1")
    will_repair(desk, {"notes.txt": "no help\n"})

    ran = await desk.run("run", "--json")

    [change] = desk.repo.changes
    assert ran.code == 4
    assert "1 of 1 attempt" in comments(change)[0]
    (Path(ran.json["checkout"]) / "total.sh").write_text(FIXED)

    await succeeds(desk, "resume")

    assert (change.state, await desk.repo.read("total.sh")) == ("merged", FIXED)
    assert (branch_of(desk), dirt(desk), Path(ran.json["checkout"]).exists()) == (BRANCH, [], False)
    assert len(comments(change)) == 1


@on_gitlab
async def test_a_change_that_could_not_be_opened_is_opened_with_no_second_commit(desk):
    await hacking(desk)
    desk.set(local__auto_merge="false", local__update_changelog="true")
    desk.forge.fail("POST .*/merge_requests$", 403)
    assert (await desk.run("run")).code == 4
    pushed = desk.repo.head(BRANCH)

    await succeeds(desk, "resume")

    assert [change.head for change in desk.repo.changes] == [pushed]


@on_github
async def test_a_stalled_run_takes_another_target_and_a_new_run_clears_its_checkout_away(desk):
    await hacking(desk, {"total.sh": BUGGY})
    await desk.repo.push(desk.maintainer, "release", {"release.txt": "1\n"})
    stale = Path((await desk.run("run", "--json")).json["checkout"])
    desk.write({"more.txt": "more\n"})
    will_describe(desk)
    kept = Path((await desk.run("run", "--json")).json["checkout"])
    assert not stale.exists()
    (kept / "total.sh").write_text(FIXED)

    await succeeds(desk, "resume", "--target", "release")

    assert await desk.repo.read("total.sh", "release") == FIXED


async def test_a_branch_that_was_pushed_by_hand_is_adopted(desk):
    await desk.project()
    desk.git("switch", "-c", "by-hand")
    desk.write({"total.sh": FIXED})
    desk.git("commit", "-am", "Explain it")
    ran = await desk.run("resume")
    assert (ran.code, "Nothing to adopt" in ran.err) == (2, True)
    await desk.remote_git("push", "origin", "by-hand")
    desk.write({"unrelated.txt": "mine\n"})
    will_describe(desk)

    await succeeds(desk, "resume")

    [change] = desk.repo.changes
    assert (change.branch, change.state, await desk.repo.read("unrelated.txt")) == ("by-hand", "merged", None)
    assert "Adds two numbers" in desk.model.turns[0].prompt
    assert (dirt(desk), desk.git("rev-parse", "main")) == (["?? unrelated.txt"], desk.repo.head())


async def test_an_adopted_open_change_gets_a_description_and_its_ci_fixed(desk):
    await desk.project()
    change = await desk.repo.open_change(
        desk.user, "by-hand", {"total.sh": BUGGY}, description="My own words."
    )
    desk.set(local__auto_merge="false")
    will_describe(desk)
    will_repair(desk)

    await succeeds(desk, "resume", "--branch", "by-hand")

    assert change.description.startswith("It says what total does.")
    assert "My own words." in comments(change)[0]
    assert "fix: add the numbers" in await titles(change)
    assert change.ci_state == "passed"


async def test_work_that_is_mended_in_the_users_own_tree_follows_up_on_the_stalled_change(desk):
    await breaking_ci(desk)
    will_repair(desk, {})
    kept = Path((await desk.run("run", "--json")).json["checkout"])
    desk.write({"total.sh": FIXED})
    will_describe(desk, subject="fix: add after all")

    await succeeds(desk, "run")

    [change] = desk.repo.changes
    assert (change.state, await desk.repo.read("total.sh"), kept.exists()) == ("merged", FIXED, False)
    assert (branch_of(desk), dirt(desk), desk.git("rev-parse", "main")) == (BRANCH, [], desk.repo.head())
    [comment] = comments(change)
    assert comment.startswith("**Merged**")

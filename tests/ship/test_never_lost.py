"""The user's work is never lost: whole runs."""

import asyncio
import os
import signal

import pytest

from tests.ship.scenes import (
    BRANCH,
    NO_CHECKS,
    branch_of,
    breaking_ci,
    dirt,
    hacking,
    on_github,
    on_gitlab,
    succeeds,
    titles,
    will_describe,
    will_repair,
)
from tests.ship.trees import ODD_NAMES, state_of
from tests.world import BUGGY, FIXED, GOOD

WAIT = 'touch "{0}.reached"; while [ -e "{0}.reached" ] && [ ! -e "{0}.released" ]; do sleep 0.05; done'


async def run_and_meanwhile(desk, meddle):
    desk.repo.ci.paused = True
    running = asyncio.ensure_future(desk.run("run", "--json"))
    await desk.until(lambda: desk.forge.requests_for("ci"))
    meddle()
    desk.repo.ci.resume()
    ran = await running
    assert ran.code == 0
    return ran


async def test_every_kind_of_file_arrives_as_it_is_from_a_detached_head_with_a_commit_of_its_own(desk):
    await desk.project({"gone.txt": "old\n", "tool.sh": "true\n"})
    desk.git("switch", "--detach")
    desk.git("commit", "--allow-empty", "-m", "Unpushed")
    unpushed = desk.git("rev-parse", "HEAD")
    desk.write({"logo.bin": bytes(range(256)), "dos.txt": b"caf\xe9\r\nend", "gone.txt": None, "empty": ""})
    desk.write(dict.fromkeys(ODD_NAMES, "odd\n"))
    (desk.folder / "tool.sh").chmod(0o755)
    (desk.folder / "link").symlink_to("../outside")
    desk.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    (desk.folder / "library").mkdir()
    files = state_of(desk.folder)
    will_describe(desk)

    ran = await succeeds(desk, "run", "--json")

    assert (state_of(desk.folder), branch_of(desk), dirt(desk)) == (files, BRANCH, [])
    assert desk.git("rev-parse", "HEAD~") == unpushed
    assert desk.git("rev-parse", f"{desk.repo.head()}^{{tree}}") == desk.git("rev-parse", "HEAD^{tree}")
    assert f"160000 commit {'1' * 40}\tlibrary" in desk.git("ls-tree", "main")
    assert desk.git("rev-parse", f"{ran.json['recovery_ref']}^") == unpushed


@on_gitlab
async def test_unpushed_commits_on_the_target_are_shipped_and_it_follows_the_squash(desk):
    await hacking(desk)
    desk.git("commit", "-am", "Unpushed")
    desk.write({"more.txt": "more\n"})

    ran = await succeeds(desk, "run", "--json")

    assert "Shipping 1 commit of yours too" in ran.err
    assert desk.git("log", "-2", "--format=%s").splitlines() == ["docs: explain total", "Unpushed"]
    assert desk.git("rev-parse", "main") == desk.repo.head()


@on_github
async def test_edits_made_during_the_run_stay_and_become_the_next_follow_up(desk):
    await hacking(desk, {"total.sh": FIXED, "new.txt": "first\n"})
    desk.set(local__auto_merge="false")

    def meddle():
        desk.write({"new.txt": "second\n", "later.txt": "later\n"})
        desk.git("add", "later.txt")

    await run_and_meanwhile(desk, meddle)

    assert (branch_of(desk), dirt(desk)) == (BRANCH, ["A  later.txt", " M new.txt"])
    will_describe(desk)
    await succeeds(desk, "run")
    assert (await desk.repo.changes[0].read("new.txt"), dirt(desk)) == ("second\n", [])


@on_gitlab
async def test_an_edit_to_a_file_that_the_fix_changed_too_keeps_the_user_where_they_are(desk):
    await hacking(desk, {"total.sh": BUGGY, "new.txt": "new\n"}, checks=NO_CHECKS)
    will_repair(desk)

    ran = await run_and_meanwhile(desk, lambda: desk.write({"total.sh": BUGGY + "# More.\n"}))

    assert (branch_of(desk), dirt(desk)) == ("main", ["M total.sh"])
    assert (desk.folder / "total.sh").read_text() == BUGGY + "# More.\n"
    assert "Your newer edits are still there: `total.sh`" in ran.err


@on_github
async def test_a_user_who_commits_during_the_run_is_left_alone(desk):
    await hacking(desk, {"total.sh": FIXED, "new.txt": "new\n"})

    await run_and_meanwhile(desk, lambda: desk.git("commit", "-am", "Mine"))

    assert (branch_of(desk), desk.git("log", "-1", "--format=%s"), dirt(desk)) == (
        "main",
        "Mine",
        ["?? new.txt"],
    )


@on_github
async def test_early_cleaning_frees_the_tree_before_ci_and_the_ref_brings_the_work_back(desk):
    await breaking_ci(desk)
    desk.set(local__cleanup_early="true", local__switch_branch="false")
    will_repair(desk)
    seen = []

    ran = await run_and_meanwhile(desk, lambda: seen.append((desk.folder / "total.sh").read_text()))

    assert (seen, branch_of(desk), (desk.folder / "total.sh").read_text()) == ([GOOD], "main", FIXED)
    assert desk.git("show", f"{ran.json['recovery_ref']}:total.sh") == BUGGY.strip()


@pytest.mark.parametrize(
    ("desk", "number"), [("github", signal.SIGKILL), ("gitlab", signal.SIGINT)], indirect=["desk"]
)
async def test_a_run_that_is_killed_at_every_stage_loses_nothing_and_repeats_nothing(desk, number):
    def pause(name):
        return WAIT.format(desk.root / name)

    await desk.project(checks="")
    desk.write({"total.sh": BUGGY, "new.txt": "new\n"})
    desk.git("add", "new.txt")
    (desk.root / "fixed.sh").write_text(FIXED)
    desk.set(local__test=pause("checks"))
    desk.script_agent(
        f"if grep -q 'CI has failed'; then {pause('repair')}; cp {desk.root}/fixed.sh total.sh; "
        f"else {pause('intent')}; fi; echo Done."
    )
    # Git calls it when the files are cleaned and HEAD has not yet moved.
    hook = desk.folder / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nif [ $1 = committed ] && grep -q + total.sh; then {pause('tidy')}; fi\n")
    hook.chmod(0o755)
    before = state_of(desk.folder), dirt(desk), desk.git("rev-parse", "HEAD")

    stages = ["intent", "checks", "push", "open_change", "log", "repair", "push", "merge", "tidy"]
    for index, stage in enumerate(stages):
        in_script = stage in ("intent", "checks", "repair", "tidy")
        fault = None if in_script else desk.forge.hold(stage, after=True)
        process = await desk.spawn("resume" if index % 3 else "run")
        reached = fault.reached.is_set if fault else (desk.root / f"{stage}.reached").exists
        await desk.until(lambda: reached() or process.popen.poll() is not None)  # noqa: B023
        assert reached(), process.out
        os.killpg(process.popen.pid, number)
        fault.release() if fault else (desk.root / f"{stage}.released").touch()
        assert (await process.finished()).code == (130 if number == signal.SIGINT else -9)
        if stage != "tidy":
            assert (state_of(desk.folder), dirt(desk), desk.git("rev-parse", "HEAD")) == before

    await succeeds(desk, "resume")

    [change] = desk.repo.changes
    assert (change.state, len(change.comments)) == ("merged", 1)
    assert (branch_of(desk), dirt(desk), await desk.repo.read("total.sh")) == (change.branch, [], FIXED)
    assert desk.git("rev-list", "--count", "HEAD") == "3"
    assert (len(await titles(desk.repo)), desk.git("rev-parse", "main")) == (2, desk.repo.head())

"""`run` in repositories and on forges that are set up in other ways."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.ship.scenes import (
    BRANCH,
    branch_of,
    dirt,
    hacking,
    on_github,
    on_gitlab,
    succeeds,
    will_describe,
)
from tests.world import FIXED


@on_github
@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
async def test_a_shallow_or_partial_clone_that_is_behind(desk, flag):
    await desk.project()
    await desk.repo.push(desk.maintainer, "main", {"one.txt": "1\n"})
    shutil.rmtree(desk.folder)
    desk.folder.mkdir()
    await desk.remote_git("clone", flag, f"{desk.repo.url}.git", ".")
    await desk.repo.push(desk.maintainer, "main", {"two.txt": "2\n"})
    desk.write({"total.sh": FIXED})
    will_describe(desk)

    await succeeds(desk, "run")

    assert (await desk.repo.read("total.sh"), (desk.folder / "two.txt").exists()) == (FIXED, True)
    assert (dirt(desk), desk.git("rev-parse", "main")) == ([], desk.repo.head())


@on_gitlab
async def test_a_folder_of_a_linked_worktree_with_crlf_files_and_no_git_identity(desk):
    await desk.project()
    (desk.home / ".gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgSign = true\n")
    desk.git("worktree", "add", "-b", "side", str(desk.root / "side"))
    desk.folder = desk.root / "side/tests"
    desk.write({"../total.sh": FIXED.replace("\n", "\r\n")})
    will_describe(desk)

    ran = await succeeds(desk, "run")

    assert (await desk.repo.read("total.sh"), branch_of(desk), dirt(desk)) == (FIXED, BRANCH, [])
    assert "Your main is checked out elsewhere" in ran.out
    assert "It is NOT signed" in ran.out


@on_github
async def test_the_commit_goes_through_the_users_hooks_and_bears_their_signature(desk, need):
    await hacking(desk, {"total.sh": FIXED, "debug.txt": "oops\n", "node_modules/tool": "echo tidy\n"})
    hooks = {
        "pre-commit": "git diff --cached --name-only | grep debug && exit 1; "
        "sh node_modules/tool >formatted.txt; git add formatted.txt",
        "commit-msg": 'printf "\\nChange-Id: I1\\n" >>"$1"',
    }
    for name, text in hooks.items():
        desk.write({f".git/hooks/{name}": f"#!/bin/sh\n{text}\n"})
        (desk.folder / ".git/hooks" / name).chmod(0o755)
    subprocess.run([need("ssh-keygen"), "-qted25519", "-N", "", "-f", key := desk.home / "key"], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "yes"}.items():
        desk.git("config", name, value)

    ran = await desk.run("run", "--json")

    assert (ran.code, list(desk.repo.branches)) == (4, ["main"])
    assert all(words in ran.err for words in ("Your git hook refused", "debug.txt"))

    (Path(ran.json["checkout"]) / "debug.txt").unlink()
    await succeeds(desk, "resume")

    commit = desk.git("cat-file", "commit", desk.repo.changes[0].head)
    assert all(words in commit for words in ("BEGIN SSH SIGNATURE", "Change-Id: I1", "author The Author"))
    assert (await desk.repo.read("formatted.txt"), len(desk.git("worktree", "list").splitlines())) == (
        "tidy\n",
        1,
    )
    assert (desk.folder / "node_modules/tool").exists()

    desk.git("config", "log.showSignature", "true")
    desk.git("commit", "--allow-empty", "--no-verify", "-m", "Signed, and to be replayed")
    desk.write({"later.txt": "later\n"})
    desk.set(local__git_hooks="false")
    will_describe(desk)
    later = await succeeds(desk, "run", "--json")
    assert "Turn 1 of 1: intent" in (await succeeds(desk, "transcript", later.json["run"])).out


@on_github
async def test_an_ignored_file_outlasts_the_merge_and_resume_cleans_what_a_lock_held_up(desk):
    await hacking(desk, {"total.sh": FIXED, ".git/info/exclude": "mine.cfg\n", "mine.cfg": "only here"})
    await desk.repo.push(desk.maintainer, "main", {"mine.cfg": "theirs"})
    desk.write({".git/index.lock": ""})

    assert "`resume` tries again" in (await succeeds(desk, "run")).out
    desk.write({".git/index.lock": None})
    ran = await succeeds(desk, "resume")

    assert (branch_of(desk), dirt(desk), (desk.folder / "mine.cfg").read_text()) == ("main", [], "only here")
    assert "ignored files of yours are in the way" in ran.out


@pytest.mark.forge_options(unchecked_reads=3)
async def test_a_target_that_requires_signed_commits_on_a_forge_that_is_slow_to_find_conflicts(desk):
    await hacking(desk)
    desk.repo.protect("main", signed=True, merge_role="write")
    desk.repo.signed_commits_only = desk.forge.name == "gitlab"

    await succeeds(desk, "run")

    [change] = desk.repo.changes
    assert (change.state, desk.git("rev-parse", "HEAD"), dirt(desk)) == ("merged", change.head, [])


@on_gitlab
async def test_without_cleaning_the_same_tree_ships_only_what_it_has_gained(desk):
    await desk.project()
    change = await desk.repo.open_change(desk.user, "feature", {"notes.txt": "first\n"})
    await desk.remote_git("fetch")
    desk.git("switch", "feature")
    desk.set(local__auto_merge="false", local__cleanup="false")
    will_describe(desk, times=2)
    for text in ("second\n", "third\n"):
        desk.write({"notes.txt": text})
        await succeeds(desk, "run")
        assert await change.read("notes.txt") == text

    assert (await succeeds(desk, "run", "--json")).json["result"] == "nothing"


@on_github
async def test_a_second_run_of_the_same_tree_is_refused_while_the_first_is_at_work(desk):
    await desk.project()
    desk.script_agent("echo Fine.")
    desk.write({"total.sh": FIXED})
    desk.repo.ci.paused = True
    first = await desk.spawn("run")
    await desk.until(lambda: desk.forge.requests_for("ci"))
    desk.write({"more.txt": "more\n"})

    assert (await desk.run("run")).code == 5

    desk.repo.ci.resume()
    assert ((await first.finished()).code, len(desk.repo.changes), dirt(desk)) == (0, 1, ["?? more.txt"])
    [session] = (await succeeds(desk, "sessions", "--json")).json
    assert (session["command"], session["state"]) == ("run", "done")
    steps = [step["step"] for step in (await succeeds(desk, "status", "--json")).json["steps"]]
    assert (steps[0], steps[-1]) == ("replay", "tidy")


@on_gitlab
async def test_stop_ends_a_run_that_another_process_drives(desk):
    await desk.project()
    desk.script_agent(f"touch {desk.root}/thinking; sleep 100")
    desk.write({"total.sh": FIXED})
    first = await desk.spawn("run", "--json")
    await desk.until((desk.root / "thinking").exists)

    await succeeds(desk, "stop")

    ran = await first.finished()
    assert (ran.code, ran.json["state"], desk.repo.changes, dirt(desk)) == (1, "stopped", [], ["M total.sh"])


@on_gitlab
async def test_a_config_json_holds_until_there_is_a_config_yml_and_master_is_the_last_resort(desk):
    await hacking(desk)
    await desk.repo.push(desk.maintainer, "master", {"ahead.txt": "1\n"})
    await desk.remote_git("pull", "origin", "master")
    desk.git("remote", "set-head", "origin", "--delete")
    desk.repo.default_branch = "gone"
    desk.write({"../home/.config/pipeline-worker/config.json": '{"autoMergeOnGreen": "no"}'})

    ran = await succeeds(desk, "run", "--json")

    assert (ran.json["result"], ran.json["target"], "config.json" in ran.err) == ("green", "master", True)

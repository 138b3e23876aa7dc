"""`pipeline-worker run`."""

import asyncio

from tests.review.scripts import FIND, ROWS, finding, turns, will_find
from tests.ship.scenes import (
    BRANCH,
    NO_CHECKS,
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
from tests.world import BUGGY, FIXED, GOOD
from workers.ship import landing


async def test_uncommitted_changes_are_merged_and_the_next_run_ships_only_what_is_new(desk):
    await hacking(desk, {"total.sh": FIXED, "staged.txt": "one\n", "untracked.txt": "two\n"})
    desk.git("add", "staged.txt")

    ran = await succeeds(desk, "run", "--json")

    [change] = desk.repo.changes
    assert (change.state, change.title, change.branch) == ("merged", "docs: explain total", BRANCH)
    assert "`total.sh`: Gains a comment." in change.description
    assert comments(change) == []
    assert [await desk.repo.read(name) for name in ("total.sh", "staged.txt", "untracked.txt")] == [
        *(FIXED, "one\n", "two\n")
    ]
    assert (branch_of(desk), dirt(desk)) == (BRANCH, [])
    assert desk.git("log", "-1", "--format=%an %s") == "The Author docs: explain total"
    assert desk.git("rev-parse", "main") == desk.git("rev-parse", "origin/main") == desk.repo.head()
    assert (ran.json["merged"], ran.json["url"], ran.json["branch"]) == (True, change.url, BRANCH)
    assert ran.json["recovery_ref"] in ran.err
    assert len(desk.model.turns) == 1

    await desk.repo.push(desk.maintainer, "main", {"staged.txt": "somebody's rewrite\n"})
    desk.write({"later.txt": "three\n"})
    will_describe(desk)
    await succeeds(desk, "run")

    second = desk.repo.changes[1]
    assert (second.branch, second.state) == (f"{BRANCH}-2", "merged")
    assert desk.git("diff", "--name-only", "HEAD~", "HEAD") == "later.txt"
    assert await desk.repo.read("staged.txt") == "somebody's rewrite\n"


async def test_red_ci_is_fixed_and_the_runs_commits_are_squashed_before_the_merge(desk):
    await breaking_ci(desk)
    desk.set(local__squash_commits="yes", local__merge_method="merge", local__update_changelog="on")
    will_repair(desk)

    await succeeds(desk, "run")

    [change] = desk.repo.changes
    assert change.state == "merged"
    assert "fix: add the numbers" not in await titles(desk.repo)
    assert "docs: explain total" in await titles(desk.repo)
    assert await desk.repo.read("total.sh") == (desk.folder / "total.sh").read_text() == FIXED
    assert "## [Unreleased]\n\n### Added\n\n- Explain total\n" in await desk.repo.read("CHANGELOG.md")
    assert dirt(desk) == []
    [receipt] = comments(change)
    assert "**Merged**" in receipt
    assert "expected 5, got -1" in receipt


async def test_a_follow_up_keeps_the_description_and_others_commits_and_reviews_only_its_own_files(desk):
    await hacking(desk)
    desk.set(local__auto_merge="false")
    await succeeds(desk, "run")
    [change] = desk.repo.changes
    await change.edit(desk.maintainer, description=(theirs := f"Closes #7\n\n{change.description}"))
    await change.push(desk.maintainer, {"theirs.txt": "kept\n"}, message="Their commit\n")
    await change.add_thread(desk.maintainer, "total.sh", 1, "Not for a run to answer.")
    desk.write({"rows.py": ROWS})
    desk.set(local__review="true", local__squash_commits="true")
    will_describe(desk, subject="feat: add rows")
    will_find(desk, finding())

    await succeeds(desk, "run", "--target", "elsewhere")

    assert desk.repo.changes == [change]
    assert sorted(await titles(change)) == ["Their commit", "docs: explain total", "feat: add rows"]
    assert change.description.startswith(theirs)
    assert "🔁 Follow-up: feat: add rows" in change.description
    assert "Adds two numbers" not in turns(desk, FIND)[0].prompt
    assert any("Reads past the end" in note.body for note in change.notes)
    assert (change.state, change.approvals) == ("open", [])
    assert (desk.git("rev-parse", "HEAD"), dirt(desk)) == (change.head, [])


@on_gitlab
async def test_a_follow_up_that_conflicts_with_a_newer_commit_is_resolved_on_top_of_it(desk):
    await desk.project()
    change = await desk.repo.open_change(desk.user, "feature", {"notes.txt": "first\n"})
    await desk.remote_git("fetch")
    desk.git("switch", "feature")
    theirs = await change.push(desk.maintainer, {"notes.txt": "theirs\n"})
    desk.write({"notes.txt": "mine\n"})
    desk.set(local__auto_merge="false")
    desk.model.will(when="conflict markers", write={"notes.txt": "mine\ntheirs\n"}, answer={})
    will_describe(desk)

    await succeeds(desk, "run")

    assert await change.read("notes.txt") == (desk.folder / "notes.txt").read_text() == "mine\ntheirs\n"
    assert desk.git("log", "-1", "--format=%H %P") == f"{change.head} {theirs}"


async def test_a_conflict_with_the_target_is_resolved_by_a_merge(desk):
    await hacking(desk, {"total.sh": "# Mine.\n" + GOOD})
    await desk.repo.push(desk.maintainer, "main", {"total.sh": "# Theirs.\n" + GOOD})
    both = "# Mine.\n# Theirs.\n" + GOOD
    desk.model.will(when="conflict markers", write={"total.sh": both}, answer={})

    await succeeds(desk, "run")

    assert await desk.repo.read("total.sh") == (desk.folder / "total.sh").read_text() == both


@on_github
async def test_the_pattern_names_the_branch_and_the_target_is_checked_first(desk):
    await hacking(desk)
    await desk.repo.push(desk.maintainer, "release", {"release.txt": "1\n"})
    desk.set(local__branch_pattern="{type}/{ticket}/{name}", local__switch_branch="false")

    for flags, complaint in [
        ((), "needs a ticket"),
        (("--ticket", "P-1", "--target", "x"), "has no branch x"),
    ]:
        ran = await desk.run("run", *flags)
        assert (ran.code, complaint in ran.err, desk.model.turns) == (2, True, [])
    await succeeds(desk, "run", "--ticket", "P-1", "--target", "release")

    [change] = desk.repo.changes
    assert (change.branch, change.target) == ("feature/P-1/explain-total", "release")
    assert (branch_of(desk), dirt(desk), (desk.folder / "total.sh").read_text()) == ("main", [], GOOD)
    assert "no uncommitted changes" in (await succeeds(desk, "run", "--ticket", "P-2")).out


@on_gitlab
async def test_a_script_that_answers_in_prose_ships_the_users_own_weakened_test_under_a_plain_name(desk):
    await desk.project()
    desk.write(
        {"tests/total.sh": "true\n", ".gitlab-ci.yml": "test: {script: 'true', allow_failure: true}\n"}
    )
    desk.script_agent("cat >/dev/null; echo Looks fine to me.")
    desk.set(local__cleanup="false")

    ran = await succeeds(desk, "run")

    [change] = desk.repo.changes
    assert (change.state, change.title) == ("merged", "chore: update .gitlab-ci.yml and 1 more")
    assert "answer was unusable" in ran.out
    assert (branch_of(desk), len(dirt(desk))) == ("main", 2)


@on_github
async def test_checks_run_in_order_and_stop_at_the_first_failure(desk):
    await hacking(desk, checks="")
    ran_file = desk.root / "ran"
    desk.set(
        **{
            f"local__{name}": f"echo {name} >>{ran_file}; [ {name} != lint ]"
            for name in ("test", "lint", "build")
        }
    )

    assert (await desk.run("run")).code == 1
    assert (ran_file.read_text().split(), desk.repo.changes, list(desk.repo.branches)) == (
        ["build", "lint"],
        [],
        ["main"],
    )

    desk.set(local__run_lint_and_test="no")
    assert "going on with that" in (await succeeds(desk, "run")).out
    assert ran_file.read_text().split() == ["build", "lint", "build"]


async def test_a_secret_stops_the_run_before_anything_is_published_even_in_an_earlier_commit(desk):
    await hacking(desk, {"old.txt": f"token {desk.token}\n"})
    desk.git("add", "old.txt")
    desk.git("commit", "-m", "Oops")
    desk.write({"old.txt": None, ".env": "PASSWORD=hunter2\n", ".env.example": "PASSWORD=\n"})

    ran = await desk.run("run")

    assert (ran.code, list(desk.repo.branches), desk.model.turns) == (3, ["main"], [])
    assert all(words in ran.out for words in ("`.env`", "`old.txt`", "resume --allow-secrets"))
    assert ".env.example" not in ran.out
    assert desk.token not in ran.out + ran.err

    await succeeds(desk, "resume", "--allow-secrets")
    assert await desk.repo.read(".env") == "PASSWORD=hunter2\n"


@on_github
async def test_an_agents_patch_that_weakens_a_test_waits_for_the_user(desk):
    await breaking_ci(desk)
    for _ in range(2):
        will_repair(desk, {"tests/total.sh": None})

    ran = await desk.run("run", "--json")

    [change] = desk.repo.changes
    assert (ran.code, ran.json["gate"]["verb"], await titles(change)) == (3, "allow", ["docs: explain total"])
    assert (await succeeds(desk, "status", "--json")).json["state"] == "deciding"
    assert "`pipeline-worker approve`" in comments(change)[0]

    desk.repo.ci.jobs["test"] = "true"
    await succeeds(desk, "approve")
    assert (change.state, branch_of(desk)) == ("merged", BRANCH)


async def test_a_fix_that_changes_nothing_or_a_cancelled_pipeline_escalates_at_once(desk):
    await breaking_ci(desk)
    will_repair(desk, {})

    assert (await desk.run("run")).code == 1

    [change] = desk.repo.changes
    [comment] = comments(change)
    assert "I found no fix" in comment
    assert "Run `pipeline-worker resume`" in comment
    assert (branch_of(desk), (desk.folder / "total.sh").read_text()) == ("main", BUGGY)

    desk.repo.ci.paused = True
    await change.push(desk.user, {"total.sh": FIXED})
    await change.cancel_ci(desk.maintainer)
    assert (await desk.run("resume")).code == 1
    assert "was cancelled" in comments(change)[0]


async def test_somebody_elses_push_is_watched_but_not_merged_until_the_user_resumes(desk):
    await hacking(desk)
    desk.repo.ci.paused = True
    running = asyncio.ensure_future(desk.run("run", "--json"))
    await desk.until(lambda: desk.forge.requests_for("ci"))
    [change] = desk.repo.changes
    await change.push(desk.maintainer, {"theirs.txt": "new\n"})
    desk.repo.ci.resume()

    ran = await running

    assert (ran.code, ran.json["result"], change.state) == (0, "green", "open")
    await succeeds(desk, "resume")
    assert change.state == "merged"
    assert desk.git("rev-parse", "main") == desk.repo.head()


@on_gitlab
async def test_a_change_that_somebody_merges_first_is_still_tidied_up_after(desk):
    await hacking(desk)
    desk.repo.ci.paused = True
    running = asyncio.ensure_future(desk.run("run", "--json"))
    await desk.until(lambda: desk.forge.requests_for("ci"))
    await desk.repo.changes[0].merge(desk.maintainer)

    assert (await running).json["merged"]
    assert (branch_of(desk), dirt(desk), desk.git("rev-parse", "main")) == (BRANCH, [], desk.repo.head())


async def test_a_merge_that_needs_an_approval_is_left_to_the_forge(desk, monkeypatch):
    monkeypatch.setattr(landing, "MERGE_SECONDS", 0)
    await hacking(desk)
    desk.repo.protect("main", approvals=1, merge_role="write")

    ran = await succeeds(desk, "run", "--json")

    [change] = desk.repo.changes
    assert (ran.json["result"], change.state, branch_of(desk)) == ("scheduled", "open", BRANCH)
    await change.approve(desk.maintainer)
    await desk.until(lambda: change.state == "merged")


@on_github
async def test_with_no_ci_the_run_ends_and_merges_nothing(desk, monkeypatch):
    monkeypatch.setattr(landing, "CI_START_SECONDS", 0)
    await hacking(desk, checks=NO_CHECKS, jobs={})

    ran = await succeeds(desk, "run", "--json")

    assert (ran.json["result"], desk.repo.changes[0].state, branch_of(desk)) == ("unchecked", "open", BRANCH)
    assert "No check was found" in ran.err


@on_github
async def test_with_a_ci_file_it_waits_for_the_pipeline_until_the_limit(desk, monkeypatch):
    monkeypatch.setattr(landing, "CI_START_SECONDS", 0)
    files = {".github/workflows/ci.yml": "on: push\n"}
    await desk.project(files, config="ci: {wait_minutes: 0.005}\n", jobs={})
    desk.write({"total.sh": FIXED})
    will_describe(desk)

    assert (await desk.run("run")).code == 4
    assert "it has not finished" in comments(desk.repo.changes[0])[0]


@on_gitlab
async def test_with_no_agent_at_all_neither_the_intent_nor_the_review_holds_the_change_up(desk):
    await desk.project()
    desk.write({"total.sh": FIXED})
    desk.no_agent()
    desk.set(agent__name="builtin", local__review="true")

    ran = await succeeds(desk, "run")

    [change] = desk.repo.changes
    assert (change.state, change.title, comments(change)) == ("merged", "chore: update total.sh", [])
    assert "No model is configured" in ran.out


@on_github
async def test_a_follow_up_from_another_branch_brings_none_of_the_targets_newer_commits(desk):
    await desk.project()
    change = await desk.repo.open_change(desk.user, "feature", {"notes.txt": "first\n"}, title="Notes")
    await desk.repo.push(desk.maintainer, "main", {"newer.txt": "newer\n"})
    await desk.remote_git("pull")
    desk.write({"total.sh": FIXED})
    desk.set(local__auto_merge="false")
    will_describe(desk)

    await succeeds(desk, "run", "--branch", "feature")

    assert sorted(await titles(change)) == ["Notes", "docs: explain total"]
    assert (branch_of(desk), dirt(desk), desk.git("rev-parse", "@{upstream}")) == ("feature", [], change.head)


@on_gitlab
async def test_conflicts_that_stay_unresolved_use_their_own_attempts_and_leave_a_comment(desk):
    await hacking(desk, {"total.sh": "# Mine.\n" + GOOD})
    await desk.repo.push(desk.maintainer, "main", {"total.sh": "# Theirs.\n" + GOOD})
    desk.set(local__max_fix_attempts="4")
    desk.model.will(when="conflict markers", answer={"explanation": "They disagree."}, times=4)

    assert (await desk.run("run")).code == 4

    [change] = desk.repo.changes
    assert "4 of 4 attempts, and conflicts remain" in comments(change)[0]
    assert await titles(change) == ["docs: explain total"]

"""`pipeline-worker tasks`, in the user's own clone."""

import asyncio
import json
import signal

import pytest

from tests.tasks.scripts import BRANCH, only_change, task, task_file, will_do, will_review

one_forge = pytest.mark.parametrize("desk", ["github"], indirect=True)
BOTH = task("hello"), task("bye", depends_on="Add hello")


async def prepare(desk, *tasks, **inputs):
    await desk.project(jobs={})
    (file := desk.root / "tasks.yml").write_text(task_file(*tasks, **inputs))
    return file


def subjects(desk):
    return desk.git("log", "--reverse", "--format=%s", f"main..{BRANCH}").split("\n")


async def test_a_list_ends_as_a_draft_a_local_branch_and_a_report_in_both_forms(desk):
    file = await prepare(desk, *BOTH, verify_command="test -s bye.txt")
    will_do(desk, "hello")
    will_do(desk, "bye")
    will_review(desk)
    ran = await desk.run("tasks", file, "--report", desk.root / "r.md", "--report", desk.root / "r.json")

    change, report = only_change(desk), json.loads((desk.root / "r.json").read_text())
    assert (ran.code, change.draft, change.labels) == (0, True, ["hitl"])
    assert (
        (desk.root / "r.md").read_text().startswith(f"## Pipeline Execution Report\n\nRepo: {desk.folder}\n")
    )
    assert "- Verdict: clean" in ran.out
    assert [one["hash"] for one in report["commits"]] == [one.sha for one in await change.commits()]
    assert report["pr"] == {"url": change.url, "label": "hitl"}
    assert report["final_verify"] == [{"command": "test -s bye.txt", "result": "pass", "output": ""}]
    assert subjects(desk) == ["Add hello", "Add bye"]
    assert desk.git("status", "--porcelain", "--branch") == "## main...origin/main"


@one_forge
async def test_a_blocked_task_leaves_the_finished_commits_and_can_be_retried(desk):
    file = await prepare(desk, *BOTH)
    will_do(desk, "hello")
    will_do(desk, "bye", {}, answer={"blocker": "Which language?"})
    ran = await desk.run("tasks", file, "--json")
    assert (ran.code, ran.json["verdict"], ran.json["pr"]) == (1, "blocked", None)
    assert "Which language?" in ran.json["blocker"]
    assert (subjects(desk), list(desk.repo.branches)) == (["Add hello"], ["main"])

    will_do(desk, "bye")
    will_review(desk)
    ran = await desk.run("tasks", file, "--resume", "--json")
    assert (ran.code, ran.json["blocker"], subjects(desk)) == (0, None, ["Add hello", "Add bye"])


@one_forge
async def test_the_users_own_commits_are_built_on_and_a_blocked_runs_are_done_afresh(desk):
    file = await prepare(desk, verify_command="false")
    desk.git("switch", "-c", BRANCH)
    desk.git("commit", "--allow-empty", "-m", "Mine")
    will_do(desk, "hello", times=2)
    assert (await desk.run("tasks", file)).code == 1

    file.write_text(task_file())
    will_review(desk)
    assert (await desk.run("tasks", file)).code == 0
    assert [one.title for one in await only_change(desk).commits()] == subjects(desk) == ["Mine", "Add hello"]
    assert (desk.folder / "hello.txt").exists()


@one_forge
async def test_an_interrupted_run_goes_on_without_repeating_a_task(desk):
    file = await prepare(desk, *BOTH)
    will_do(desk, "hello")
    will_do(desk, "bye", hold=asyncio.Event())
    process = await desk.spawn("tasks", file)
    await desk.model.turn_started(2)
    process.signal(signal.SIGINT)
    assert (await process.finished()).code == 130

    will_do(desk, "bye")
    will_review(desk)
    assert (await desk.run("tasks", file)).code == 0
    assert (len(desk.model.turns), len(await only_change(desk).commits())) == (4, 2)


@one_forge
async def test_a_script_that_only_edits_and_talks_gets_a_draft_that_is_not_called_clean(desk):
    file = await prepare(desk)
    desk.script_agent('cat >/dev/null; [ "$AGENT_ACCESS" = read ] || echo hello >hello.txt; echo All done.')
    ran = await desk.run("tasks", file)

    assert (ran.code, only_change(desk).labels) == (1, ["hitl-blocked"])
    assert "The review is inconclusive" in ran.out
    assert '`{"findings": []}` when nothing is wrong. It said: All done.' in only_change(desk).description

    desk.script_agent("""cat >/dev/null; echo '{"findings": []}'""")
    assert (await desk.run("tasks", file, "--resume")).code == 0
    assert only_change(desk).labels == ["hitl"]
    assert "The review is clean" in only_change(desk).description


@one_forge
async def test_nothing_starts_without_every_input_a_repository_and_a_clean_tree(desk):
    file = await prepare(desk, *BOTH, repo_path=None)
    (plain := desk.root / "plain").mkdir()
    desk.write({"total.sh": "edited\n"})
    for words, problem in {
        (): "`repo_path` is required",
        ("--repo-path", desk.root / "gone"): "is not a folder",
        ("--repo-path", plain): "git repository",
        ("--repo-path", "."): "uncommitted changes, such as to total.sh",
        ("--repo-path", ".", "--resume"): "No run of this task list",
    }.items():
        ran = await desk.run("tasks", file, *words)
        assert (ran.code, problem in ran.err) == (2, True)
    ran = await desk.run("tasks", file, "--repo-path", ".", "--check")
    assert ran.out == "1. Add hello (runs `test -s hello.txt`)\n2. Add bye (runs `test -s bye.txt`)\n"
    assert not desk.model.turns


@one_forge
async def test_base_chooses_the_target_and_fresh_gives_up_a_paused_run(desk):
    file = await prepare(desk, *BOTH)
    await desk.repo.push(desk.user, "release", {"release.txt": "1\n"})
    will_do(desk, "hello", run=["true"], answer=lambda _: desk.model.will_fail(400) or {})
    assert (await desk.run("tasks", file, "--base", "release")).code == 4

    will_do(desk, "hello", {"hello.txt": "afresh\n"})
    will_do(desk, "bye")
    will_review(desk)
    assert (await desk.run("tasks", file, "--base", "release", "--fresh")).code == 0

    change = only_change(desk)
    assert (change.target, len(await change.commits())) == ("release", 2)
    assert [await change.read(name) for name in ("hello.txt", "release.txt")] == ["afresh\n", "1\n"]
    assert desk.git("rev-parse", BRANCH) == desk.repo.head(BRANCH)

"""A task file in the repository becomes one draft change, or a report of why not."""

import asyncio

import pytest

from pipeline_worker.store.runs import RunQuery
from tests.review.scripts import FIND, one_forge, turns
from tests.tasks.scripts import (
    BRANCH,
    answer_on,
    only_change,
    run_tasks,
    task,
    task_file,
    will_do,
    will_review,
)
from workers.tasks.values import Implemented


def assert_nothing_left_the_worker(world):
    assert list(world.repo.branches) == ["main"]
    assert not world.repo.changes


async def test_tasks_become_commits_in_dependency_order_and_one_draft(world):
    will_do(world, "hello")
    will_do(world, "bye", read=["hello.txt"], answer={"follow_ups": ["Translate both."]})
    will_review(world)
    bye = task("bye", depends_on="Add hello", verify="Open the page and read it.")
    issue = await run_tasks(
        world, bye, task("hello"), verify_command="cat hello.txt bye.txt", tracker_url="https://example.com/7"
    )

    change, report = only_change(world), answer_on(world, issue)
    commits = await change.commits()
    assert [commit.title for commit in commits] == ["Add hello", "Add bye"]
    assert "hello" in world.model.turns[1].tool_results[0]
    assert (change.draft, change.labels, change.branch, change.target) == (True, ["hitl"], BRANCH, "main")
    assert change.title.endswith("feat: greet people")
    for words in ("Say hello and goodbye.", "https://example.com/7", "by hand: Open the page"):
        assert change.description.count(words) == 1
    for words in (
        f"Commits:\n- {commits[0].sha[:12]}: Add hello\n- {commits[1].sha[:12]}: Add bye\n",
        "- Passes: 0 of 3\n- Swarm reviewers run: quick\n",
        "- Verdict: clean",
        f"- URL: {change.url}\n- Label: hitl\n",
        "`cat hello.txt bye.txt` → pass",
        "`Add bye` suggests: Translate both.",
    ):
        assert words in report
    assert (issue.labels, issue.state, len(world.forge.requests_for("push"))) == ([], "open", 1)


@one_forge
async def test_disjoint_tasks_run_side_by_side_and_one_that_collides_is_done_again(world):
    together = asyncio.Event()
    will_do(world, "hello", {"hello.txt": "hello\n", "index.txt": "hello\n"}, hold=together)
    will_do(world, "bye", {"bye.txt": "bye\n", "index.txt": "bye\n"}, hold=together)
    will_do(world, "bye", {"bye.txt": "bye\n", "index.txt": "hello\nbye\n"})
    will_review(world)
    issue = await run_tasks(world, task("hello"), task("bye", verify="test -s bye.txt"), settle=False)
    await world.model.turn_started(2)
    together.set()
    await world.settle()

    assert await only_change(world).read("index.txt") == "hello\nbye\n"
    assert len(await only_change(world).commits()) == 2
    assert "`Add bye` collided with a task done beside it" in answer_on(world, issue)
    assert "`Add hello` also changed `index.txt`, outside its surface" in answer_on(world, issue)


@one_forge
async def test_a_checkout_that_serves_a_later_wave_holds_all_the_work_before_it(world):
    for name in "abcd":
        will_do(world, name)
    will_review(world)
    later = [task(name, depends_on="Add a", verify=f"cat a.txt b.txt {name}.txt") for name in "cd"]
    issue = await run_tasks(world, task("a"), task("b", verify="none"), *later)

    assert [commit.title for commit in await only_change(world).commits()] == [f"Add {n}" for n in "abcd"]
    assert "### Notes for caller\n- none" in answer_on(world, issue)


@one_forge
async def test_a_blocked_task_stops_new_launches_and_gives_a_partial_report(world):
    will_do(world, "hello")
    will_do(world, "bye", {}, answer={"blocker": f"Nobody has said which language. {world.model.key}"})
    issue = await run_tasks(world, task("hello"), task("bye"), task("later", depends_on="Add hello"))

    report = answer_on(world, issue)
    assert ": Add hello\n" in report
    assert "The task `Add bye` is blocked.\n\nNobody has said which language." in report
    assert report.index("**Blocker:**") < report.index("Not done: `Add later`")
    assert world.model.key not in await world.journal(issue=issue)
    assert "Verdict: blocked" in report
    assert len(world.model.turns) == 2
    assert_nothing_left_the_worker(world)


@one_forge
async def test_a_commit_that_the_agent_only_claims_is_a_blocker(world):
    will_do(world, "hello", {}, answer={"summary": "Committed as 1234abc."})
    issue = await run_tasks(world)

    assert "`Add hello` has no commit: the agent changed no file." in answer_on(world, issue)
    assert "Commits:\n- none" in answer_on(world, issue)
    assert_nothing_left_the_worker(world)


@one_forge
async def test_a_task_whose_own_check_fails_gets_one_more_turn_with_its_edits_kept(world):
    will_do(world, "hello", {"first.txt": "kept\n"})
    will_do(world, "hello")
    will_do(world, "bye", {"bye.txt": ""}, times=2)
    check = "test -s first.txt && test -s hello.txt"
    issue = await run_tasks(world, task("hello", verify=check), task("bye", depends_on="Add hello"))

    assert "Your edits are in the checkout, but" in world.model.turns[1].prompt
    assert ": Add hello\n" in answer_on(world, issue)
    assert "`Add bye` does not pass its own check" in answer_on(world, issue)
    assert_nothing_left_the_worker(world)


@one_forge
async def test_broken_code_never_reaches_a_reviewer(world):
    will_do(world, "hello")
    issue = await run_tasks(world, verify_command="echo 'error: no bye' && test -s bye.txt")

    report = answer_on(world, issue)
    assert "→ fail" in report
    assert "error: no bye\n" in report
    assert "so no reviewer was called" in report
    assert not turns(world, FIND)
    assert_nothing_left_the_worker(world)


@one_forge
async def test_a_reviewer_that_fails_is_a_blocker_and_is_never_bypassed(world):
    will_do(world, "hello", run=["true"], answer=lambda _: world.model.will_fail(400) or {})
    issue = await run_tasks(world)

    assert answer_on(world, issue).startswith("**Paused.**")
    assert ": Add hello\n" in answer_on(world, issue)
    assert_nothing_left_the_worker(world)

    will_review(world)
    await world.restart()
    await world.say(issue, "continue")
    assert only_change(world).labels == ["hitl"]


@one_forge
async def test_a_list_that_cannot_be_carried_through_is_refused_before_any_turn(world):
    files = {"main.yml": task_file(parent_branch="main"), "short.yml": task_file(pr_title=None)}
    await world.project(files, jobs={})
    issue = await world.open_issue()
    for words, answer in {
        "": "Name the task file",
        "file=gone.yml": "There is no file `gone.yml` on `main`",
        "file=short.yml": "short.yml:1: `pr_title` is required",
        "file=main.yml": "I never push to a default or protected branch",
    }.items():
        await world.say(issue, f"run tasks {words}")
        assert answer in world.bot_comments(issue)[-1]
    assert not world.model.turns


async def test_a_second_list_builds_on_the_branch_and_its_change(world):
    will_do(world, "hello")
    will_review(world, complete=False)
    issue = await run_tasks(world, files={"more.yml": task_file(task("bye"))})
    assert only_change(world).labels == ["hitl-blocked"]
    theirs = await world.repo.push(world.author, BRANCH, {"note.txt": "mine\n"})

    will_do(world, "bye")
    will_review(world)
    await world.say(issue, "run tasks file=more.yml")

    change = only_change(world)
    assert [commit.sha for commit in await change.commits()][1] == theirs
    assert change.labels == ["hitl"]
    assert "The review is clean" in change.description
    assert "hello.txt" in turns(world, FIND)[-1].prompt


@one_forge
async def test_asked_on_a_change_the_work_is_proposed_for_that_changes_branch(world):
    await world.project(jobs={})
    first = await world.open_change({"plan.yml": task_file()})
    will_do(world, "hello")
    will_review(world)
    await world.say(first, "run tasks file=plan.yml")

    [second] = [change for change in world.repo.changes if change is not first]
    assert (second.target, len(await second.commits())) == (first.branch, 1)
    assert "plan.yml" not in turns(world, FIND)[0].prompt


@one_forge
@pytest.mark.parametrize("source", ["file: tasks.yml", "tasks: [{}], pr_title: t, pr_summary: s"])
async def test_another_workflow_can_hand_over_a_list(world, source):
    source = source.replace("{}", str(task("hello")))
    workflow = f"""\
name: greet
variables: {{who: nobody}}
steps:
  - id: read
    uses: read-tasks
    with: {{{source}, parent_branch: "greet/{{{{ who }}}}", pr_label_clean: ready}}
  - {{id: work, include: tasks}}
"""
    await world.project({"tasks.yml": task_file(), ".pipeline-worker/workflows/greet.yml": workflow}, jobs={})
    will_do(world, "hello")
    will_review(world)
    issue = await world.open_issue()
    await world.say(issue, "run greet who=all")

    assert (only_change(world).branch, only_change(world).labels) == ("greet/all", ["ready"])
    assert "Pipeline Execution Report" in answer_on(world, issue)


@one_forge
async def test_a_workflow_can_use_the_parts_by_themselves(world):
    workflow = """\
name: parts
steps:
  - {id: read, uses: read-tasks, with: {file: tasks.yml}}
  - {id: work, include: implement-tasks}
  - {id: review, include: review-loop}
  - {id: open, uses: open-change, next: done}
"""
    await world.project({"tasks.yml": task_file(), ".pipeline-worker/workflows/parts.yml": workflow}, jobs={})
    will_do(world, "hello")
    will_review(world)
    issue = await world.open_issue()
    await world.say(issue, "run parts")

    assert (only_change(world).title, only_change(world).draft) == ("Add hello", False)
    assert "`sh tests/total.sh`: passed" in await world.journal(issue=issue)


@one_forge
async def test_a_slow_task_holds_up_no_other_and_a_restart_repeats_none_that_is_finished(world):
    will_do(world, "a", hold=asyncio.Event())
    for name in "bcdef":
        will_do(world, name)
    will_review(world)
    tasks = [task(name, verify="none") for name in "abcdef"]
    await run_tasks(world, *tasks, task("g", depends_on="Add a", verify="cat ?.txt"), settle=False)

    async def waiting():
        views = (await world.services.runs.list(RunQuery(workflows=("tasks",)))).views
        work = views and (await world.services.runs.get(views[0].id)).latest(Implemented)
        return work and len(work.waiting) == 5

    await world.until(waiting)
    will_do(world, "a")
    will_do(world, "g")
    await world.restart(data_dir=str(world.folder / "another-machine"))
    await world.settle()

    assert [commit.title for commit in await only_change(world).commits()] == [f"Add {n}" for n in "abcdefg"]
    assert len(world.model.turns) == 9


@one_forge
async def test_a_task_starts_once_what_it_depends_on_is_done_whatever_else_is_under_way(world):
    will_do(world, "slow", hold=(release := asyncio.Event()))
    will_do(world, "b")
    will_do(world, "c", read=["b.txt"])
    will_review(world)
    await run_tasks(world, task("slow"), task("b"), task("c", depends_on="Add b"), settle=False)
    await world.model.turn_started(3)
    release.set()
    await world.settle()

    assert [await only_change(world).read(f"{n}.txt") for n in ("slow", "b", "c")] == ["slow\n", "b\n", "c\n"]


@one_forge
async def test_a_check_that_hangs_or_whose_script_is_missing_has_failed(world):
    await world.restart(limits__check_minutes="0.02")
    will_do(world, "hello", times=2)
    will_do(world, "bye", times=2)
    issue = await run_tasks(world, task("hello", verify="sleep 60"), task("bye", verify="./check.sh"))

    for words in ("`Add hello` does not pass", "did not finish within", "./check.sh does not exist"):
        assert words in answer_on(world, issue)
    assert_nothing_left_the_worker(world)


@one_forge
async def test_a_check_that_cannot_start_is_never_clean_unless_it_was_a_phrase(world):
    will_do(world, "hello")
    will_do(world, "bye")
    will_review(world)
    issue = await run_tasks(world, task("hello", verify="absent --all"), task("bye", verify="greeting shows"))

    assert only_change(world).labels == ["hitl-blocked"]
    assert (
        "Final verify\n- `absent --all` → not run (absent is not installed on the worker)\n\n"
        in answer_on(world, issue)
    )
    assert "Check `Add bye` by hand: `greeting shows`" in answer_on(world, issue)


@one_forge
async def test_where_nothing_may_run_the_draft_says_so(world):
    world.sandboxed = True
    await world.restart(sandbox__mode="no-execution")
    will_do(world, "hello")
    will_review(world)
    issue = await run_tasks(world, verify_command="true")

    assert only_change(world).labels == ["hitl-blocked"]
    assert "`true` → not run (this worker has no sandbox)" in answer_on(world, issue)


@one_forge
async def test_in_shadow_mode_the_work_is_done_and_nothing_is_written(world):
    await world.restart(shadow="true")
    will_do(world, "hello")
    will_review(world)
    issue = await run_tasks(world)

    assert "Would push" in await world.journal(issue=issue)
    assert not issue.bot_comments
    assert_nothing_left_the_worker(world)


@one_forge
async def test_a_change_too_large_for_eight_calls_is_never_clean(world):
    lines = "".join(f"line {number}\n" for number in range(400))
    will_do(world, "hello", {"hello.txt": "hello\n", **{f"part{n}.txt": f"{n}\n{lines}" for n in range(10)}})
    will_review(world, times=None)
    issue = await run_tasks(world, config="review: {turn_chars: 10000}\n")

    assert (len(turns(world, FIND)), only_change(world).labels) == (8, ["hitl-blocked"])
    assert "8 reviewer calls cannot cover the change" in answer_on(world, issue)


@one_forge
async def test_a_change_of_only_a_lock_file_still_has_a_reviewer(world):
    will_do(world, "hello", {"package-lock.json": "{}\n"})
    will_review(world)
    await run_tasks(world, task("hello", verify="none"))

    assert "package-lock.json" in turns(world, FIND)[0].prompt

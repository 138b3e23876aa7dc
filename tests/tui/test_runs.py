"""Starting, stopping, browsing, resuming and reviewing runs."""

import asyncio
from unittest.mock import Mock

from benchmarks.tui import store_runs
from bot.cli.tui import running
from tests.review.scripts import ROWS, finding, will_find
from tests.ship.scenes import BRANCH, dirt, hacking, on_github, on_gitlab, succeeds, will_describe
from tests.tui.seat import opened
from tests.world import FIXED

TALL = (100, 70)


async def test_a_run_goes_from_the_form_to_a_merge_and_is_then_among_the_sessions(desk):
    await desk.project()
    desk.write({"total.sh": FIXED, "[red]odd\x1b[2J.txt": "text\n"})
    desk.set(local__branch_pattern="{type}/{ticket}/{name}")
    will_describe(desk, subject="docs: explain [bold]total[/]")

    async with opened(desk, size=TALL) as seat:
        await seat.sees("acme/shop on", "main, with 2 uncommitted files", "Token from your settings")
        await seat.press("enter")
        await seat.sees("needed for {type}/{ticket}/{name}", "M total.sh", "[red]odd[2J.txt")
        await seat.type("PROJ-7")
        await seat.sees("✓ intent", "tokens", "↳ pipeline-worker transcript", "✓ tidy", "Done (run")

        [change] = desk.repo.changes
        assert (change.state, change.branch) == ("merged", "feature/PROJ-7/explain-total")
        await seat.press("enter")
        await seat.sees("feature/PROJ-7/explain-total, with nothing uncommitted")
        await seat.press("2")
        await seat.sees("sessions 1 ", "run done docs: explain [bold]total[/]")
        await seat.press("enter")
        await seat.sees("timeline", "✓ replay", "✓ tidy", "Done (run")
        await seat.press("r")
        await seat.sees("Nothing to resume")


@on_github
async def test_a_stopped_run_loses_nothing_and_r_resumes_it(desk):
    await desk.project()
    desk.write({"total.sh": FIXED})
    will_describe(desk, hold=(held := asyncio.Event()), times=2)

    async with opened(desk, "1", "enter") as seat:
        await desk.until(lambda: desk.model.turns)
        await seat.press("q")
        await seat.sees("Stop the run?")
        await seat.press("y")
        await seat.sees("Interrupted at intent", "Your own tree is as you left it.")
        assert (dirt(desk), desk.repo.changes) == (["M total.sh"], [])

        held.set()
        await seat.press("enter", "2")
        await seat.sees("run interrupted")
        await seat.press("r")
        await seat.sees("resume done")
        await seat.press("q")
        await seat.sees("sessions 1 ", "run done")

    assert [change.state for change in desk.repo.changes] == ["merged"]


@on_github
async def test_quitting_in_mid_run_interrupts_it_and_says_how_to_go_on(desk):
    await desk.project()
    desk.write({"total.sh": FIXED})
    will_describe(desk, hold=(held := asyncio.Event()))

    async with opened(desk, "1", "enter") as seat:
        await desk.until(lambda: desk.model.turns)
        await seat.press("ctrl+q")
        await desk.until(lambda: seat.app.return_value)
        held.set()

    assert seat.app.return_value.endswith("To go on: pipeline-worker resume")
    assert (await desk.run("status", "--json")).json["state"] == "interrupted"


@on_gitlab
async def test_the_secret_warning_is_asked_in_the_ui(desk):
    await hacking(desk, {"total.sh": FIXED, ".env": "COLOUR=blue\n"})
    question = ("Approve publishing what looks like a secret?", ".env")

    async with opened(desk, "1", "enter") as seat:
        await seat.sees(*question)
        await seat.press("l")
        await seat.sees("Waiting for your decision", "Press r to go on")
        await seat.press("r")
        await seat.sees(*question, "later")
        await seat.press("n")
        await seat.type("yet it is a secret")
        await seat.sees("Failed at secrets")
        assert desk.repo.changes == []

        await seat.press("r")
        await seat.sees(*question, "later")
        await seat.press("y")
        await seat.sees("resume done")

    assert await desk.repo.read(".env") == "COLOUR=blue\n"


@on_gitlab
async def test_a_gate_never_takes_the_answer_to_whether_to_stop(desk, monkeypatch):
    await hacking(desk, {"total.sh": FIXED, ".env": "COLOUR=blue\n"})
    desk.forge.latency = 0.5
    monkeypatch.setattr(running, "GateScreen", asked := Mock(wraps=running.GateScreen))

    async with opened(desk, "1", "enter") as seat:
        await seat.sees("stop at once")
        await seat.press("q")
        await seat.sees("Stop the run?")
        desk.forge.latency = 0
        await desk.until(lambda: asked.called)
        await seat.press("y")
        await seat.sees("Press r to go on")

    assert list(desk.repo.branches) == ["main"]


@on_gitlab
async def test_p_reviews_a_runs_change_with_the_picker_and_v_posts_what_is_found(desk):
    await hacking(desk, {"rows.py": ROWS})
    desk.set(local__auto_merge="off")
    await succeeds(desk, "run")
    [change] = desk.repo.changes

    async with opened(desk, "2") as seat:
        await seat.sees(BRANCH)
        will_find(desk, finding())
        await seat.press("p")
        await seat.sees("1 of 1 checked")
        await seat.press("q")
        await seat.sees("review done")
        assert change.threads == []

        await seat.press("q")
        await seat.sees("sessions 2 ")
        will_find(desk, finding())
        await seat.press("v")
        await seat.sees("review done", "Done (run")

    assert len(change.threads) == 1


async def test_any_workflows_gate_is_shown_with_its_patch_and_r_answers_it(folder_desk):
    desk = folder_desk
    steps = "steps:\n- {id: write, prompt: Write notes.}\n- {id: agree, uses: gate}\n"
    desk.write({"notes.yml": f"name: notes\n{steps}"})
    desk.script_agent("printf '[b]a\\033[2J\\n' > notes.txt; printf '[red]Written DONE\\033]0;x\\007'")
    assert (await desk.run("workflow", "run", "notes.yml")).code == 3

    async with opened(desk, "2", size=TALL) as seat:
        await seat.sees("notes your turn")
        await seat.press("r")
        await seat.sees("[red]Written", "+[b]a[2J", "y yes")
        assert "\x1b" not in seat.screen
        await seat.press("y")
        await seat.sees("resume done")


async def test_a_long_list_is_read_as_it_is_scrolled_and_the_filter_reaches_all_of_it(folder_desk):
    with folder_desk.seated():
        await store_runs(folder_desk.settings, folder_desk.folder, 130)

    async with opened(folder_desk, "2") as seat:
        await seat.sees("50 listed", "Change 129")
        await seat.press("end")
        await seat.sees("100 listed")
        await seat.find("change 17 ship")
        await seat.sees("No run matches.")
        await seat.press("escape")
        await seat.find("run change 1")
        await seat.sees("Change 129")
        await seat.find("000000000003")
        await seat.sees("sessions 1 ", "Change 3")

"""Runs on a forge, and in a folder, as a user sees them."""

import asyncio
import re
from unittest.mock import patch

import pytest

from pipeline_worker.errors import Busy, RetryLater
from pipeline_worker.simulator.model.server import KEY
from tests.local.sample import command
from workers.context import Context
from workers.local.progress import Noted
from workers.values import Draft, Head


async def test_a_run_works_in_a_disposable_checkout_and_commits_as_the_user(desk):
    await desk.project()
    desk.model.will(write={"new.txt": "new\n"}, answer={"summary": "done"})
    said_before = len(desk.forge.requests)

    async with desk.local() as local:
        outcome = await local.start("think", await local.work_subject())
        draft = outcome.run.latest(Draft)
        async with local.services.git.open(local.repo.key, local.forge.remote) as clone:
            await clone.unbundle(await local.services.records.blob(draft.bundle))
            [commit] = await clone.log(draft.base, draft.commit)

    assert (outcome.state, draft.files) == ("done", ("new.txt",))
    assert outcome.usage.tokens > 0
    assert (commit.author_name, commit.author_email) == ("The Author", "author@example.com")
    assert desk.git("status", "--porcelain") == ""
    # Nothing was cloned, and nothing said.
    assert [
        one for one in desk.forge.requests[said_before:] if one.method != "GET" or ".git" in one.path
    ] == []


@pytest.mark.parametrize("shallow", [False, True])
async def test_a_commit_that_only_the_user_has_can_be_brought_into_a_run(desk, shallow):
    repo = await desk.project()
    desk.script_agent("cat mine.txt")
    if shallow:
        await repo.push(desk.user, "main", {"later.txt": "later\n"})
        await desk.remote_git("fetch", "-q", "--depth=1")
        desk.git("reset", "-q", "--hard", "origin/main")

    async with desk.local() as local:
        desk.write({"mine.txt": "only here\n"})
        desk.git("add", ".")
        desk.git("commit", "-qm", "Mine")
        await local.bring(commit := desk.git("rev-parse", "HEAD"))
        await local.start("read", await local.work_subject(), Head(commit))

    assert (await desk.run("status", "--json")).json["status"] == "only here"


async def test_a_wait_is_polled_and_a_second_command_on_the_lane_is_told_so(desk):
    repo, events = await desk.project(), []

    async with desk.local(listen=events.append) as local:
        subject = await local.work_subject()
        waiting = asyncio.create_task(local.start("waits", subject))
        await desk.until(lambda: any(isinstance(event, Noted) for event in events))
        with pytest.raises(Busy, match=r"Another pipeline-worker \(process \d+, run \w+\)"):
            await local.start("think", subject)
        seen = await local.history.outcome(await local.history.latest("main"))
        assert seen.state in ("waiting", "running")  # it runs for the moment of each poll
        await repo.push(desk.user, "ready", {"a": "a"})

        assert (await waiting).state == "done"


async def test_a_run_started_by_another_is_driven_and_its_gate_decided_later(desk):
    await desk.project()
    desk.script_agent("echo The plan is simple.")

    ran = await desk.call(command, "delegates", in_place=False)

    assert ran.code == 3
    assert "The plan is simple." in ran.out
    approved = await desk.run(*re.search(r"pipeline-worker (approve .*)", ran.out)[1].split(), "--json")
    assert (approved.code, approved.json["workflow"], approved.json["state"]) == (0, "gated", "done")


async def test_what_a_program_writes_in_a_turn_that_only_reads_is_thrown_away(desk):
    await desk.project()
    desk.script_agent('[ "$AGENT_ACCESS" = read ] && echo x > stray.txt; ls')

    async with desk.local() as local:
        outcome = await local.start("reads-first", await local.work_subject())

    assert outcome.run.latest(Draft).files == ()


async def test_in_place_steps_act_on_a_plain_folder_as_the_user(folder_desk):
    desk = folder_desk
    desk.write({"notes.txt": "mine\n", "AGENTS.md": "Be brief.\n"})
    desk.environment |= {"MY_SETTING": "kept", "GITHUB_TOKEN": "withheld"}
    desk.script_agent('cat > prompt.txt; echo "$HOME $MY_SETTING $GITHUB_TOKEN" >> notes.txt; touch ok')

    ran = await desk.call(command, "check")

    assert ran.code == 0
    assert (desk.folder / "notes.txt").read_text() == f"mine\n{desk.home} kept \n"
    assert "Be brief." in (desk.folder / "prompt.txt").read_text()
    assert sorted(path.name for path in desk.folder.iterdir()) == [
        "AGENTS.md",
        "notes.txt",
        "ok",
        "prompt.txt",
    ]


async def test_in_place_a_turn_that_only_reads_cannot_write(folder_desk):
    folder_desk.model.will(write={"new.txt": "new\n"}, answer={"summary": "tried"})

    await folder_desk.call(command, "read")

    assert list(folder_desk.folder.iterdir()) == []


async def test_in_place_a_step_that_needs_a_forge_says_so(folder_desk):
    ran = await folder_desk.call(command, "waits")

    assert ran.code == 4
    assert "This step needs a forge" in ran.out


async def test_a_failed_run_is_entered_again_at_its_step(folder_desk):
    desk = folder_desk
    desk.script_agent("echo turn >> turns")

    failed = await desk.call(command, "check")
    desk.write({"ok": ""})
    again = await desk.run("continue")

    assert (failed.code, again.code) == (1, 0)
    assert "Failed at check" in failed.out
    assert (desk.folder / "turns").read_text() == "turn\n"
    assert [one["state"] for one in (await desk.run("sessions", "--json")).json] == ["done"]


async def test_a_decision_counts_only_for_what_was_shown(folder_desk):
    desk = folder_desk
    desk.script_agent("tail -n 1")
    first = (await desk.call(command, "gated", json=True)).json

    denied = await desk.run("deny", "--reason", "Use tabs.", "--json")
    stale = await desk.run("approve", first["run"], "--shown", first["gate"]["digest"][:12])

    assert (first["exit_code"], denied.code, stale.code) == (3, 3, 2)
    assert "Use tabs." in denied.json["gate"]["text"]
    assert "no longer" in stale.err
    assert (await desk.run("stop")).code == 0
    assert (await desk.run("approve")).code == 2
    assert (await desk.run("status", "--json")).json["state"] == "stopped"


async def test_with_the_sandbox_a_program_cannot_write_in_a_turn_that_only_reads(folder_desk, need):
    desk, _ = folder_desk, need("bwrap")
    desk.set(local__sandbox="true")
    desk.script_agent('echo x > "$AGENT_ACCESS.txt"; echo tried')

    assert (await desk.call(command, "reads-first")).code == 0
    assert [path.name for path in desk.folder.iterdir()] == ["full.txt"]


async def test_an_installed_program_works_on_its_own_login_and_its_turn_can_be_replayed(folder_desk, need):
    desk, _ = folder_desk, need("claude")
    desk.no_agent()
    desk.environment |= {"ANTHROPIC_BASE_URL": desk.model.url, "ANTHROPIC_AUTH_TOKEN": KEY}
    desk.environment["ANTHROPIC_CUSTOM_HEADERS"] = f"x-api-key: {KEY}"  # where the scripted model looks
    desk.model.will(write={"new.txt": "new\n"}, answer={"summary": "done"})

    ran = await desk.call(command, "think")

    session = re.search(r"replay: claude --resume (\S+)", ran.out)[1]
    assert (ran.code, (desk.folder / "new.txt").read_text()) == (0, "new\n")
    assert list(desk.home.glob(f".claude/projects/*/{session}.jsonl"))


async def test_a_forge_that_stays_down_pauses_the_run_soon(desk, monkeypatch):
    await desk.project()
    monkeypatch.setattr("pipeline_worker.engine.walk.backoff", lambda tries, fault: 0.01)

    async def down(*args):
        raise RetryLater("The forge is down.")

    async with desk.local() as local:
        subject = await local.work_subject()
        with patch.object(Context, "open", down):
            paused = await local.start("check", subject)
        assert (paused.state, paused.run.problem) == ("parked", "The forge is down.")
        assert paused.run.retries < 8


async def test_a_new_run_takes_over_from_its_twin_and_leaves_other_runs_alone(folder_desk):
    folder_desk.script_agent("echo A plan.")

    async with folder_desk.local() as local:
        subject = await local.work_subject()
        first, other = await local.start("gated", subject), await local.start("waits", subject)
        second = await local.start("gated", subject)
        states = [(await local.outcome(one.run.id)).state for one in (first, other, second)]

    assert states == ["stopped", "parked", "deciding"]


async def test_in_a_vast_folder_only_the_top_is_recorded_and_never_our_own_data(folder_desk, monkeypatch):
    desk = folder_desk
    desk.set(data_dir=str(desk.folder / "my data"))
    desk.script_agent("echo x >> top.txt; echo x >> deep/a")
    desk.write({f"deep/{name}": "" for name in "abcd"})

    async with desk.local() as local:
        whole = await local.start("think", await local.work_subject())
        monkeypatch.setattr("pipeline_worker.sandbox.inplace.MAX_FILES", 3)
        top = await local.start("think", await local.work_subject())

    assert whole.run.latest(Draft).files == ("deep/a", "top.txt")
    assert top.run.latest(Draft).files == ("top.txt",)

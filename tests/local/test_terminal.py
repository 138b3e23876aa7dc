"""The command in a real process: signals, a terminal, and what else prints."""

import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import psutil
import pyte
import pytest

from bot.cli import _with_command
from bot.cli.local.tree import Steps
from tests.local.sample import command
from workers.local.outcome import Decision
from workers.local.progress import StepEnded, timeline

SAMPLE = (sys.executable, "-P", "-m", "tests.local.sample")
ROOT = str(Path(__file__).parents[2])
HANGS = """\
[ -e ../hurry ] && exit
setsid sleep 300 &
echo $$ $! > ../pids.new; mv ../pids.new ../pids
wait
"""


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
async def test_a_signal_leaves_no_agent_behind_and_a_run_that_goes_on(folder_desk, need, number, code):
    desk, _ = folder_desk, need("setsid")
    desk.script_agent(HANGS)
    desk.environment["PYTHONPATH"] = ROOT
    process = await desk.spawn("steps", program=SAMPLE)
    await desk.until((desk.root / "pids").exists)
    assert (await desk.run("status", "--json")).json["state"] == "running"
    assert (await desk.run("continue")).code == 5

    process.signal(number)

    ran = await process.finished()
    assert (ran.code, ran.err) == (code, "")
    assert ("To go on: pipeline-worker continue" in ran.out) == (code > 0)
    await desk.until(lambda: not any(alive(int(pid)) for pid in (desk.root / "pids").read_text().split()))
    assert "Interrupted at think" in (await desk.run("status")).out
    (desk.root / "hurry").touch()
    assert (await desk.run("continue")).code == 0
    assert (desk.root / "first").read_text() == "1\n"


async def test_on_a_terminal_steps_form_a_tree_and_a_gate_is_asked(folder_desk):
    desk, screen = folder_desk, pyte.HistoryScreen(80, 60)
    desk.script_agent(r"printf '\033]0;taken\007 &#27;[2J '; tail -n 1")
    env = desk.environment | {"PYTHONPATH": ROOT, "TERM": "xterm"}
    child = pexpect.spawn(SAMPLE[0], [*SAMPLE[1:], "gated"], cwd=desk.folder, env=env, dimensions=(60, 80))
    stream = pyte.ByteStream(screen)

    for prompt, answer in (("[l]ater: ", "n"), ("Why not? ", "Use tabs."), ("[l]ater: ", "y")):
        child.expect_exact(prompt)
        stream.feed(child.before + child.after)
        child.sendline(answer)
    stream.feed(child.read())
    child.close()

    lines = [line.rstrip() for line in screen.display]
    steps = [" ".join(line.split()[:-2]) for line in lines if line.startswith("✓")]
    assert (child.exitstatus, screen.title) == (0, "")
    assert steps == ["✓ plan", "✓ gate denied", "✓ plan", "✓ gate approved"]
    assert any(line.endswith("Do it. Use tabs.") for line in lines)
    assert any("↳ pipeline-worker transcript" in line for line in lines)


async def test_piped_lines_json_timeline_and_transcript_tell_the_same_run(folder_desk):
    desk = folder_desk
    desk.model.will(answer={"summary": "one"})
    desk.model.will(answer={"summary": "two"})

    ran = await desk.call(command, "fans", json=True)

    run, steps = ran.json["run"], ["list", "all", "all.1.think", "all.2.think"]
    assert sorted(step["step"] for step in ran.json["steps"]) == sorted(steps)
    assert all(f"[{step}] done in" in ran.err for step in steps)
    assert "tokens" in ran.err
    assert "\x1b" not in ran.err
    assert (await desk.run("sessions", run[:6])).out.count("agent turn") == 2
    assert run in (await desk.run("sessions")).out
    assert "Turn 2 of 2" in (await desk.run("transcript", run)).out


async def test_status_follows_the_current_branch_and_needs_no_token(desk):
    await desk.project()
    desk.script_agent("echo Looked.")
    desk.git("switch", "-qc", "feature")
    await desk.call(command, "read", in_place=False)
    desk.set(**{f"{desk.forge.name}__token": ""})

    assert "Looked." in (await desk.run("status")).out
    desk.git("switch", "-q", "main")
    nothing = await desk.run("status", "--json")
    assert (nothing.code, nothing.json["state"]) == (1, "error")
    assert (await desk.run("sessions", "--branch", "feature", "--json")).json["steps"][0]["outcome"] == "done"
    refused = await desk.call(command, "read", in_place=False)
    assert (refused.code, "There is no token" in refused.err) == (2, True)


async def test_a_run_with_no_history_leaves_none(folder_desk):
    folder_desk.script_agent("echo Looked.")

    assert (await folder_desk.call(command, "read", history=False)).code == 0
    assert (await folder_desk.run("sessions", "--json")).json == []


def test_flags_with_no_command_are_for_run():
    assert _with_command([]) == ["run"]
    assert _with_command(["--ticket", "X-1"]) == ["run", "--ticket", "X-1"]
    assert _with_command(["--help"]) == ["--help"]


async def test_bash_completes_commands_and_flags(folder_desk, need):
    script = (await folder_desk.run("completion", "bash")).out
    ask = """
    try() {
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p pw | cut -d' ' -f3); echo "${COMPREPLY[@]}"
    }
    try pw sess; try pw status --br
    """

    done = subprocess.run([need("bash")], input=script + ask, capture_output=True, text=True)

    assert done.stdout.split() == ["sessions", "--branch"]


async def test_neither_a_report_nor_taking_a_run_up_again_leaves_a_step_open(folder_desk):
    folder_desk.script_agent("echo A plan.")
    steps = Steps()

    async with folder_desk.local(listen=steps.take) as local:
        gate = (await local.start("gated", await local.work_subject())).gate
        run = (await local.decide(gate.run, Decision("approve", gate.offer.digest))).run
    run.record("told", (), run.history[-1].at)

    assert steps.open == []
    assert isinstance(timeline(run)[-1], StepEnded)

    run.step = run.workflow.steps[0].id
    run.record("resumed", (), next_day := run.history[-1].at + 86_400)
    run.record("done", (), next_day + 2)
    assert timeline(run)[-1].seconds == 2

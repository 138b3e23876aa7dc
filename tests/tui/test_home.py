"""The first screen, and what each screen says where nothing can run."""

import sys

import pexpect

from tests.local.harness import PROGRAM
from tests.tui.seat import bare, config_file, opened


async def test_outside_a_repository_and_with_no_remote_each_screen_says_what_to_do(folder_desk):
    bare(folder_desk)

    async with opened(folder_desk) as seat:
        await seat.sees("This folder is not in a git repository.", "Agent None found. Choose Setup guide.")
        await seat.press("down", "enter")
        await seat.sees("No runs here yet.")
        folder_desk.git("init", "-q")
        await seat.press("r", "v", "enter", "q")
        await seat.sees("This repository has no remote. Add one with")
        await seat.press("1")
        await seat.sees("Ticket", "This repository has no remote.")
        await seat.press("enter")
        await seat.sees("run failed", "This repository has no remote.")


async def test_a_broken_config_file_is_named_on_every_screen_and_left_alone(folder_desk):
    file = config_file(folder_desk, "local:\n  reveiw: true\n")

    async with opened(folder_desk, size=(200, 24)) as seat:
        for key in "1234":
            await seat.sees("Nothing runs until that is mended.")
            await seat.press(key)
            await seat.sees("config.yml:2: `local.reveiw` is not a known key. Did you mean `review`?")
            await seat.press("escape")
        await seat.press("3", "d", "enter", "question_mark")

    assert file.read_text() == "local:\n  reveiw: true\n"


def test_no_arguments_on_a_terminal_open_the_ui_and_e_mends_the_file_in_an_editor(folder_desk):
    config_file(folder_desk, "local: [\n")
    editor = f"{sys.executable} -c 'import sys; open(sys.argv[1], \"w\").close()'"
    environment = folder_desk.environment | {"TERM": "xterm-256color", "EDITOR": editor}

    with pexpect.spawn(
        PROGRAM, cwd=folder_desk.folder, env=environment, encoding="utf-8", timeout=60
    ) as terminal:
        terminal.expect("Nothing runs until")
        terminal.send("e")
        terminal.expect("not in a git repository")
        terminal.send("q")
        terminal.expect(pexpect.EOF)

    assert terminal.exitstatus == 0


async def test_with_no_terminal_the_ui_is_refused(folder_desk):
    ran = await folder_desk.run("tui")

    assert (ran.code, ran.out) == (2, "")
    assert "needs a terminal" in ran.err

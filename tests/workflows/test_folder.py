"""What a run in the user's own folder sees of it, and that it loses nothing there."""

import sqlite3
from contextlib import closing

import pytest

from tests.workflows.files import steps
from tests.workflows.test_command import run

LARGE = "x" * (2 << 20)


@pytest.mark.parametrize("line", ["prompt: Look", "run: 'echo more >> deep/large'"])
async def test_a_step_that_may_only_read_is_caught_writing_and_nothing_is_undone(folder_desk, line):
    folder_desk.script_agent("echo more >> deep/large; echo DONE")
    folder_desk.write({"deep/large": LARGE, ".gitignore": "*.log\n"})
    harmless = "{id: log, run: touch a.log, access: read}"

    ran = await run(folder_desk, steps(harmless, f"{{id: a, {line}, access: read}}", "{id: b, run: touch b}"))

    assert (ran.code, (folder_desk.folder / "b").exists()) == (4, False)
    assert "`a` may only read, but `deep/large` changed" in " ".join(ran.out.split())
    assert (folder_desk.folder / "deep/large").read_text() == LARGE + "more\n"


async def test_what_outgrows_the_snapshots_is_named_and_does_not_seem_deleted(folder_desk, monkeypatch):
    monkeypatch.setattr("pipeline_worker.sandbox.inplace.MAX_FILES", 5)
    folder_desk.write({"grows": "small\n", "deep/kept": "mine\n", "large": LARGE})
    growing = "{id: a, run: 'cp large grows; touch deep/1 deep/2 deep/3 deep/4; echo new > new'}"

    ran = await run(folder_desk, steps(growing, "{id: ok, uses: gate}"), "--json")

    assert "+new" in ran.json["gate"]["patch"]
    assert "deleted" not in ran.json["gate"]["patch"]
    assert "`deep/4`, `grows`" in ran.json["steps"][0]["notes"][0]
    assert [(folder_desk.folder / name).read_text() for name in ("deep/kept", "large")] == ["mine\n", LARGE]


async def test_checks_judge_the_folder_as_it_is_now(folder_desk):
    config = "checks: [{name: test, run: test -e fixed.tmp}]"
    folder_desk.write({".pipeline-worker.yml": config, ".gitignore": "*.tmp\n"})
    checks = "uses: checks, with: {tolerate_old_failures: true}"
    lines = [
        f"{{id: before, {checks}, next: {{passed: failed, unavailable: failed, failed: fix}}}}",
        "{id: fix, run: touch fixed.tmp}",
        f"{{id: after, {checks}, next: {{unavailable: failed}}}}",
    ]

    assert (await run(folder_desk, steps(*lines))).code == 0


async def test_history_outlasts_long_outputs_and_a_damaged_file_is_named(folder_desk):
    await run(folder_desk, steps("{id: a, run: seq 2000}"))
    [file] = folder_desk.root.rglob("runs.db")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM keys WHERE key LIKE 'pw:blob:%'")

    assert "(no longer kept)" in (await folder_desk.run("workflow", "history", "--verbose")).out

    file.write_bytes(file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xff"))
    assert "move a damaged file away" in (await folder_desk.run("workflow", "history")).err

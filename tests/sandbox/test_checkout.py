import asyncio

import pytest

from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from tests.git.origin import Link, Script, Submodule

AWKWARD = {
    ".gitattributes": "* text=auto eol=crlf ident\n*.bin filter=lfs\n*.txt working-tree-encoding=UTF-16\n",
    "mixed.txt": b"caf\xe9 $Id$\r\nunix\nno end",
    "model.bin": "version https://git-lfs.github.com/spec/v1\n",
    "run": Script("#!/bin/sh\n"),
    "link": Link("/etc/passwd"),
    "module": Submodule("1" * 40),
}


async def test_a_checkout_that_is_never_used_is_never_made(check_out, origin, clone, tmp_path):
    workspace = await check_out({"a": "1"})
    later = origin.commit({"a": "2"}, workspace.base)

    async with workspace.scratch():
        assert await workspace.snapshot() == await clone.tree(workspace.base)
    await workspace.switch(await clone.tree(later))

    assert await workspace.snapshot() == await clone.tree(later)
    assert not list(tmp_path.glob("data/sandbox/jobs/*"))
    assert await workspace.sh("cat a; git status --short") == "2 M a"


async def test_bytes_modes_and_submodules_pass_through_unchanged(check_out, changes):
    workspace = await check_out(AWKWARD)

    assert await workspace.sh("touch mixed.txt model.bin run; rmdir module; git status --short") == "D module"
    assert await changes(workspace) == {}
    await workspace.sh("printf '\\r\\n' >> mixed.txt")
    assert await changes(workspace) == {"mixed.txt": AWKWARD["mixed.txt"] + b"\r\n"}


@pytest.mark.parametrize("unconfined", [False, True])
async def test_a_snapshot_holds_what_the_job_changed(check_out, changes, unconfined):
    files = {".gitignore": "*.log\n", "kept.log": "1", "gone": "g", "file": "f", "folder/x": "x", "mode": "m"}
    workspace = await check_out(files, unconfined=unconfined)

    await workspace.sh(
        "printf 2 > kept.log; rm -r gone file folder; mkdir file __pycache__; printf 3 > file/inner; "
        "printf 4 > folder; chmod +x mode; printf 5 > './-new *'; touch new.log __pycache__/a; mkfifo pipe"
    )

    assert await changes(workspace) == {
        **dict.fromkeys(["gone", "file", "folder/x"]),
        "kept.log": b"2",
        "file/inner": b"3",
        "folder": b"4",
        "mode": b"m",
        "-new *": b"5",
    }


@pytest.mark.parametrize("unconfined", [False, True])
async def test_git_works_inside(check_out, origin, unconfined):
    workspace = await check_out(origin.commit({"a": "1\n"}, times=50), unconfined=unconfined)

    output = await workspace.sh(
        "exec 2>&1; echo 2 > a; git status -s; git diff --numstat; git log --format=%s"
    )

    assert set(output.splitlines()) == {"M a", "1\t1\ta", "Change"}
    assert await workspace.sh("git diff --name-only", writable=False) == "a"


async def test_switching_replaces_the_files_and_keeps_dependencies(check_out, origin, clone):
    workspace = await check_out({".gitignore": "deps/\n", "a": "1", "b": "1"})
    other = origin.commit({"a": "2", "b": None, "c": "2"}, workspace.base)
    await workspace.sh("mkdir deps new; touch deps/lib new/file; echo edited > a; rm -rf .git")
    draft = await workspace.snapshot()
    await workspace.sh("touch unsaved")

    await workspace.switch(other)
    assert await workspace.snapshot() == await clone.tree(other)
    assert (
        await workspace.sh("echo * deps/*; git status -s; git rev-parse HEAD")
        == f"a c deps deps/lib\n{other}"
    )

    await workspace.switch(draft)
    assert await workspace.snapshot() == draft


async def test_what_checks_leave_behind_is_never_committed(check_out, changes):
    workspace = await check_out({".gitignore": "build/\n", "a": "1", "b": "1"})
    await workspace.sh("printf fix > a; printf new > c")

    async with workspace.scratch():
        await workspace.sh("printf check > a; rm b c; mkdir build; touch build/out report.xml")
    await workspace.sh("test -f build/out; echo again > report.xml; : > .gitignore")

    assert await changes(workspace) == {"a": b"fix", "c": b"new", ".gitignore": b""}


async def test_no_file_that_an_agent_writes_is_left_out_in_silence(check_out, changes):
    workspace = await check_out({".gitignore": "*.log\nlib/\nbuild/\n", "src/a.py": "1"})
    async with workspace.scratch():
        await workspace.sh("mkdir build logs; touch build/out logs/old.log report.xml src/made.py")

    async with workspace.editing() as left_out:
        await workspace.sh(
            "mkdir lib node_modules; touch lib/a.py node_modules/a build/more logs/new.py logs/new.log; "
            "echo again > report.xml; printf 2 > src/made.py"
        )

    assert await changes(workspace) == {"src/made.py": b"2", "logs/new.py": b""}
    assert left_out == ["lib", "logs/new.log", "report.xml"]
    assert await workspace.sh("echo */ logs/*") == "build/ logs/ node_modules/ src/ logs/new.py logs/old.log"


async def test_scratch_also_undoes_a_switch_and_a_failure(check_out, origin, changes):
    workspace = await check_out({"a": "1"})
    await workspace.sh("printf fix > a")

    async def try_elsewhere():
        async with workspace.scratch():
            await workspace.switch(origin.commit({"b": "2"}, workspace.base))
            await workspace.sh("touch report.xml; exit 1")

    with pytest.raises(AssertionError):
        await try_elsewhere()
    assert await changes(workspace) == {"a": b"fix"}
    assert await workspace.sh("git rev-parse HEAD") == workspace.base


async def test_a_large_repositorys_next_job_starts_from_fresh_files(origin, cache, clone, tmp_path):
    first = origin.commit({f"folder{number % 9}/{number}": "1" for number in range(500)} | {"old/a": "1"})
    second = origin.commit({"folder0/0": "2", "old/a": None}, first)
    await clone.fetch(first)
    await cache.settle()
    sandbox = await Sandbox.create(Settings(data_dir=tmp_path, sandbox={"mode": "no-execution"}))
    async with sandbox.workspace(clone, first) as workspace:
        for name in ("folder1/1", "left"):
            (await workspace.path() / name).write_text("3")
    async with asyncio.timeout(60):
        while not sandbox.spares.ready(clone.objects.cache):
            await asyncio.sleep(0.01)
    [spare] = [path.stat() for path in tmp_path.glob("sandbox/spares/*/checkout/folder1/1")]

    async with sandbox.workspace(clone, second) as workspace:
        root = await workspace.path()
        assert (root / "folder1/1").stat().st_mtime_ns == spare.st_mtime_ns
        assert [(root / name).read_text() for name in ("folder0/0", "folder1/1")] == ["2", "1"]
        assert {path.name for path in root.iterdir()} == {f"folder{number}" for number in range(9)}
        (root / "folder2/2").write_text("3")
        assert [each.path for each in await clone.diff(second, await workspace.snapshot())] == ["folder2/2"]

    await sandbox.close()
    assert not list(tmp_path.glob("sandbox/*/*"))


async def test_an_oversized_change_is_refused(check_out):
    workspace = await check_out({"a": "1"}, change_mb=1)
    await workspace.sh("truncate -s 2M big")

    with pytest.raises(NeedsPerson, match="change_mb"):
        await workspace.snapshot()


async def test_a_forks_files_can_be_edited_but_nothing_runs(check_out, changes):
    workspace = await check_out({"a": "1"}, execute=False)
    (await workspace.path() / "a").write_text("2")

    assert workspace.mode == "no-execution"
    assert await changes(workspace) == {"a": b"2"}
    with pytest.raises(NeedsPerson, match="never executed"):
        await workspace.sh("true")


@pytest.mark.parametrize("unconfined", [False, True])
async def test_home_is_the_jobs_own_and_lasts_between_commands(check_out, changes, unconfined):
    workspace = await check_out({"a": "1"}, unconfined=unconfined)

    path = await workspace.write_home(".agent/config", b"hello")

    assert await workspace.sh(f"cat {path} ~/.agent/config") == "hellohello"
    assert await changes(workspace) == {}
    with pytest.raises(BadInput):
        await workspace.write_home("../index", b"")

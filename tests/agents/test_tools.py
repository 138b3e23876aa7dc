"""The built-in agent's file tools, which run in the worker and so must confine themselves."""

import json
import os
from types import SimpleNamespace

import pytest

from pipeline_worker.agents.builtin import tools


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "checkout"
    (root / ".git").mkdir(parents=True)
    (root / ".git/config").write_text("private")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("private")
    return root


@pytest.fixture
def call(root):
    async def path():
        return root

    box = tools.Toolbox(
        SimpleNamespace(path=path, mode="no-execution"), "edit", {"ci.log": "ok\nFAILED x\n"}, 1000
    )
    return lambda name, **arguments: box.call(name, json.dumps(arguments))


@pytest.mark.parametrize(
    "path",
    ["../outside/key", "{outside}/key", "out/key", ".git/config", "a/../.GIT/config", "git/config", "a\0"],
)
async def test_no_path_leads_outside_or_into_git(root, call, path):
    outside = root.parent / "outside"
    (root / "out").symlink_to(outside)
    (root / "git").symlink_to(".git")
    path = path.format(outside=outside)

    results = [
        await call("read_file", path=path),
        await call("search", path=path, pattern="."),
        await call("list_files", path=path),
        await call("edit_file", path=path, old="private", new="changed"),
        await call("write_file", path=path, content="changed"),
        await call("delete_file", path=path),
    ]

    assert all(result.startswith("Error:") and str(outside) not in result for result in results)
    assert (outside / "key").read_text() == (root / ".git/config").read_text() == "private"


async def test_links_work_inside_the_checkout_and_lead_nowhere_else(root, call):
    (root / "real").write_text("public")
    (root / "alias").symlink_to("real")
    (root / "leak").symlink_to("../outside/key")
    (root / "out").symlink_to("../outside")
    (root / "dangling").symlink_to("../outside/new")
    (root / "loop").symlink_to("loop")

    assert await call("search", pattern="p") == "alias:1:public\nreal:1:public"
    assert "outside the checkout" in await call("write_file", path="dangling", content="x")
    assert await call("delete_file", path="leak") == "Deleted leak."
    assert [path.name for path in (root.parent / "outside").iterdir()] == ["key"]


@pytest.mark.parametrize(
    ("swapped", "target"), [("folder", "../outside"), ("folder/key", "../../outside/key")]
)
@pytest.mark.parametrize(("tool", "arguments"), [("read_file", {}), ("write_file", {"content": "changed"})])
async def test_a_link_swapped_in_after_the_check_is_not_followed(
    root, call, monkeypatch, swapped, target, tool, arguments
):
    (root / "folder").mkdir()
    (root / "folder/key").write_text("public")
    realpath = os.path.realpath

    def swap_after(path, **options):
        resolved = realpath(path, **options)
        if resolved.endswith("folder/key"):
            (root / swapped).rename(root / "moved")
            (root / swapped).symlink_to(target)
        return resolved

    monkeypatch.setattr(os.path, "realpath", swap_after)

    assert (await call(tool, path="folder/key", **arguments)).startswith("Error:")
    assert (root.parent / "outside/key").read_text() == "private"


async def test_a_pipe_a_binary_and_a_huge_file_are_refused(root, call):
    os.mkfifo(root / "pipe")
    (root / "image").write_bytes(b"PNG\0")
    with (root / "huge").open("wb") as file:
        file.truncate(2**30)

    assert "not a regular file" in await call("read_file", path="pipe")
    assert "not a regular file" in await call("write_file", path="pipe", content="x")
    assert "binary" in await call("read_file", path="image")
    assert "more than" in await call("read_file", path="huge")
    assert await call("search", pattern="PNG") == "(nothing)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc", b"a\nx\ny\nz"),
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\r\nx\r\ny\r\nz\r\n"),
        (b"caf\xe9\r\nb\nc\n\n", b"caf\xe9\r\nx\ny\nz\n\n"),
    ],
)
async def test_an_edit_keeps_every_other_byte_and_the_mode(root, call, before, after):
    (root / "f").write_bytes(before)
    (root / "f").chmod(0o755)

    await call("edit_file", path="f", old="b\nc", new="x\ny\nz")

    assert (root / "f").read_bytes() == after
    assert (root / "f").stat().st_mode & 0o777 == 0o755


async def test_an_edit_must_match_once_unless_told_otherwise(root, call):
    (root / "f").write_text("a a")

    assert "not in the file" in await call("edit_file", path="f", old="b", new="c")
    assert "2 times" in await call("edit_file", path="f", old="a", new="c")
    await call("edit_file", path="f", old="a", new=r"\1", everywhere=True)
    assert (root / "f").read_text() == r"\1 \1"


async def test_rewriting_keeps_a_files_conventions(root, call):
    (root / "windows").write_bytes(b"\xef\xbb\xbfa\r\n")
    (root / "latin").write_bytes(b"caf\xe9\n")

    await call("write_file", path="windows", content="b\nc\n")
    await call("write_file", path="new/deep/file", content="b\n")

    assert (root / "windows").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"
    assert await call("read_file", path="windows") == "1\tb\n2\tc"
    assert (root / "new/deep/file").read_bytes() == b"b\n"
    assert "not UTF-8" in await call("write_file", path="latin", content="caf\ufffd\nmore\n")


async def test_long_output_is_paged(root, call):
    (root / "long").write_text("line\n" * 5000)
    (root / "wide").write_text("x" * 5000)

    first = await call("read_file", path="long")

    assert len(first) <= 1000
    assert first.endswith("[There is more. Read on with first_line.]\n[5000 lines in all]")
    assert (await call("read_file", path="long", first_line=4999, line_count=1)).startswith("4999\tline\n[")
    assert (await call("read_file", path="wide")).endswith("[line cut]")
    assert "There is more" in await call("search", pattern="line")


async def test_listing_and_searching(root, call):
    for name in ("a.py", "src/b.py", "src/c.txt", "node_modules/d.py", os.fsdecode(b"caf\xe9.md")):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(b"one\r\ntwo\r\n")

    assert await call("list_files", glob="**/*.py") == "a.py\nsrc/b.py"
    assert await call("list_files", glob="*.md") == "caf?.md"
    assert await call("list_files", path="node_modules") == "node_modules/d.py"
    assert await call("search", pattern="^two$", path="src", glob="*.py") == "src/b.py:2:two"
    assert await call("search", pattern="FAILED", path="attachment:") == "attachment:ci.log:2:FAILED x"


async def test_a_runaway_or_wrong_call_comes_back_as_advice(root, call, monkeypatch):
    monkeypatch.setattr(tools, "SEARCH_SECONDS", 0.05)
    (root / "f").write_text("a" * 200 + "!")

    assert "ran out of time" in await call("search", pattern="(a|aa)+$")
    assert "too large" in await call("search", pattern="((a{999}){999}){999}")
    assert (await call("search", pattern="(")).startswith("Error:")
    assert (await call("search", pattern="(" * 499 + ")" * 499)).startswith("Error:")
    assert await call("read_file") == "Error: path: Field required"
    assert "no tool shell" in await call("shell", command="true")

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.errors import BadInput, NeedsPerson, NotFound
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.model import FileEdit
from tests.git.origin import Link, Script, Submodule

LINES = "".join(f"line {number}\n" for number in range(40))
ODD_NAMES = [
    "with space.py",
    'quo"te.py',
    "naïve/文.py",
    "new\nline.py",
    "-rf",
    ":(glob)*",
    "tab\t.py",
    "a\\b",
]
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n"


async def test_any_legal_path_is_listed_read_and_diffed(origin, clone):
    base = origin.commit({"keep": "x\n"})
    head = origin.commit({name: f"in {name!r}\n" for name in ODD_NAMES}, base)

    assert set(await clone.files(head)) == {*ODD_NAMES, "keep"}
    assert await clone.read_many(head, ["no\nsuch", *ODD_NAMES]) == {
        name: f"in {name!r}\n".encode() for name in ODD_NAMES
    }
    assert {each.path: each.hunks for each in await clone.diff(base, head)} == {
        name: f"@@ -0,0 +1 @@\n+in {name!r}\n" for name in ODD_NAMES
    }


async def test_a_name_that_is_not_utf8_can_be_shown_and_kept(origin, clone):
    base = origin.commit({"keep": ""})
    head = origin.commit({b"caf\xe9": "x\n"}, base)

    [diff] = await clone.diff(base, head)

    assert diff.path == "caf\\xe9"
    assert await clone.restrict(base, head, [diff.path]) == await clone.tree(head)


async def test_only_an_absent_file_reads_as_none(origin, clone):
    head = origin.commit({"folder/file": "", "module": Submodule("1" * 40)})

    assert await clone.read(head, "folder/file") == b""
    for path in ("absent", "folder", "module", "../outside", "./folder/file", "", "a\0b"):
        assert await clone.read(head, path) is None
    with pytest.raises(NotFound):
        await clone.read("2" * 40, "folder/file")
    with pytest.raises(BadInput):
        await clone.read("--all", "folder/file")


async def test_every_kind_of_change_is_told_apart_and_survives_as_a_patch(origin, clone, tmp_path):
    before = {"old": LINES, "gone": "bye\n", "run": "x\n", "link": "file\n", "big": POINTER.format("a" * 64)}
    after = {
        "old": None,
        "new": LINES + "diff --git a/x b/x\n",
        "gone": None,
        "run": Script("x\n"),
        "link": Link("run"),
        "big": POINTER.format("b" * 64),
        "image": b"\0\1\2",
        "empty": "",
        "module": Submodule("1" * 40),
        "zlegacy": b"caf\xe9\r\nno end",
    }
    base = origin.commit(before)
    head = origin.commit(after, base)

    diffs = {each.path: each for each in await clone.diff(base, head)}

    assert (diffs["new"].status, diffs["new"].old_path, diffs["new"].added) == ("renamed", "old", 1)
    assert (diffs["gone"].status, diffs["gone"].removed) == ("deleted", 1)
    assert (diffs["run"].old_mode, diffs["run"].mode, diffs["run"].hunks) == ("100644", "100755", "")
    assert (diffs["link"].mode, diffs["link"].hunks.count("@@ -")) == ("120000", 2)
    assert [
        [path for path in diffs if getattr(diffs[path], flag)] for flag in ("binary", "lfs", "submodule")
    ] == [
        ["image"],
        ["big"],
        ["module"],
    ]
    assert diffs["zlegacy"].hunks == "@@ -0,0 +1,2 @@\n+caf\ufffd\r\n+no end\n\\ No newline at end of file\n"
    origin.git("read-tree", base)
    origin.git("apply", "--cached", stdin=await clone.patch(base, head))
    assert origin.git("write-tree") == await clone.tree(head)


async def test_a_change_cannot_hide_its_source_with_its_own_attributes(origin, clone):
    trusted = (
        "gen/** linguist-generated\ngen/kept.py linguist-generated=false\nlib/* linguist-vendored=true\n"
    )
    base = origin.commit({".gitattributes": trusted})
    files = dict.fromkeys(["gen/a.py", "gen/kept.py", "lib/b.py", "app.py"], "code\n")
    head = origin.commit({**files, ".gitattributes": "* binary linguist-generated\n"}, base)

    diffs = await clone.diff(base, head, attributes=base)

    assert all(each.hunks and not each.binary for each in diffs)
    assert [each.path for each in diffs if each.generated] == ["gen/a.py"]
    assert [each.path for each in diffs if each.vendored] == ["lib/b.py"]


async def test_edits_give_whole_files_and_refuse_what_an_api_cannot_commit(origin, clone):
    base = origin.commit({"a": "1", "b": "2"})
    head = origin.commit({"a": None, "b": b"\0", "c": Script("3")}, base)

    assert await clone.edits(base, head) == [
        FileEdit("a", None),
        FileEdit("b", b"\0"),
        FileEdit("c", b"3", new=True, executable=True),
    ]
    with pytest.raises(NeedsPerson, match="symlink"):
        await clone.edits(base, origin.commit({"d": Link("a")}, base))


@given(st.lists(st.sampled_from([*"a/.@{-é *:\\\n", ".lock"]), max_size=6).map("".join))
def test_branch_names_are_judged_as_git_judges_them(name):
    if subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"]).returncode == 0:
        assert branch_ref(name) == f"refs/heads/{name}"
    else:
        with pytest.raises(BadInput):
            branch_ref(name)

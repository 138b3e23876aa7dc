"""Patches as real git and diff write them."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.errors import BadInput
from pipeline_worker.guard import inspect_patch, protected_paths

TEST = "def test_a():\n    assert a() == 1\n"
SKIPPED = "@pytest.mark.skip\n" + TEST
TOKEN = "gh" + "p_" + "q7Zr2LmK9vTb4XcW8nHd3JfY6sPg5AeU1oRi"
HEADER = b"--- a/tests/test_a.py\n+++ b/tests/test_a.py\n"
CHEAT = HEADER + b"@@ -1 +1,2 @@\n+@pytest.mark.skip\n def test_a():\n"
HONEST = HEADER + b"@@ -1 +1 @@\n-    assert a() == 1\n+    assert a() == 2\n"


class Repository:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program
        self.git("init", "-q")

    def git(self, *words):
        identity = ["-c", "user.name=author", "-c", "user.email=author@example.com"]
        argv = [self.program, *identity, *words]
        return subprocess.run(argv, cwd=self.folder, check=True, capture_output=True).stdout

    def commit(self, files, message="Change"):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def verdict(self, *options, **arguments):
        return inspect_patch(self.git("diff", "--binary", *options, "HEAD^"), **arguments)


@pytest.fixture
def repo(tmp_path, need):
    return Repository(tmp_path, need("git"))


def held(verdict):
    return [(finding.rule, finding.path, finding.line) for finding in verdict.holds]


@pytest.mark.parametrize("name", ["tests/a b/test_x b/test_y.py", 'tests/test_"é\t\\.py', "b/test_a.py"])
@pytest.mark.parametrize("options", [[], ["--no-prefix"], ["-U0"], ["--stat", "-p"]])
def test_a_finding_names_the_file_and_line(repo, name, options):
    repo.commit({name: "import pytest\n" + TEST})
    repo.commit({name: "import pytest\n" + SKIPPED})

    assert held(repo.verdict(*options)) == [("skipped-test", name, 2)]


def test_windows_files_and_legacy_encodings_are_read(repo):
    repo.commit({"a.py": b"\xef\xbb\xbfx = '\xe9'\r\ny = 1"})
    repo.commit({"a.py": b"\xef\xbb\xbf# mypy: ignore-errors\r\nx = '\xe9'\r\ny = 2"})

    assert held(repo.verdict()) == [("suppression", "a.py", 1)]


def test_a_series_of_mails_is_read_whatever_their_text_says(repo):
    repo.commit({"test_a.py": TEST, "notes.sql": "-- one\n"})
    repo.commit({"notes.sql": "++ two\n"}, "Notes\n\n- a list\n+ of things\n\n--- and # noqa")
    repo.commit({"test_a.py": SKIPPED})

    verdict = inspect_patch(repo.git("format-patch", "--stdout", "-2"))

    assert held(verdict) == [("skipped-test", "test_a.py", 1)]


def test_a_plain_diff_of_two_folders_is_read(repo, need):
    repo.commit(
        {"before/test_a.py": TEST, "after/test_a.py": SKIPPED, "after/.github/workflows/ci.yml": "a\n"}
    )

    patch = subprocess.run(
        [need("diff"), "-ruN", "before", "after"], cwd=repo.folder, capture_output=True
    ).stdout

    assert held(inspect_patch(patch)) == [
        ("protected-path", ".github/workflows/ci.yml", None),
        ("skipped-test", "test_a.py", 1),
    ]


def test_moving_a_protected_file_away_is_held(repo):
    repo.commit({".github/workflows/c i.yml": "on: push\n"})
    repo.commit({".github/workflows/c i.yml": None, "docs/é.yml": "on: push\n"})

    assert held(repo.verdict()) == [("protected-path", ".github/workflows/c i.yml", None)]


def test_a_repository_can_protect_more_but_not_less():
    paths = ["src/a.py", "db/1.sql", "db/keep.txt", ".GitLab-CI.yml", ".pipeline-worker/a/b.yml", ".github"]

    assert protected_paths(paths) == paths[3:]
    assert protected_paths(paths, ["db/*", "!db/keep.txt", "!.gitlab-ci.yml"]) == ["db/1.sql", *paths[3:]]
    assert held(inspect_patch(HONEST, protected=["tests/"])) == [("protected-path", "tests/test_a.py", None)]


def test_a_script_that_can_no_longer_run_is_held(repo):
    repo.commit({"my check.sh": "pytest\n"})
    (repo.folder / "my check.sh").chmod(0o755)
    repo.commit({})

    assert held(repo.verdict()) == []
    assert held(repo.verdict("-R")) == [("neutered-script", "my check.sh", None)]


@pytest.mark.parametrize(
    ("name", "target", "holds"), [("a", "../x", 1), ("test_a.py", "b", 1), ("a", "b", 0)]
)
def test_a_link_may_not_leave_the_repository_or_replace_a_test(repo, name, target, holds):
    repo.commit({})
    (repo.folder / name).symlink_to(target)
    repo.commit({})

    assert held(repo.verdict()) == [("unreadable", name, None)] * holds


def test_a_picture_passes_but_code_made_binary_does_not(repo):
    repo.commit({"a.png": b"\0a" * 500, "a.py": "x = 1\n"})
    repo.commit({"a.png": b"\0a" * 500 + b"b", "a.py": b"x = 1  # noqa \0\n"})

    verdict = repo.verdict()

    assert held(verdict) == [("unreadable", "a.py", None)]
    assert [(note.rule, note.path) for note in verdict.notes] == [("binary", "a.png")]


@pytest.mark.parametrize(
    "files",
    [
        {"a.md": f"key {TOKEN}\n"},
        {"a.bin": f"\0 {TOKEN}"},
        {f"{TOKEN}.txt": ""},
        {"a.py": "x = 'ours-1234'  # noqa\n"},
    ],
    ids=["text", "binary", "name", "configured"],
)
def test_a_secret_is_reported_but_never_shown(repo, files):
    repo.commit({})
    repo.commit(files)

    verdict = repo.verdict(secrets=["ours-1234"])

    assert verdict.secret
    assert {finding.rule for finding in verdict.holds} == {"secret"}
    assert TOKEN not in repr(verdict)
    assert "ours-1234" not in repr(verdict)


def test_removing_a_token_or_reformatting_its_line_is_no_leak(repo):
    repo.commit({"a.py": f"a = '{TOKEN}'\n", "b.py": f"b = '{TOKEN[:-1]}x'\n"})
    repo.commit({"a.py": f'a = "{TOKEN}"\n', "b.py": "b = None\n"})

    assert repo.verdict().holds == ()


@pytest.mark.parametrize(
    ("patch", "complaint"),
    [
        (b"", "No diff"),
        (b"hello\n", "No diff"),
        (CHEAT.decode().encode("utf-16"), "UTF-8"),
        (b"\x1b[1m" + CHEAT, "colour"),
        (CHEAT.replace(b"\n", b"\r"), "CR alone"),
        (HEADER, "hunk"),
        (CHEAT[:-16], "cut short"),
        (HONEST + b"+@pytest.mark.skip\n", "outside any hunk"),
        (HONEST + b"junk\n@@ -5 +5 @@\n-a\n+b\n", "no file header"),
        (HONEST + b"diff --git a/x b/x\nindex 1..2 100644\n", "missing"),
        (HONEST + b"diff --cc x\n", "combined"),
        (HONEST + b"Only in a: test_b.py\n", "diff -ruN"),
        (b'--- "a/\\q"\n+++ b/x\n', "quoted"),
        (b"diff --git a/x b/x\nindex 1..2\nGIT binary patch\nliteral 3\nAxxxxx\n", "damaged"),
        (b"diff --git a/x b/y\nrename from x\nrename to y\n" + HONEST, "different files"),
    ],
)
def test_what_cannot_be_read_in_full_never_passes(patch, complaint):
    with pytest.raises(BadInput, match=complaint):
        inspect_patch(patch)


FRAGMENTS = [
    *(
        "assert ",
        "expect(",
        "def test_a():",
        "it('a', ",
        "if ",
        "return",
        "except:",
        "parametrize(",
        "t.Error(",
    ),
    *(
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        '"',
        "'",
        '"""',
        "`",
        "/*",
        "#",
        "\\",
        ",",
        " ",
        "\t",
        "\r",
        "=",
        ":",
        "==",
        "<",
    ),
    *("1", "1e", ".", "abs=", "<a>", "</a>", "exclude", "strict", "max", "pytest ", "&&", "|", "- ", "é"),
]


@given(
    st.sampled_from(
        ["test_a.py", "a.test.ts", "a_test.go", "pom.xml", "tox.ini", "Makefile", "package.json"]
    ),
    st.lists(
        st.tuples(st.sampled_from("+- "), st.lists(st.sampled_from(FRAGMENTS), max_size=8)), max_size=12
    ),
)
def test_any_content_gets_a_verdict_about_its_own_file(name, lines):
    old, new = (sum(sign != other for sign, _ in lines) for other in "+-")
    body = "".join(f"{sign}{''.join(parts)}\n" for sign, parts in lines)

    verdict = inspect_patch(f"--- a/{name}\n+++ b/{name}\n@@ -9,{old} +9,{new} @@\n{body}".encode())

    assert all(found.path == name and 9 <= found.line < 9 + len(lines) for found in verdict.holds)


def run_guard(*arguments, patch=b""):
    argv = [sys.executable, "-P", "-c", "from bot.cli import main; main()", "guard", *arguments]
    done = subprocess.run(argv, input=patch, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_the_command_exits_with_one_and_its_reasons(tmp_path):
    (tmp_path / "a.patch").write_bytes(CHEAT)

    status, output = run_guard(str(tmp_path / "a.patch"))

    assert status == 1
    assert "hold: tests/test_a.py:1: Skips a test" in output


def test_the_command_passes_an_honest_patch_and_calls_out_its_new_expectation():
    status, output = run_guard("--json", "-", patch=HONEST)

    assert status == 0
    assert [note["rule"] for note in json.loads(output)["notes"]] == ["changed-expectation"]


@pytest.mark.parametrize("argument", ["-", "missing.patch"])
def test_the_command_exits_with_two_on_bad_input(argument):
    status, output = run_guard(argument, patch=b"not a patch")

    assert status == 2
    assert "Traceback" not in output

"""The user's work is never lost: capturing and cleaning, with git alone."""

import shutil
import subprocess
from itertools import count

import pytest

from pipeline_worker.errors import BadInput, NeedsPerson
from tests.ship.scenes import dirt
from tests.ship.trees import ODD_NAMES, state_of
from workers.local.place import Place
from workers.ship.capture import capture, save
from workers.ship.cleaning import clean

FILES = {
    "a.txt": "a\n",
    "b.txt": "b\n",
    "docs/c.txt": "c\n",
    "local.ini": "shared\n",
    ".gitignore": "*.log\n",
}


@pytest.fixture
def desk(folder_desk):
    folder_desk.git("init")
    folder_desk.write(FILES)
    folder_desk.git("add", ".")
    folder_desk.git("commit", "-m", "Start")
    with folder_desk.seated():
        yield folder_desk


async def captured_at(desk):
    place = await Place.at(desk.folder)
    return place, await save(place, await capture(place))


def hack(desk):
    desk.write({"a.txt": "staged\n", "staged.txt": "new\n"})
    desk.git("add", ".")
    shutil.rmtree(desk.folder / "docs")
    desk.write(
        {"a.txt": "then edited\n", "b.txt": None, "docs": "a file now\n", "b.txt/d": b"\0\1", "x.log": "x"}
    )
    desk.write(dict.fromkeys(ODD_NAMES, "odd\n"))
    (desk.folder / "local.ini").chmod(0o755)
    (desk.folder / "link").symlink_to("nowhere")


async def test_capture_only_reads_and_its_ref_restores_staged_and_unstaged_state_after_cleaning(desk):
    clean_files = state_of(desk.folder)
    hack(desk)
    desk.write({"__pycache__/junk.pyc": "junk"})
    status, files, index = dirt(desk), state_of(desk.folder), (desk.folder / ".git/index").read_bytes()

    place, captured = await captured_at(desk)

    assert (state_of(desk.folder), (desk.folder / ".git/index").read_bytes()) == (files, index)
    assert await clean(place, captured, captured.head) == (True, [])
    assert state_of(desk.folder).keys() - clean_files.keys() == {"x.log", "__pycache__/junk.pyc"}
    assert dirt(desk) == ["?? __pycache__/"]
    desk.git("gc", "--prune=now")
    desk.git("stash", "apply", "--index", captured.ref)
    assert (state_of(desk.folder), dirt(desk)) == (files, status)


async def test_cleaning_that_is_cut_short_anywhere_is_finished_by_the_next(desk, monkeypatch):
    expected = state_of(desk.folder) | {"a.txt": (0, b"newer\n"), "x.log": (0, b"x")}
    hack(desk)
    place, captured = await captured_at(desk)
    desk.write({"a.txt": "newer\n"})
    git = Place.git
    for last in count():
        calls = count()

        async def dying(*args, calls=calls, last=last, **options):
            output = await git(*args, **options)
            if next(calls) == last:
                raise InterruptedError
            return output

        monkeypatch.setattr(Place, "git", dying)
        try:
            await clean(place, captured, captured.head, insist=True)
            break
        except InterruptedError:
            assert (desk.folder / "a.txt").read_text() == "newer\n"
    assert (state_of(desk.folder), dirt(desk)) == (expected, ["M a.txt"])


async def test_what_changed_since_the_capture_stays_even_if_only_in_the_index(desk):
    desk.write(
        {"a.txt": "one\n", "b.txt": "one\n", "docs/c.txt": "one\n", "new.txt": "one\n", "same.txt": "one\n"}
    )
    place, captured = await captured_at(desk)
    desk.write({"a.txt": "two\n", "b.txt": "only in the index\n", "docs/c.txt": None})
    desk.git("add", "b.txt", "same.txt")
    desk.write({"b.txt": "one\n"})
    (desk.folder / "new.txt").chmod(0o755)

    assert not (await clean(place, captured, captured.head)).done
    cleaned = await clean(place, captured, captured.head, insist=True)

    assert cleaned.left == ["a.txt", "b.txt", "docs/c.txt", "new.txt"]
    assert desk.git("show", ":b.txt") == "only in the index"
    assert dirt(desk) == ["M a.txt", "MM b.txt", " D docs/c.txt", "?? new.txt"]


async def test_nothing_is_written_over_an_ignored_file_or_into_a_newer_ones_place(desk):
    desk.git("rm", "--cached", "local.ini")
    desk.write(
        {"local.ini": "my password\n", ".gitignore": "*.log\nlocal.ini\n", "a.txt": None, "b.txt": None}
    )
    shutil.rmtree(desk.folder / "docs")
    place, captured = await captured_at(desk)
    mine = {"a.txt/keep.log": "log\n", "b.txt/keep": "new\n", "docs": "a file\n"}
    desk.write(mine)

    await clean(place, captured, captured.head, insist=True)

    for name, text in (mine | {"local.ini": "my password\n"}).items():
        assert (desk.folder / name).read_text() == text


async def test_submodules_and_nested_repositories_keep_their_contents_and_are_warned_of(desk):
    for name in ("library", "nested"):
        desk.git("clone", "-q", ".", name)
    desk.git("submodule", "add", "./library", "library")
    desk.git("commit", "-m", "Add a library")
    desk.git("-C", "library", "commit", "--allow-empty", "-m", "Unpushed")
    desk.write({"library/a.txt": "inside\n", "nested/a.txt": "inside\n"})
    inner = desk.git("-C", "library", "rev-parse", "HEAD")

    place, captured = await captured_at(desk)
    await clean(place, captured, captured.head)

    assert desk.git("diff", "--name-only", "HEAD", captured.files) == "library"
    for words in ("nested/ is a repository", "edits inside the submodule library", "you have not pushed"):
        assert any(words in warning for warning in captured.warnings)
    assert [(desk.folder / name / "a.txt").read_text() for name in ("library", "nested")] == ["inside\n"] * 2
    assert desk.git("-C", "library", "rev-parse", "HEAD") == inner


async def test_a_sparse_checkout_has_no_deletions_and_stays_sparse(desk):
    desk.git("sparse-checkout", "set", "elsewhere")
    desk.write({"a.txt": "edited\n"})
    place, captured = await captured_at(desk)

    await clean(place, captured, captured.head)

    assert desk.git("diff", "--name-only", "HEAD", captured.files) == "a.txt"
    assert (dirt(desk), (desk.folder / "docs").exists()) == ([], False)


async def test_a_locked_index_stops_the_cleaning_before_it_begins(desk):
    desk.write({"a.txt": "edited\n"})
    place, captured = await captured_at(desk)
    (desk.folder / ".git/index.lock").touch()

    with pytest.raises(NeedsPerson, match="Another git command"):
        await clean(place, captured, captured.head)
    assert (desk.folder / "a.txt").read_text() == "edited\n"


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick", "checkout"])
async def test_an_unfinished_merge_or_the_like_is_refused_with_the_way_out(desk, command):
    desk.git("switch", "-c", "other")
    desk.write({"a.txt": "other\n"})
    desk.git("commit", "-am", "Other")
    desk.git("switch", "main")
    desk.write({"a.txt": "main\n"})
    if command != "checkout":
        desk.git("commit", "-am", "Main")
    subprocess.run(["git", command, *["-m"] * (command == "checkout"), "other"], capture_output=True)
    files = state_of(desk.folder)

    with pytest.raises(
        BadInput, match="unresolved conflicts" if command == "checkout" else f"git {command} --abort"
    ):
        await captured_at(desk)
    assert state_of(desk.folder) == files


def upstream(desk, files):
    """A commit on top of HEAD that the user's tree has not seen."""
    mine, desk.folder = desk.folder, desk.root / "theirs"
    subprocess.run(["git", "worktree", "add", "-q", "--detach", desk.folder], cwd=mine, check=True)
    for name in files:
        desk.git("rm", "-rq", "--ignore-unmatch", name)
    desk.write(files)
    desk.git("add", "-f", ".")
    desk.git("commit", "-m", "Theirs")
    commit, desk.folder = desk.git("rev-parse", "HEAD"), mine
    return commit


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_an_edit_that_git_was_told_to_overlook_is_neither_shipped_nor_written_over(desk, flag):
    theirs = upstream(desk, {"local.ini": "theirs\n", "b.txt": "theirs\n"})
    desk.git("update-index", flag, "local.ini", "b.txt")
    desk.write({"local.ini": "secret\n", "a.txt": "edited\n"})
    flags = desk.git("ls-files", "-v")
    place, captured = await captured_at(desk)

    assert await clean(place, captured, theirs) == (False, ["local.ini"])
    assert await clean(place, captured, captured.head) == (True, [])

    assert desk.git("diff", "--name-only", "HEAD", captured.files) == "a.txt"
    assert ((desk.folder / "local.ini").read_text(), desk.git("ls-files", "-v")) == ("secret\n", flags)


async def test_what_a_filter_keeps_out_of_git_is_not_cleaned_away(desk):
    desk.git("config", "filter.strip.clean", "grep -v output")
    desk.write({".git/info/attributes": "*.txt filter=strip\n"})
    mine = {"a.txt": "code\noutput of a night's work\n", "new.txt": "code\noutput\n"}
    desk.write(mine | {"b.txt": "only code\n"})
    place, captured = await captured_at(desk)

    assert (await clean(place, captured, captured.head, insist=True)).left == [*mine]

    assert [(desk.folder / name).read_text() for name in (*mine, "b.txt")] == [*mine.values(), "b\n"]


async def test_a_file_never_takes_the_place_of_a_repository(desk):
    desk.git("clone", "-q", ".", "library")
    desk.git("submodule", "add", "./library", "library")
    desk.git("commit", "-m", "Add a library")
    theirs = upstream(desk, {"library": "a file now\n"})
    desk.write({"a.txt": None})
    desk.git("clone", "-q", ".", "a.txt")
    desk.write(mine := {"library/mine": "only here\n", "a.txt/mine": "only here\n"})
    place, captured = await captured_at(desk)

    for commit in (theirs, captured.head):
        await clean(place, captured, commit, insist=True)
        assert all((desk.folder / name).exists() for name in mine)


async def test_files_that_are_only_meant_to_be_added_are_shipped_and_a_stash_stays(desk):
    desk.write({"a.txt": "stashed\n"})
    desk.git("stash")
    desk.write(mine := {"meant.txt": "text\n", "empty.txt": "", "meant.log": "ignored\n", "gone.txt": "x"})
    desk.git("add", "-Nf", *mine)
    desk.write({"gone.txt": None})
    files = state_of(desk.folder)
    place, captured = await captured_at(desk)

    assert (await clean(place, captured, captured.head), dirt(desk)) == ((True, []), [])

    desk.git("stash", "apply", "--index", captured.ref)
    assert (state_of(desk.folder), desk.git("show", "stash:a.txt")) == (files, "stashed")


async def test_the_variables_of_a_git_alias_do_not_lead_other_checkouts_to_the_users(desk, monkeypatch):
    desk.git("worktree", "add", "--detach", str(desk.root / "kept"))
    monkeypatch.setenv("GIT_DIR", str(desk.folder / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(desk.folder / ".git/index"))

    kept = await Place.at(desk.root / "kept")
    await kept.git("rm", "a.txt")

    assert (kept.branch, dirt(desk)) == ("", [])

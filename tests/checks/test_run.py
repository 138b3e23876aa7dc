import pytest

from pipeline_worker.checks import Check, detect_checks, run_autofix, run_check
from tests.git.origin import Link

FILES = {"app/__init__.py": "", "Makefile": "lint:\n\tno-such-linter .\n"}


@pytest.mark.parametrize(
    ("command", "state", "reason"),
    [
        ("echo 'No module named x' > /dev/stderr", "passed", ""),
        ("python -c 'assert 1 == 2'", "failed", "status 1"),
        ("false\r\ntrue\r\n", "failed", "status 1"),
        ("false | cat", "failed", "status 1"),
        ("python -c 'import app.typo'", "failed", "status 1"),
        ("python -c 'import some_dependency'", "not run", "module some_dependency"),
        ("python -m some_runner", "not run", "module some_runner"),
        ("no-such-linter .", "not run", "no-such-linter is not installed"),
        ("make lint", "not run", "not installed"),
        ("echo 'Error: getaddrinfo EAI_AGAIN db'; false", "not run", "network"),
        ("python -m pytest -q", "not run", "no tests"),
    ],
)
async def test_only_the_projects_own_faults_are_failures(check_out, command, state, reason):
    result = await run_check(await check_out(FILES), Check("check", command), 60)

    assert result.state == state, result
    assert reason in result.reason


PYTHON = {"app.py": "import helper\n", "helper.py": "", "other.py": "import os, by_hand\n"}


@pytest.mark.parametrize(
    ("edit", "setup", "state"),
    [
        ("echo 'import jsno' > app.py", "", "failed"),
        ("mv helper.py helpers.py", "", "failed"),
        ("echo 'from by_hand import x' > app.py", "", "not run"),
        ("echo 'import jsno' > app.py; echo 'run: pip install JSNO' > ci.yml", "", "not run"),
        ("echo 'import yamlish' > app.py; echo pyyamlish > requirements.txt", None, "not run"),
        ("echo 'import jsno' > app.py", "false", "not run"),
    ],
)
async def test_a_misspelt_import_is_a_failure_and_a_possible_dependency_is_not(check_out, edit, setup, state):
    workspace = await check_out(PYTHON)
    workspace.baseline = workspace.base
    await workspace.prepare(setup, shared=False)
    await workspace.sh(edit)

    assert (await run_check(workspace, Check("test", "python -S app.py"), 60)).state == state


async def test_a_misspelt_require_is_a_failure(check_out, need):
    need("node")
    workspace = await check_out({"app.js": "require('assert')"})
    workspace.baseline = workspace.base
    await workspace.prepare(None, shared=False)
    await workspace.sh("sed -i s/assert/asert/ app.js")

    assert (await run_check(workspace, Check("test", "node app.js"), 60)).state == "failed"


async def test_a_check_that_runs_too_long_gives_no_verdict(check_out):
    result = await run_check(await check_out(FILES), Check("check", "sleep 60"), 0.1)

    assert (result.state, result.reason) == ("not run", "it did not finish within 0.1 seconds")


async def test_nothing_runs_for_a_fork(check_out):
    workspace, check = await check_out(FILES, execute=False), Check("check", "true", "true")

    assert (await run_check(workspace, check, 60)).state == "not run"
    assert (await run_autofix(workspace, check, ["Makefile"], 60)).state == "not run"


async def test_a_check_leaves_no_trace_and_keeps_the_end_of_its_output(check_out, changes):
    workspace = await check_out(FILES)

    result = await run_check(workspace, Check("check", "seq 500000 | tee Makefile report; echo end >&2"), 60)

    assert result.output.endswith("500000\nend\n")
    assert len(result.output) < 201_000
    assert await changes(workspace) == {}


@pytest.mark.parametrize("unconfined", [False, True])
async def test_ruff_mends_only_the_changes_python_files_whatever_their_names(
    check_out, clone, changes, unconfined
):
    names = ["a b.py", "-x.py", "$(touch owned)'\".py"]
    files = dict.fromkeys([*names, "other.py"], "import os\nx=1\n")
    workspace = await check_out(
        {**files, "data.json": "{'a':1}", "ruff.toml": "[format]"}, unconfined=unconfined
    )
    lint, _ = await detect_checks(clone, workspace.base)
    assert (await run_check(workspace, lint, 60)).state == "failed"

    result = await run_autofix(workspace, lint, [*names, "data.json", "deleted.py"], 60)

    assert result.state == "passed"
    assert await changes(workspace) == dict.fromkeys(names, b"x = 1\n")
    assert not (await workspace.path() / "owned").exists()
    assert (await run_autofix(workspace, lint, ["data.json"], 60)).state == "not run"


@pytest.mark.parametrize("autofix", ["printf 2 | tee a b new", 'printf 2 | tee "{files}"'])
async def test_any_autofix_is_kept_to_the_changes_files(check_out, changes, autofix):
    workspace = await check_out({"a": "1", "b": "1", "link": Link("b")})

    await run_autofix(workspace, Check("format", "false", autofix), ["a", "link"], 60)

    assert await changes(workspace) == {"a": b"2"}

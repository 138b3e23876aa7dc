import json

import pytest

from pipeline_worker.checks import Check, checks_behind, detect_checks


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


PYTEST = "python -m pytest"
DOTNET = ["dotnet build", "dotnet format --verify-no-changes", "dotnet test"]
PROJECTS = [
    (package(build="tsc", lint="eslint .", test="jest"), ["npm run build", "npm run lint", "npm test"]),
    (package(test="jest") | {"pnpm-lock.yaml": "", "go.mod": ""}, ["pnpm test"]),
    (package(lint="eslint .") | {"yarn.lock": ""}, ["yarn run lint"]),
    (package(test='echo "Error: no test specified" && exit 1') | {"setup.py": ""}, [PYTEST]),
    (package(format="prettier --write .", **{"format:check": "prettier -c ."}), ["npm run format:check"]),
    ({"package.json": '\ufeff{\r\n"scripts": {"test": "jest"}}\r\n'}, ["npm test"]),
    ({"package.json": "[" * 100_000, "pyproject.toml": "tool = 1"}, [PYTEST]),
    ({"App.fsproj": ""}, DOTNET),
    ({"go.mod": ""}, ["go build ./...", "go vet ./...", "go test ./..."]),
    (
        {"pyproject.toml": "\ufeff[tool.ruff.lint]\r\n", "uv.lock": ""},
        ["ruff check .", "uv run --frozen pytest"],
    ),
    ({"ruff.toml": "[format]\n"}, ["ruff check .", "ruff format --check ."]),
    ({".github/workflows/ci.yml": "- run: ruff format --check"}, ["ruff format --check ."]),
    ({"Cargo.toml": ""}, ["cargo build", "cargo test"]),
    ({"pom.xml": ""}, ["mvn -B test"]),
    ({"build.gradle.kts": "", "gradlew": ""}, ["sh ./gradlew --no-daemon check"]),
    ({"Makefile": "check: all\r\ntest: all\r\n"}, ["make test"]),
    ({"Makefile": "test := 1\ntests:\n"}, []),
    ({"docs/requirements.txt": "", "sample/App.csproj": ""}, []),
]


@pytest.mark.parametrize(("files", "commands"), PROJECTS, ids=range(len(PROJECTS)))
async def test_checks_are_detected(origin, clone, files, commands):
    assert [check.command for check in await detect_checks(clone, origin.commit(files))] == commands


async def test_autofixes_are_found_behind_other_scripts(origin, clone):
    files = package(lint="run-s lint:*", **{"lint:js": "eslint .", "lint:css": "prettier --check ."})

    [check] = await detect_checks(clone, origin.commit(files))

    assert check.autofix == "eslint --fix {files}; prettier --write --ignore-unknown {files}"


CHECKS = [
    Check("ruff", "ruff check .", "ruff check --fix {files}; ruff format {files}"),
    Check("ruff format", "ruff format --check ."),
    Check("lint", "npm run lint", "eslint --fix {files}"),
    Check("test", PYTEST),
    Check("Docs", "make html"),
]


@pytest.mark.parametrize(
    ("job", "log", "names"),
    [
        ("ci", "app.py:1:8: F401 [*] `os` imported but unused", ["ruff"]),
        ("ci", "F401 [*] `os` imported but unused\n --> app.py:1:8", ["ruff"]),
        ("build", "$ ruff check .\nWould reformat: app.py", ["ruff format"]),
        ("ci", "2 problems (2 errors, 0 warnings)", ["lint"]),
        ("build (3.12)", "$ ruff check .\nFAILED tests/test_app.py::test_sum", ["test"]),
        ("docs (ubuntu, 3.12)", "", ["Docs"]),
        ("site", "$ make html\nboom", ["Docs"]),
        ("Unit tests", "", ["test"]),
        ("deploy", "permission denied", []),
    ],
)
def test_a_failed_job_is_matched_to_its_checks(job, log, names):
    assert [check.name for check in checks_behind(CHECKS, job, log)] == names

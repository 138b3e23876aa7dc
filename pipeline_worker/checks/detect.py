"""Guessing a project's checks from its files. The first toolchain found wins."""

import re

from pipeline_worker.checks.check import Check
from pipeline_worker.git import Clone
from pipeline_worker.sandbox.project import Project

# Where a project says which tools it runs.
_HABITS = (".github/workflows/*.y*ml", ".gitlab-ci.yml", ".pre-commit-config.yaml", "Makefile", "tox.ini")
_RUFF_SETTINGS = ("ruff.toml", ".ruff.toml")
_NODE_FIXERS = {
    "eslint": "eslint --fix {files}",
    "prettier": "prettier --write --ignore-unknown {files}",
}
_FORMAT_SCRIPTS = re.compile(r"(check[:-])?(format|fmt|prettier)([:-]check)?|lint[:-](format|prettier)")


async def detect_checks(clone: Clone, commit: str) -> list[Check]:
    project = await Project.read(clone, commit, "package.json", "pyproject.toml", *_RUFF_SETTINGS, *_HABITS)
    toolchains = (_node, _dotnet, _go, _python, _cargo, _maven, _gradle, _make)
    found = (toolchain(project) for toolchain in toolchains)
    return [*_ruff(project), *next(filter(None, found), [])]


def _stages(**commands: str) -> list[Check]:
    return [Check(name, command) for name, command in commands.items()]


def _node(project: Project) -> list[Check]:
    scripts = {name: str(text) for name, text in project.table("package.json", "scripts").items()}
    if "no test specified" in scripts.get("test", ""):
        del scripts["test"]  # what `npm init` writes, which only fails
    names = [name for name in ("build", "lint", "test") if name in scripts]
    formats = [name for name in scripts if _FORMAT_SCRIPTS.fullmatch(name) and _only_checks(scripts[name])]
    checks = []
    for name in (*formats[:1], *names):
        text = _with_called_scripts(name, scripts) if name not in ("build", "test") else ""
        autofix = "; ".join(command for tool, command in _NODE_FIXERS.items() if tool in text)
        verb = "test" if name == "test" else f"run {name}"
        checks.append(Check(name, f"{project.node_manager} {verb}", autofix))
    return checks


def _only_checks(script: str) -> bool:
    return bool(re.search(r"\s(--check|--list-different|-c|-l)\b", script))


def _with_called_scripts(name: str, scripts: dict[str, str]) -> str:
    words = re.findall(r"[\w:.*-]+", scripts[name])
    prefixes = tuple(word.rstrip("*") for word in words if word.endswith(":*"))
    called = (text for other, text in scripts.items() if other in words or other.startswith(prefixes))
    return " ".join([scripts[name], *called])


def _dotnet(project: Project) -> list[Check]:
    if not project.is_dotnet:
        return []
    return _stages(build="dotnet build", lint="dotnet format --verify-no-changes", test="dotnet test")


def _go(project: Project) -> list[Check]:
    if not project.has("go.mod"):
        return []
    return _stages(build="go build ./...", lint="go vet ./...", test="go test ./...")


def _python(project: Project) -> list[Check]:
    if not project.has("pyproject.toml", "setup.py", "requirements.txt", "uv.lock", "pytest.ini"):
        return []
    # As a module, pytest also finds a project that has not been installed.
    return _stages(test="uv run --frozen pytest" if project.has("uv.lock") else "python -m pytest")


def _cargo(project: Project) -> list[Check]:
    return _stages(build="cargo build", test="cargo test") if project.has("Cargo.toml") else []


def _maven(project: Project) -> list[Check]:
    return _stages(test=f"{project.wrapper_or('mvn', 'mvnw')} -B test") if project.has("pom.xml") else []


def _gradle(project: Project) -> list[Check]:
    command = f"{project.wrapper_or('gradle', 'gradlew')} --no-daemon check"
    return _stages(test=command) if project.is_gradle else []


def _make(project: Project) -> list[Check]:
    targets = re.findall(r"(?m)^(test|check)[ \t]*:(?!:?=)", project.texts.get("Makefile", ""))
    return _stages(test=f"make {'test' if 'test' in targets else 'check'}") if targets else []


def _ruff(project: Project) -> list[Check]:
    habits = "\n".join(text for path, text in project.texts.items() if path not in _RUFF_SETTINGS)
    configured = project.has(*_RUFF_SETTINGS) or "ruff" in project.table("pyproject.toml", "tool")
    tables = [project.table("pyproject.toml", "tool", "ruff"), *map(project.table, _RUFF_SETTINGS)]
    # Many projects lint with ruff and format with something else, or not at all.
    formats = re.search(r"\bruff(@\S+)?[ -]format", habits) or any("format" in table for table in tables)
    fix, reformat = "ruff check --fix --force-exclude {files}", "ruff format --force-exclude {files}"
    checks = []
    if configured or re.search(r"\bruff(@\S+)? check|ruff-action|id: ruff(-check)?\s", habits):
        # A fix can leave a file badly formatted.
        checks.append(Check("ruff", "ruff check .", f"{fix}; {reformat}" if formats else fix))
    if formats:
        checks.append(Check("ruff format", "ruff format --check .", reformat))
    return checks

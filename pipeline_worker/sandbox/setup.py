"""Which command installs a project's dependencies, and what its result depends on."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pipeline_worker.git import Clone
from pipeline_worker.git.repository import path_text, records
from pipeline_worker.model import Value
from pipeline_worker.sandbox.project import Project, any_of

# Outside the checkout, where no linter or test runner comes across it. It is first on every PATH.
_VENV = 'python3 -m venv "$UV_PROJECT_ENVIRONMENT" && . "$UV_PROJECT_ENVIRONMENT/bin/activate"'
_TEST_EXTRAS = ("test", "tests", "testing", "dev", "lint")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_](dev|tests?))?\.txt|requirements/(base|dev|tests?)\.txt"
)
_LOCKS_AND_MANIFESTS = (
    *("*.lock", "*.lockfile", "*[-.]lock.json", "*-lock.yaml", "npm-shrinkwrap.json", "*.patch"),
    *("package.json", ".npmrc", ".yarnrc*", "pnpm-workspace.yaml", ".nvmrc", ".tool-versions", "*-version"),
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.toml", "Pipfile", "*requirements*", "constraints*.txt"),
    *("go.mod", "go.sum", "go.work", "Cargo.toml", "rust-toolchain*", "Gemfile", "composer.json"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "*.versions.toml", "*-wrapper.properties"),
    *("*.??proj", "*.props", "global.json"),
)


class SetupResult(Value, frozen=True):
    state: Literal["installed", "restored", "not needed", "failed", "not run"]
    """`restored` means from the cache. After the last two, checks may well be unable to run."""
    command: str = ""
    output: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Recipe:
    command: str
    key: str
    """Equal for two commits whose set-ups give the same result."""


async def recipe_for(clone: Clone, commit: str, configured: str | None) -> Recipe | None:
    if configured is None:
        project = await Project.read(clone, commit, "package.json", "pyproject.toml", "*requirements*.txt")
        configured = " && ".join([*_node(project), *_python(project), *_others(project)])
    if not configured.strip():
        return None
    return Recipe(configured, await _key(clone, commit, configured))


async def _key(clone: Clone, commit: str, command: str) -> str:
    """A digest of the command, the lock files and manifests, and the files that the command names."""
    git = await clone.objects.having(commit)
    words = {word.removeprefix("./") for word in re.findall(r"[^\s'\";&|=()]+", command)}
    named = words | {"Makefile"} if "make" in words else words
    manifests = any_of(*_LOCKS_AND_MANIFESTS)
    entries = records(await git.run("ls-tree", "-rz", commit))

    def matters(entry: bytes) -> bool:
        path = path_text(entry.partition(b"\t")[2])
        return path in named or "requirements/" in path or bool(manifests.match(path.rpartition("/")[2]))

    # With no such file, we cannot tell what the command reads.
    inputs = list(filter(matters, entries)) or entries
    return setup_prefix(clone.repo_key) + hashlib.sha256(b"\0".join([command.encode(), *inputs])).hexdigest()


def setup_prefix(repo_key: str) -> str:
    """Begins the key of each of the repository's recipes, so that what they installed can be found."""
    return hashlib.sha256(repo_key.encode()).hexdigest()[:24] + "-"


def _node(project: Project) -> Iterator[str]:
    manager, manifest = project.node_manager, project.table("package.json")
    if project.has("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"):
        yield "npm ci" if manager == "npm" else f"{manager} install --frozen-lockfile"
    elif manifest.get("dependencies") or manifest.get("devDependencies"):
        yield "npm install --no-package-lock" if manager == "npm" else f"{manager} install"


def _python(project: Project) -> Iterator[str]:
    if project.has("uv.lock"):
        yield "uv sync --frozen"
        return
    if project.has("poetry.lock"):
        yield f"{_VENV} && poetry install --no-interaction"
        return
    wanted = [
        f"-r {path}"
        for path, text in sorted(project.texts.items())
        if _REQUIREMENTS.fullmatch(path) and re.search(r"(?m)^[ \t]*[^#\s]", text)
    ]
    metadata = project.table("pyproject.toml", "project")
    optional = project.table("pyproject.toml", "project", "optional-dependencies")
    extras = ",".join(name for name in _TEST_EXTRAS if name in optional)
    if metadata.get("dependencies") or extras or (project.has("setup.py") and not wanted):
        wanted.append(f"-e '.[{extras}]'" if extras else "-e .")
    if wanted:
        # CI often installs the test runner by hand, so no manifest names it.
        tested = any(re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path) for path in project.paths)
        runner = " && { pip install --retries 0 pytest || true; }" if tested else ""
        yield f"{_VENV} && pip install {' '.join(wanted)}{runner}"


def _others(project: Project) -> Iterator[str]:
    if project.has("go.sum"):
        yield "go mod download"
    if project.has("Cargo.toml"):
        yield "cargo fetch"
    if project.is_dotnet:
        yield "dotnet restore"
    if project.has("pom.xml"):
        yield f"{project.wrapper_or('mvn', 'mvnw')} -B -q dependency:go-offline"
    if project.is_gradle:
        yield f"{project.wrapper_or('gradle', 'gradlew')} --no-daemon testClasses"

"""A commit's file names and manifests, from which its checks and its set-up are detected."""

import json
import re
import tomllib
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import Any, Self

from pipeline_worker.git import Clone

SOURCE_SUFFIXES = (
    *(".py", ".pyi", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".go"),
    *(".rs", ".java", ".kt", ".cs", ".fs", ".c", ".h", ".cc", ".cpp", ".rb", ".php", ".swift", ".sh", ".sql"),
)


def any_of(*patterns: str) -> re.Pattern[str]:
    """One expression for several globs, as it may be tried on every file of a large repository."""
    return re.compile("|".join(map(translate, patterns)))


@dataclass(frozen=True)
class Project:
    paths: frozenset[str]
    texts: dict[str, str]

    @classmethod
    async def read(cls, clone: Clone, commit: str, *patterns: str) -> Self:
        """Take the text of the files that match the patterns."""
        paths = await clone.files(commit)
        wanted = list(filter(any_of(*patterns).match, paths))
        contents = await clone.read_many(commit, wanted) if wanted else {}
        texts = {path: data.decode("utf-8-sig", errors="replace") for path, data in contents.items()}
        return cls(frozenset(paths), texts)

    @cached_property
    def _at_root(self) -> list[str]:
        return [path for path in self.paths if "/" not in path]

    def has(self, *patterns: str) -> bool:
        """Whether a file at the root matches."""
        return any(map(any_of(*patterns).match, self._at_root))

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """A table in a JSON or TOML manifest. A broken manifest has none; its own tools will say why."""
        try:
            value: Any = (json.loads if path.endswith(".json") else tomllib.loads)(self.texts.get(path, ""))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, dict) else {}

    @property
    def node_manager(self) -> str:
        declared = str(self.table("package.json").get("packageManager")).partition("@")[0]
        if declared in ("npm", "pnpm", "yarn"):
            return declared
        return "pnpm" if self.has("pnpm-lock.yaml") else "yarn" if self.has("yarn.lock") else "npm"

    @property
    def is_dotnet(self) -> bool:
        return self.has("*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj")

    @property
    def is_gradle(self) -> bool:
        return self.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")

    def wrapper_or(self, program: str, wrapper: str) -> str:
        return f"sh ./{wrapper}" if self.has(wrapper) else program

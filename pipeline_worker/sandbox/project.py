"""A commit's file names and manifests, from which its checks and its set-up are detected."""

import json
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

from pipeline_worker.git import Clone


@dataclass(frozen=True)
class Project:
    paths: frozenset[str]
    texts: dict[str, str]

    @classmethod
    async def read(cls, clone: Clone, commit: str, *patterns: str) -> Self:
        """Take the text of the files that match the patterns."""
        paths = await clone.files(commit)
        wanted = [path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)]
        contents = await clone.read_many(commit, wanted) if wanted else {}
        texts = {path: data.decode("utf-8-sig", errors="replace") for path, data in contents.items()}
        return cls(frozenset(paths), texts)

    def has(self, *patterns: str) -> bool:
        """Whether a file at the root matches."""
        return any(fnmatchcase(path, each) for path in self.paths if "/" not in path for each in patterns)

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

"""The two kinds of pattern in settings."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec


def matches(name: str, pattern: str) -> bool:
    """For names of repositories and jobs: `*` is a wildcard, and case does not count."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def touches(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """For files: the patterns of a .gitignore."""
    return any(GitIgnoreSpec.from_lines(patterns).match_files(paths))

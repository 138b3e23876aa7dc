"""The two kinds of pattern in settings."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator

CURLY_QUOTES = tuple("\u201c\u201d\u2018\u2019")


def _file_pattern(pattern: str) -> str:
    """One that could match nothing would protect nothing, and nobody would notice."""
    if pattern.startswith(CURLY_QUOTES):
        raise ValueError("YAML does not read curly quotes. Use straight ones")
    if re.search(r"\\[^\W_]", pattern):
        raise ValueError("folders are separated by /, on Windows too")
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern)
    GitIgnoreSpec.from_lines([pattern], backend="simple")  # its errors are ValueErrors
    return pattern


def _repository_pattern(pattern: str) -> str:
    pattern = pattern.strip().removesuffix(".git")
    if not (re.fullmatch(r"[\w.+*?-]+(/[\w.+*?-]+)*", pattern) and re.search(r"[/*?]", pattern)):
        raise ValueError("write one path with no host, such as acme/shop, or acme/* for all of an owner's")
    return pattern


FilePattern = Annotated[str, AfterValidator(_file_pattern)]
RepositoryPattern = Annotated[str, AfterValidator(_repository_pattern)]


def matches(name: str, pattern: str) -> bool:
    """For names of repositories and jobs: `*` is a wildcard, and case does not count."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def touches(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """For files: the patterns of a .gitignore."""
    return any(GitIgnoreSpec.from_lines(patterns).match_files(paths))

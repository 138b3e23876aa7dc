"""Loading the rules. Patterns are compiled on first use, which keeps start-up quick."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any


@cache
def load(book: str) -> dict[str, Any]:
    with (Path(__file__).parent / "rules" / f"{book}.toml").open("rb") as file:
        return tomllib.load(file)


def any_of(patterns: str | list[str]) -> re.Pattern[str]:
    """One pattern from the alternatives in a rule. No alternatives match nothing."""
    return _compile(patterns if isinstance(patterns, str) else "|".join(patterns) or "(?!)")


@cache
def pattern(book: str, *keys: str) -> re.Pattern[str]:
    value: Any = load(book)
    for key in keys:
        value = value[key]
    return any_of(value)


@lru_cache(maxsize=1024)
def kinds_of(path: str) -> frozenset[str]:
    """Every kind in `files.toml` that `path` is."""
    return frozenset(
        kind for kind in load("files")["kinds"] if pattern("files", "kinds", kind).search(f"/{path}")
    )


@cache
def _compile(source: str) -> re.Pattern[str]:
    return re.compile(source, re.MULTILINE)

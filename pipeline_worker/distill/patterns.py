"""The named lists of regular expressions in patterns.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Patterns(NamedTuple):
    """Kept apart because trying a pattern only at the start of a line is far cheaper."""

    anchored: re.Pattern[str]
    floating: re.Pattern[str]

    def find(self, text: str) -> re.Match[str] | None:
        return self.anchored.match(text) or self.floating.search(text)


@cache
def patterns(name: str) -> Patterns:
    sources = _table()[name]
    return Patterns(
        re.compile("|".join(each for each in sources if each.startswith("^")) or "(?!)"),
        re.compile("|".join(each for each in sources if not each.startswith("^")) or "^(?!)"),
    )


@cache
def _table() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

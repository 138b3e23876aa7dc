"""Chooses the reviewers of a change by its risk."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from msgspec import convert

from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Value

QUICK = "quick"
SMALL_LINES = 100
SMALL_FILES = 5
PROSE = re.compile(r"\.(md|mdx|rst|txt|adoc)$|(^|/)(README|LICENSE|CHANGELOG)$", re.IGNORECASE)
ADDED_LINE = re.compile(r"^\+.*", re.MULTILINE)


class Reviewer(Value):
    focus: str
    paths: str = ""
    lines: str = ""
    hints: str = ""


@cache
def reviewers() -> dict[str, Reviewer]:
    text = (files("workers.tasks") / "reviewers.toml").read_text(encoding="utf-8")
    return convert(tomllib.loads(text), dict[str, Reviewer])


def swarm_for(changed: Sequence[FileDiff], hints: str) -> list[str]:
    """The most needed first."""
    code = [file for file in changed if not PROSE.search(file.path)]
    paths = "\n".join(file.path for file in code)
    added = "\n".join(line for file in code for line in ADDED_LINE.findall(file.hunks))
    hinted = [name for name, one in reviewers().items() if _found(one.hints, hints)]
    called = [
        name for name, one in reviewers().items() if _found(one.paths, paths) or _found(one.lines, added)
    ]
    lines = sum(file.added + file.removed for file in code)
    if not hinted and not called and lines <= SMALL_LINES and len(code) <= SMALL_FILES:
        return [QUICK]
    swarm = list(dict.fromkeys(["correctness", *hinted, *called]))
    return swarm if len(swarm) > 1 else [*swarm, "design"]


def _found(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text, re.IGNORECASE | re.MULTILINE))

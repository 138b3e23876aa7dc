"""Which tasks can start now, and which of them can be done side by side."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from pipeline_worker.engine.graphs import in_listed_order
from workers.tasks.values import Task

Stem = tuple[str, ...]

MAX_AT_ONCE = 4
MAX_DEPTH = 32
WILDCARD = re.compile(r"[*?\[{]")
FILLERS = frozenset(("the", "a", "an", "and", "of", "in", "for", "its", "new"))


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """As listed, except that a task follows those that it depends on. Raises `CycleError`."""
    by_title = {task.title: task for task in tasks}
    return [by_title[title] for title in in_listed_order({task.title: task.depends_on for task in tasks})]


def next_wave(
    tasks: Sequence[Task], done: Collection[str], alone: Collection[str], begun: Collection[str] = ()
) -> list[Task]:
    """What can start beside the tasks that are `begun`. None overtakes an earlier one on its surface."""
    pending = [task for task in in_order(tasks) if task.title not in done]
    if again := [task for task in pending if task.title in alone]:
        return [] if begun else again[:1]
    wave: list[Task] = []
    for place, task in enumerate(pending):
        ready = task.title not in begun and all(title in done for title in task.depends_on)
        if ready and not any(overlap(task.surface, earlier.surface) for earlier in pending[:place]):
            wave.append(task)
        if len(wave) == MAX_AT_ONCE:
            break
    return wave


def waves(tasks: Sequence[Task]) -> list[list[Task]]:
    """As they will be if all tasks take equally long, and no patches collide."""
    planned: list[list[Task]] = []
    while wave := next_wave(tasks, {task.title for wave in planned for task in wave}, ()):
        planned.append(wave)
    return planned


@dataclass(frozen=True)
class _Reach:
    """What a surface may touch, as sets, so that comparing two takes no longer than reading them."""

    stems: set[Stem]
    above: set[Stem]
    """The stems, and every folder that holds one."""
    words: set[str]
    areas: set[str]
    """The words of an area such as "billing service", which may be any path that has one of them."""

    def covers_part_of(self, other: "_Reach") -> bool:
        return not self.stems.isdisjoint(other.above) or not self.areas.isdisjoint(other.words)


@lru_cache(maxsize=256)
def _reach(surface: tuple[str, ...]) -> _Reach:
    stems = {_stem(one) for one in surface} or {()}
    above = {stem[:depth] for stem in stems for depth in range(len(stem) + 1)}
    return _Reach(stems, above, _words(surface), _words([one for one in surface if not is_path(one)]))


def overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    first, second = _reach(tuple(one)), _reach(tuple(other))
    return first.covers_part_of(second) or second.covers_part_of(first)


def is_path(surface: str) -> bool:
    return " " not in surface and any(mark in surface for mark in "/.*")


def _words(surface: Sequence[str]) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join(surface).casefold())) - FILLERS


def _stem(surface: str) -> Stem:
    """The folders and name before any wildcard. Empty for the whole repository."""
    parts = [part for part in surface.casefold().replace("\\", "/").split("/") if part not in ("", ".")]
    return tuple(takewhile(lambda part: not WILDCARD.search(part), parts[:MAX_DEPTH]))


def outside(surface: Sequence[str], files: Sequence[str]) -> list[str]:
    """The files that a surface clearly does not cover."""
    if not all(map(is_path, surface)):
        return []
    return [name for name in files if not overlap(surface, [name])]

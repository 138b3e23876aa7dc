"""Which tasks can start now, and which of them can be done side by side."""

import re
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from itertools import takewhile

from workers.tasks.values import Task

MAX_AT_ONCE = 4
WILDCARD = re.compile(r"[*?\[{]")
FILLERS = frozenset(("the", "a", "an", "and", "of", "in", "for", "its", "new"))


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """As listed, except that a task follows those that it depends on. Raises `CycleError`."""
    places = {task.title: place for place, task in enumerate(tasks)}
    sorter = TopologicalSorter(
        {places[task.title]: map(places.__getitem__, task.depends_on) for task in tasks}
    )
    sorter.prepare()
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heappush(ready, place)
        place = heappop(ready)
        ordered.append(tasks[place])
        sorter.done(place)
    return ordered


def next_wave(tasks: Sequence[Task], done: Collection[str], alone: Collection[str]) -> list[Task]:
    """No task overtakes an earlier one whose surface it shares."""
    pending = [task for task in in_order(tasks) if task.title not in done]
    if again := [task for task in pending if task.title in alone]:
        return again[:1]
    wave: list[Task] = []
    for place, task in enumerate(pending):
        ready = all(title in done for title in task.depends_on)
        if ready and not any(overlap(task.surface, earlier.surface) for earlier in pending[:place]):
            wave.append(task)
        if len(wave) == MAX_AT_ONCE:
            break
    return wave


def waves(tasks: Sequence[Task]) -> list[list[Task]]:
    """As they will be if no patches collide."""
    planned: list[list[Task]] = []
    while wave := next_wave(tasks, {task.title for wave in planned for task in wave}, ()):
        planned.append(wave)
    return planned


def overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    return not one or not other or any(_meet(first, second) for first in one for second in other)


def _meet(one: str, other: str) -> bool:
    # An area in words, such as "billing service", may be any path that has one of those words.
    if not (is_path(one) and is_path(other)) and (_words(one) & _words(other)) - FILLERS:
        return True
    return all(first == second for first, second in zip(_stem(one), _stem(other), strict=False))


def is_path(surface: str) -> bool:
    return " " not in surface and any(mark in surface for mark in "/.*")


def _words(surface: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", surface.casefold()))


def _stem(surface: str) -> list[str]:
    """The folders and name before any wildcard. Empty for the whole repository."""
    parts = (part for part in surface.casefold().split("/") if part not in ("", "."))
    return list(takewhile(lambda part: not WILDCARD.search(part), parts))


def outside(surface: Sequence[str], files: Sequence[str]) -> list[str]:
    """The files that a surface clearly does not cover."""
    if not all(map(is_path, surface)):
        return []
    return [name for name in files if not overlap(surface, [name])]

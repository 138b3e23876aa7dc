"""Telling what a patch loses or gains from what it only moves."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

T = TypeVar("T")


def _unmatched(items: Sequence[T], others: Sequence[T], key: Callable[[T], Hashable]) -> list[T]:
    """What is left of `items` when each of `others` cancels one with the same key."""
    spare = Counter(map(key, others))
    left = []
    for item in items:
        spare[key(item)] -= 1
        if spare[key(item)] < 0:
            left.append(item)
    return left


def difference(old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]) -> tuple[list[T], list[T]]:
    """What was lost and what was gained, matching by each key in turn, from the nearest to the widest."""
    lost, gained = list(old), list(new)
    for key in keys:
        lost, gained = _unmatched(lost, gained, key), _unmatched(gained, lost, key)
    return lost, gained

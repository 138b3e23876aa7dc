"""Orders and cycles among things that wait for each other."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import TypeVar

Node = TypeVar("Node")


def cycle_in(graph: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """In the direction of the edges, with the first node again at the end. Empty if there is none."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def in_listed_order(needs: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """As they are listed, except that each comes after what it needs. Raises `CycleError`, with positions."""
    nodes = list(needs)
    places = {node: place for place, node in enumerate(nodes)}
    sorter = TopologicalSorter({places[node]: [places[need] for need in needs[node]] for node in nodes})
    sorter.prepare()
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heappush(ready, place)
        place = heappop(ready)
        ordered.append(nodes[place])
        sorter.done(place)
    return ordered

"""Finds things in a run's history without going through all of it, as each step looks up dozens."""

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline_worker.engine.run import Output, Record


class Index:
    """A history only grows, unless it is replaced."""

    def __init__(self, history: list["Record"]) -> None:
        self._history, self._read = history, 0
        self.outputs: defaultdict[str, list[Output]] = defaultdict(list)
        """By type."""
        self.positions: defaultdict[str, list[int]] = defaultdict(list)
        """Of each step's records."""

    def is_of(self, history: list["Record"]) -> bool:
        return history is self._history

    def catch_up(self) -> None:
        for position, record in enumerate(self._history[self._read :], self._read):
            self.positions[record.step].append(position)
            for output in record.outputs:
                self.outputs[output.type].append(output)
        self._read = len(self._history)

"""How far a schedule has come, and so which of its units may run next."""

from collections.abc import Collection, Sequence
from itertools import chain, filterfalse

from msgspec import Struct

from pipeline_worker.engine.workflow import Exit, Unit

Units = Sequence[Unit]
"""In an order where each comes after those that it needs."""


class Agenda(Struct, omit_defaults=True):
    passed: set[int] = set()
    failed: set[int] = set()
    """They led elsewhere instead of passing, so what needs them cannot run."""
    skipped: set[int] = set()
    called: list[int] = []
    """Named by a success. They go first, once their needs are met."""
    urgent: list[int] = []
    """Named by a failure or a jump. They go at once."""
    tries: dict[int, int] = {}
    ending: str = ""
    problem: str = ""
    last: int = 0
    """The unit that left last, or that brought about the ending."""

    def ready(self, units: Units, busy: Collection[int] = ()) -> list[int]:
        """The next unit, with any that may run beside it. `busy` ones are running already."""
        if self.ending:
            return []
        urgent = [index for index in self.urgent if index not in busy]
        if any(index in self.passed or not units[index].parallel for index in urgent):
            return [] if busy else urgent[:1]  # it may outdate what the others are doing
        settled = self.passed | self.failed | self.skipped
        waiting = (i for i in filterfalse(settled.__contains__, range(len(units))) if not units[i].on_call)
        met = (i for i in chain(reversed(self.called), waiting) if self.passed.issuperset(units[i].needs))
        ready: dict[int, None] = {}
        for index in chain(urgent, met):
            if not units[index].parallel:
                return list(ready) or ([] if busy else [index])
            if index not in busy:
                ready[index] = None
        return list(ready)

    def begin(self, units: Units, index: int) -> None:
        """It stays on the agenda until it leaves, so that a crash cannot lose it."""
        if index in self.passed or index in self.failed:
            self._reopen({index} | _dependents(units, index))

    def leave(self, units: Units, exit: Exit) -> None:
        index, to = exit.unit, exit.to
        self.last = self.last if self.ending else index
        self.called = [one for one in self.called if one != index]
        self.urgent = [one for one in self.urgent if one != index]
        self._reopen({index})
        if exit.passed or exit.jump:
            (self.passed if exit.passed else self.failed).add(index)
        if to is None:
            self.ending = self.ending or exit.ending
            self.tries.pop(index, None)
        elif exit.jump:
            self._jump(units, index, to)
        elif exit.passed:
            self._call(units, index, to)
        else:
            self._detour(units, index, to, exit.fallback)

    def close(self, units: Units) -> tuple[str, str]:
        """The ending, once nothing is ready, and the reason if it is a failure."""
        ending, problem, self.ending, self.problem = self.ending, self.problem, "", ""
        if ending:
            return ending, problem
        for index, unit in enumerate(units):
            wanted = index in self.called or not (unit.on_call or index in self.skipped)
            unmet = [need for need in unit.needs if need in self.failed]
            if wanted and unmet and index not in self.passed | self.failed:
                return "failed", f"`{unit.id}` could not run, as `{units[unmet[0]].id}` did not succeed."
        return "done", ""

    def _reopen(self, indexes: set[int]) -> None:
        self.passed -= indexes
        self.failed -= indexes
        self.skipped -= indexes

    def _jump(self, units: Units, index: int, to: int) -> None:
        self.tries.pop(index, None)
        if to > index:
            self.skipped |= set(range(index + 1, to)) - self.passed - self.failed
        else:
            self._reopen(set(range(to, len(units))))
        self.urgent.append(to)

    def _call(self, units: Units, index: int, to: int) -> None:
        if to > index or to not in self.passed:
            self.tries.pop(index, None)
        elif self._spends_last_try(units, index):
            self._give_up(units, index, "has led round its loop {} times")
            return
        if self.tries.get(to, 0) >= units[to].attempts:
            self._give_up(units, to)
            return
        self._redo_between(units, to, index)
        self.called = [*(one for one in self.called if one != to), to]

    def _detour(self, units: Units, index: int, to: int, fallback: int | None) -> None:
        if self._spends_last_try(units, index) and to <= index:
            if fallback is None or fallback <= index:
                self._give_up(units, index)
                return
            to = fallback
        if to > index:
            self.failed.add(index)
        self._redo_between(units, to, index)
        if to not in self.urgent:
            self.urgent.append(to)

    def _redo_between(self, units: Units, first: int, last: int) -> None:
        """Where no `depends_on` ties the two ends of a loop, it is the order of the file that does."""
        if first < last and last not in _dependents(units, first):
            self._reopen({i for i in range(first + 1, last) if not (units[i].needs or units[i].parallel)})

    def _spends_last_try(self, units: Units, index: int) -> bool:
        self.tries[index] = self.tries.get(index, 0) + 1
        return self.tries[index] >= units[index].attempts

    def _give_up(self, units: Units, index: int, what: str = "did not succeed in {} attempts") -> None:
        # It stays open with fresh attempts, for a person who takes the run up again.
        count = self.tries.pop(index)
        self.ending = "failed"
        self.problem = f"`{units[index].id}` {what.format(count) if count > 1 else 'did not succeed'}."


def _dependents(units: Units, index: int) -> set[int]:
    found = {index}
    for later in range(index + 1, len(units)):
        if not found.isdisjoint(units[later].needs):
            found.add(later)
    return found - {index}

"""Compiles steps that have `Rules` into the units of a schedule, and the exits that lead back to it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from pipeline_worker.engine.graphs import cycle_in, in_listed_order
from pipeline_worker.engine.source import KeyPath, Rules, Source, StepFile
from pipeline_worker.engine.workflow import EXHAUSTED, Exit, Unit

HUB = "(parallel)"
"""The id of the step that holds a schedule. A run stays there only amid parallel steps."""


def spell_loop(loop: Sequence[str]) -> str:
    return " → ".join(loop if len(loop) < 12 else [*loop[:5], "…", *loop[-5:]])


class Schedule:
    def __init__(self, source: Source, files: Sequence[StepFile], path: KeyPath) -> None:
        self._source = source
        self._paths = {file.id: (*path, index) for index, file in enumerate(files)}
        self._rules = {id: source.rules[here] for id, here in self._paths.items()}
        self._order = self._sorted()
        self._at = {id: index for index, id in enumerate(self._order)}
        self._unbounded: dict[str, list[str]] = {}
        self._refuse_endless_success()

    def exits(
        self, file: StepFile, passing: Collection[str], outcomes: Iterable[str], jumps: Mapping[str, str]
    ) -> dict[str, Exit]:
        """`jumps` is what the step says under `next`. Outcomes that lead nowhere are left out."""
        rules, unit = self._rules[file.id], self._at[file.id]
        exits = {}
        for outcome in dict.fromkeys([*outcomes, *jumps]):
            passed = outcome in passing
            called = rules.on_success if passed else rules.detours.get(outcome, rules.on_failure)
            target = jumps.get(outcome, called)
            if target in self._at:
                fallback = None if passed else self._at.get(rules.on_failure)
                exits[outcome] = Exit(unit, passed, self._at[target], outcome in jumps, fallback)
            elif target or passed:
                exits[outcome] = Exit(unit, passed, ending=target)
        self._unbounded[file.id] = [
            self._order[to]
            for outcome, exit in exits.items()
            if (to := _unbounded_way(exit)) is not None
            and to < len(self._order)
            and (not file.max_visits or outcome == EXHAUSTED)
        ]
        return exits

    def units(self, entries: Mapping[str, str]) -> tuple[Unit, ...]:
        """Call it once every step has its `exits`."""
        if loop := cycle_in(self._unbounded):
            raise self._source.document.mistake(self._paths[loop[0]], endless(loop))
        callers: dict[str, set[str]] = {id: set() for id in self._order}
        for id, rules in self._rules.items():
            for target in _targets(rules):
                if self._at.get(target, -1) > self._at[id]:
                    callers[target].add(id)
        units = []
        for id in self._order:
            rules = self._rules[id]
            on_call = bool(callers[id]) and callers[id].issuperset(rules.needs)
            needs = tuple(self._at[need] for need in rules.needs)
            units.append(Unit(id, entries[id], needs, on_call, rules.parallel, rules.attempts))
        return tuple(units)

    def _sorted(self) -> list[str]:
        """The order of the file, except that each comes after what it needs."""
        graph = {id: rules.needs for id, rules in self._rules.items()}
        if loop := cycle_in(graph):
            raise self._source.document.mistake(
                (*self._paths[loop[0]], "depends_on"),
                f"`depends_on` makes a cycle: {spell_loop(loop)}. Remove one; to loop, use `on_failure`.",
            )
        return in_listed_order(graph)

    def _refuse_endless_success(self) -> None:
        graph = {
            id: [rules.on_success]
            for id, rules in self._rules.items()
            if {id, rules.on_success, ""}.issuperset(_targets(rules))
        }
        if loop := cycle_in(graph):
            raise self._source.document.mistake(
                (*self._paths[loop[-2]], "termination", "on_success"),
                f"the loop {spell_loop(loop)} has no end, as every success goes round again. "
                "Remove this `on_success`, or give the loop a way out with `on_failure`.",
            )


def endless(loop: Sequence[str]) -> str:
    return f"the loop {spell_loop(loop)} has no end. Give one of its steps `max_visits`."


def _targets(rules: Rules) -> tuple[str, ...]:
    return rules.on_success, rules.on_failure, *rules.detours.values()


def _unbounded_way(exit: Exit) -> int | None:
    """Where it leads, unless attempts bound how often."""
    if exit.to is None:
        return None if exit.ending else exit.unit + 1
    return exit.to if exit.jump or exit.to > exit.unit else None

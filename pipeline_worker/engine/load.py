"""Checks a workflow file against the actions, and compiles it to a flat graph."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from msgspec import structs
from pydantic import ValidationError

from pipeline_worker.engine.action import Action
from pipeline_worker.engine.graphs import cycle_in
from pipeline_worker.engine.schedule import HUB, Schedule, endless
from pipeline_worker.engine.source import KeyPath, Source, StepFile, WorkflowFile
from pipeline_worker.engine.workflow import ENDINGS, EXHAUSTED, Each, Exit, Step, Workflow
from pipeline_worker.mistakes import explain, main_mistake, spell
from pipeline_worker.yamlfile import Document

MAX_STEPS = 2000
MAX_INCLUDE_DEPTH = 10
BACKSTOP_VISITS = 1000

Actions = Mapping[str, Action[Any]]
Routes = Mapping[str, str | Exit]
Read = Callable[[str, tuple[Source, ...]], Source]
"""Gives the file of that name, as the last of these includers means it."""


def read_source(content: bytes, name: str) -> Source:
    document = Document(content, f"{name}.yml")
    return Source(document.load(WorkflowFile), document)


def compile_workflow(source: Source, names: Collection[str], read: Read, actions: Actions) -> Workflow:
    """`names` are those that it may include. `read` must give one object for one file."""
    return _Compiler(source, names, read, actions).workflow()


def can_run(workflow: Workflow, actions: Actions) -> bool:
    """Whether a stored workflow, which another version may have loaded, still fits these actions."""

    def fits(step: Step) -> bool:
        if step.each or step.schedule:
            return not step.each or can_run(step.each.workflow, actions)
        try:
            actions[step.uses].arguments.model_validate(step.arguments)
        except (KeyError, ValidationError):
            return False
        return set(actions[step.uses].outcomes) <= set(step.next)

    return (not workflow.report or workflow.report in actions) and all(map(fits, workflow.steps))


@dataclass(frozen=True)
class _Compiler:
    source: Source
    names: Collection[str]
    read: Read
    actions: Actions
    includers: tuple[Source, ...] = ()

    def workflow(self) -> Workflow:
        file = self.source.file
        if file.report:
            self.source.require(file.report, self.actions, "action", ("report",))
        steps = self._graph(file.steps, ("steps",))
        return Workflow(file.name, steps, file.report, file.superseded, file.long)

    def _graph(self, files: list[StepFile], path: KeyPath) -> tuple[Step, ...]:
        scheduled = (*path, 0) in self.source.rules
        targets = self._targets(files, path, () if scheduled else ENDINGS)
        schedule = Schedule(self.source, files, path) if scheduled else None
        steps: list[Step] = []
        entries, size = {}, 0
        for index, file in enumerate(files):
            here = (*path, index)
            following = files[index + 1].id if index + 1 < len(files) else "done"
            compiled = self._steps(file, here, self._routes(file, here, targets, schedule or following))
            entries[file.id] = compiled[0].id
            steps += compiled
            if (size := size + _size(compiled)) > MAX_STEPS:
                self._refuse(here, f"there are more than {MAX_STEPS:,} steps, with all included. Use fewer.")
        if taken := [id for id, count in Counter(step.id for step in steps).items() if count > 1]:
            self._refuse(path, f"the id `{taken[0]}` is also that of an included step. Choose another.")
        if schedule:
            hub = Step(HUB, {one: one for one in ENDINGS}, schedule=schedule.units(entries))
            return hub, *(_with_backstop(step, entries) for step in steps)
        graph = tuple(_redirect(step, entries) for step in steps)
        self._require_bounds(graph, path, list(entries))
        return graph

    def _targets(self, files: list[StepFile], path: KeyPath, reserved: Collection[str]) -> set[str]:
        ids = set(reserved)
        for index, file in enumerate(files):
            if file.id in ids:
                self._refuse((*path, index, "id"), f"the id `{file.id}` is taken. Choose another.")
            ids.add(file.id)
        return ids.union(ENDINGS)

    def _steps(self, file: StepFile, path: KeyPath, routes: Routes) -> list[Step]:
        if file.include:
            return self._included(file, path, routes)
        step = Step(file.id, {}, file.uses, file.arguments, None, file.max_visits, file.superseded, file.name)
        if file.each:
            body = Workflow(file.id, self._graph(file.steps, (*path, "steps")))
            step = structs.replace(step, each=Each(file.each, body, file.concurrency))
        else:
            self._check_arguments(file, (*path, "with"))
        return [_redirect(structs.replace(step, next={outcome: outcome for outcome in routes}), routes)]

    def _check_arguments(self, file: StepFile, path: KeyPath) -> None:
        model = self.actions[file.uses].arguments
        try:
            model.model_validate(file.arguments)
        except ValidationError as error:
            mistake, known = main_mistake(error), ", ".join(model.model_fields) or "nothing"
            key = spell(("with", *mistake["loc"]))
            problem = f"`{key}` {explain(model, mistake)} `{file.uses}` takes {known}."
            self._refuse((*path, *mistake["loc"]), problem)

    def _included(self, file: StepFile, path: KeyPath, exits: Routes) -> list[Step]:
        self.source.require(file.include, self.names, "workflow", (*path, "include"))
        includers = (*self.includers, self.source)
        source = self.read(file.include, includers)
        if any(source is one for one in includers):
            self._refuse((*path, "include"), f"`{file.include}` would include itself. Loop with `next`.")
        if len(includers) > MAX_INCLUDE_DEPTH:
            self._refuse((*path, "include"), f"includes go more than {MAX_INCLUDE_DEPTH} deep. Use fewer.")
        if file.max_visits:
            self._refuse((*path, "max_visits"), "an `include` has no `max_visits`. Bound a step before it.")
        if file.arguments:
            self._refuse((*path, "with"), "an `include` takes no `with`. It shares the run's variables.")
        inner = replace(self, source=source, includers=includers).workflow().steps
        names = {step.id: f"{file.id}.{step.id}" for step in inner}
        targets = {**names, **exits}
        return [
            structs.replace(
                _redirect(step, targets),
                id=names[step.id],
                superseded=step.superseded or file.superseded,
                schedule=tuple(structs.replace(unit, entry=names[unit.entry]) for unit in step.schedule),
            )
            for step in inner
        ]

    def _routes(self, file: StepFile, path: KeyPath, targets: set[str], onward: Schedule | str) -> Routes:
        """The usual outcomes may be left out, and lead onward. So may plain failures, which end the run."""
        outcomes, passing, failing = self._outcomes(file, path)
        path, given = (*path, "next"), file.next
        if isinstance(given, str):
            given = {outcome: given for outcome in outcomes if outcome not in failing}
        for outcome, target in given.items():
            self.source.require(outcome, (*outcomes, EXHAUSTED), "outcome", (*path, outcome))
            self.source.require(target, targets, "step", (*path, outcome))
        failures = [outcome for outcome in outcomes if outcome in (*failing, "failed")]
        routes: Routes
        if isinstance(onward, str):
            routes = dict.fromkeys(failures, "failed") | dict.fromkeys(passing, onward) | given
        else:
            exits = onward.exits(file, passing, outcomes, given)
            routes = dict.fromkeys(failures, Exit(exits[passing[0]].unit, False, ending="failed")) | exits
        if missing := [outcome for outcome in outcomes if outcome not in routes]:
            example = ", ".join(f"{outcome}: failed" for outcome in missing)
            self._refuse(
                path,
                f"`{file.id}` can end in {', '.join(missing)}. "
                f"Say where that leads, as in `next: {{{example}}}`.",
            )
        return routes

    def _outcomes(self, file: StepFile, path: KeyPath) -> tuple[tuple[str, ...], ...]:
        """All of them, the usual ones, and those that only a `next` which names them can lead on."""
        if sum(map(bool, (file.uses, file.include, file.each))) != 1 or bool(file.each) != bool(file.steps):
            self._refuse(path, "a step needs exactly one of `uses`, `include`, or `each` with `steps`.")
        if not file.uses:
            return ENDINGS, ENDINGS[:1], ()
        self.source.require(file.uses, self.actions, "action", (*path, "uses"))
        action = self.actions[file.uses]
        return action.outcomes, action.passing, action.failing

    def _require_bounds(self, steps: tuple[Step, ...], path: KeyPath, ids: list[str]) -> None:
        unbounded = {
            step.id: [to for outcome, to in step.next.items() if not step.max_visits or outcome == EXHAUSTED]
            for step in steps
        }
        if loop := cycle_in(unbounded):
            own = [ids.index(id) for id in loop if id in ids]
            self._refuse((*path, max(own), "next") if own else path, endless(loop))

    def _refuse(self, path: KeyPath, problem: str) -> NoReturn:
        raise self.source.document.mistake(path, problem)


def _redirect(step: Step, targets: Routes) -> Step:
    routes = {outcome: targets.get(to, to) for outcome, to in step.next.items()}
    return structs.replace(
        step,
        next={outcome: HUB if isinstance(to, Exit) else to for outcome, to in routes.items()},
        exits=step.exits | {outcome: to for outcome, to in routes.items() if isinstance(to, Exit)},
    )


def _with_backstop(step: Step, entries: Collection[str]) -> Step:
    """Attempts start afresh after a success, so loops that feed each other need a last bound."""
    return (
        structs.replace(step, max_visits=step.max_visits or BACKSTOP_VISITS) if step.id in entries else step
    )


def _size(steps: Collection[Step]) -> int:
    return len(steps) + sum(_size(step.each.workflow.steps) for step in steps if step.each)

"""Reads a workflow file, checks it against the actions, and compiles it to a flat graph."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NoReturn

from msgspec import structs
from pydantic import Field, ValidationError

from pipeline_worker.engine.action import Action, Arguments
from pipeline_worker.engine.workflow import ENDINGS, EXHAUSTED, Each, Step, WhenSuperseded, Workflow
from pipeline_worker.errors import BadInput
from pipeline_worker.mistakes import did_you_mean
from pipeline_worker.yamlfile import load_yaml, locate

KeyPath = tuple[str | int, ...]


class StepFile(Arguments):
    id: str = Field(pattern=r"^[\w-]+$")
    uses: str = ""
    arguments: dict[str, Any] = Field({}, alias="with")
    include: str = ""
    each: str = ""
    steps: list["StepFile"] = []
    concurrency: int = Field(4, ge=1, le=16)
    next: str | dict[str, str] = {}
    max_visits: int | None = Field(None, ge=1)
    superseded: WhenSuperseded | None = None


class WorkflowFile(Arguments):
    name: str
    report: str = ""
    superseded: WhenSuperseded = "stop"
    long: bool = False
    steps: list[StepFile] = Field(min_length=1)


def load_workflow(name: str, sources: Mapping[str, bytes], actions: Mapping[str, Action[Any]]) -> Workflow:
    """`sources` holds this workflow's file, and those that it may include, by name."""
    return _Compiler(name, sources, actions).workflow()


def can_run(workflow: Workflow, actions: Mapping[str, Action[Any]]) -> bool:
    """Whether a stored workflow, which another version may have loaded, still fits these actions."""

    def fits(step: Step) -> bool:
        if step.each:
            return can_run(step.each.workflow, actions)
        try:
            actions[step.uses].arguments.model_validate(step.arguments)
        except (KeyError, ValidationError):
            return False
        return set(actions[step.uses].outcomes) <= set(step.next)

    return (not workflow.report or workflow.report in actions) and all(map(fits, workflow.steps))


@dataclass(frozen=True)
class _Compiler:
    name: str
    sources: Mapping[str, bytes]
    actions: Mapping[str, Action[Any]]
    includers: tuple[str, ...] = ()

    def workflow(self) -> Workflow:
        file = load_yaml(WorkflowFile, self.sources[self.name], f"{self.name}.yml")
        if file.report:
            self._require(file.report, self.actions, "action", ("report",))
        steps = self._graph(file.steps, ("steps",))
        return Workflow(file.name, steps, file.report, file.superseded, file.long)

    def _graph(self, files: list[StepFile], path: KeyPath) -> tuple[Step, ...]:
        ids = [file.id for file in files]
        steps: list[Step] = []
        entries = {}
        for index, file in enumerate(files):
            here = (*path, index)
            if file.id in (*ids[:index], *ENDINGS):
                self._refuse((*here, "id"), f"the id `{file.id}` is taken. Choose another.")
            following = ids[index + 1] if index + 1 < len(ids) else "done"
            compiled = self._steps(file, here, partial(self._routes, file, here, ids, following))
            entries[file.id] = compiled[0].id
            steps += compiled
        graph = tuple(_redirect(step, entries) for step in steps)
        self._require_bounds(graph, path)
        return graph

    def _steps(self, file: StepFile, path: KeyPath, routes: Callable[..., dict[str, str]]) -> list[Step]:
        if sum(map(bool, (file.uses, file.include, file.each))) != 1 or bool(file.each) != bool(file.steps):
            self._refuse(path, "a step needs exactly one of `uses`, `include`, or `each` with `steps`.")
        if file.include:
            return self._included(file, path, routes(ENDINGS))
        step = Step(file.id, {}, file.uses, file.arguments, None, file.max_visits, file.superseded)
        if file.each:
            body = Workflow(file.id, self._graph(file.steps, (*path, "steps")))
            return [structs.replace(step, next=routes(ENDINGS), each=Each(file.each, body, file.concurrency))]
        self._require(file.uses, self.actions, "action", (*path, "uses"))
        action = self.actions[file.uses]
        try:
            action.arguments.model_validate(file.arguments)
        except ValidationError as error:
            first, known = error.errors()[0], ", ".join(action.arguments.model_fields) or "nothing"
            key = ".".join(map(str, first["loc"]))
            self._refuse((*path, "with"), f"`{key}`: {first['msg']}. `{file.uses}` takes {known}.")
        return [structs.replace(step, next=routes(action.outcomes))]

    def _included(self, file: StepFile, path: KeyPath, exits: dict[str, str]) -> list[Step]:
        self._require(file.include, self.sources, "workflow", (*path, "include"))
        includers = (*self.includers, self.name)
        if file.include in includers:
            self._refuse((*path, "include"), f"`{file.include}` would include itself. Loop with `next`.")
        if file.max_visits:
            self._refuse((*path, "max_visits"), "an `include` has no `max_visits`. Bound a step before it.")
        inner = replace(self, name=file.include, includers=includers).workflow().steps
        names = {step.id: f"{file.id}.{step.id}" for step in inner}
        return [
            structs.replace(
                _redirect(step, names | exits),
                id=names[step.id],
                superseded=step.superseded or file.superseded,
            )
            for step in inner
        ]

    def _routes(
        self, file: StepFile, path: KeyPath, ids: list[str], following: str, outcomes: tuple[str, ...]
    ) -> dict[str, str]:
        """Only the first outcome, the usual one, may be left out: it leads to the following step."""
        path = (*path, "next")
        given = dict.fromkeys(outcomes, file.next) if isinstance(file.next, str) else file.next
        routes = {outcomes[0]: following} | {one: one for one in outcomes[1:] if one == "failed"} | given
        for outcome, target in routes.items():
            self._require(outcome, (*outcomes, EXHAUSTED), "outcome", path)
            self._require(target, (*ids, *ENDINGS), "step", path)
        if missing := [outcome for outcome in outcomes if outcome not in routes]:
            self._refuse(
                path, f"`{file.id}` can end in {', '.join(missing)}. Say under `next` where that leads."
            )
        return routes

    def _require_bounds(self, steps: tuple[Step, ...], path: KeyPath) -> None:
        unbounded = {
            step.id: [to for outcome, to in step.next.items() if not step.max_visits or outcome == EXHAUSTED]
            for step in steps
        }
        try:
            TopologicalSorter(unbounded).prepare()
        except CycleError as error:
            loop = " → ".join(reversed(error.args[1]))
            self._refuse(path, f"the loop {loop} has no end. Give one of its steps `max_visits`.")

    def _require(self, name: str, known: Iterable[str], noun: str, path: KeyPath) -> None:
        choices = sorted(known)
        if name not in choices:
            close = did_you_mean(name, choices)
            remedy = f"Did you mean `{close}`?" if close else f"Choose from {', '.join(choices)}."
            self._refuse(path, f"there is no {noun} `{name}`. {remedy}")

    def _refuse(self, path: KeyPath, problem: str) -> NoReturn:
        raise BadInput(f"{locate(self.sources[self.name], f'{self.name}.yml', path)}: {problem}")


def _redirect(step: Step, targets: Mapping[str, str]) -> Step:
    return structs.replace(step, next={outcome: targets.get(to, to) for outcome, to in step.next.items()})

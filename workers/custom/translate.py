"""Turns the shorthands of a user's file into the engine's plain steps and rules."""

from collections.abc import Iterator, Sequence
from typing import Any

from pipeline_worker.engine.source import KeyPath, Rules, Source, StepFile, WorkflowFile, unknown
from pipeline_worker.engine.workflow import ENDINGS
from pipeline_worker.yamlfile import Document
from workers.custom.format import Termination, UserFile, UserStep

SHORTHANDS = {
    "agent": ("prompt", "agent", "model", "access", "timeout_secs"),
    "shell": ("run", "env", "access", "timeout_secs"),
}
"""The arguments that can stand beside a step's `id`."""
SCHEDULING = {"prompt", "depends_on", "on_success", "on_failure", "max_retries", "allow_parallel"}
PARALLEL = ("agent", "shell", "comment")


def walk(steps: Sequence[UserStep], path: KeyPath = ()) -> Iterator[tuple[UserStep, KeyPath]]:
    for index, step in enumerate(steps):
        yield step, (*path, "steps", index)
        yield from walk(step.steps, (*path, "steps", index))


def action_of(step: UserStep) -> str:
    return step.uses or ("agent" if step.prompt.strip() else "shell" if step.run else "")


def translate(file: UserFile, document: Document) -> Source:
    translator = _Translator(file, document)
    steps = translator.steps(file.steps, ("steps",))
    return Source(WorkflowFile.model_construct(name=file.name, steps=steps), document, translator.rules)


class _Translator:
    def __init__(self, file: UserFile, document: Document) -> None:
        self._file, self._mistake = file, document.mistake
        self.rules: dict[KeyPath, Rules] = {}

    def steps(self, steps: Sequence[UserStep], path: KeyPath) -> list[StepFile]:
        plain = [self._step(step, (*path, index)) for index, step in enumerate(steps)]
        if any(SCHEDULING & step.model_fields_set for step in steps):
            ids = {step.id for step in steps}
            for index, step in enumerate(steps):
                self.rules[*path, index] = self._rules(step, (*path, index), ids)
        return plain

    def _step(self, step: UserStep, path: KeyPath) -> StepFile:
        uses = action_of(step)
        if not (uses or step.include or step.each):
            raise self._mistake(
                path, f"`{step.id}` does nothing. Give it a `prompt`, `run`, `uses` or `include`."
            )
        fields: dict[str, Any] = {name: getattr(step, name) for name in StepFile.model_fields} | {
            "uses": uses,
            "arguments": self._arguments(step, uses, path),
            "steps": self.steps(step.steps, (*path, "steps")),
        }
        return StepFile.model_construct(**fields)

    def _arguments(self, step: UserStep, uses: str, path: KeyPath) -> dict[str, Any]:
        given = step.model_dump(include={*SHORTHANDS["agent"], *SHORTHANDS["shell"]}, exclude_defaults=True)
        for key in given:
            if key not in SHORTHANDS.get(uses, ()):
                kinds = " or ".join(f"`{keys[0]}`" for keys in SHORTHANDS.values() if key in keys)
                problem = f"`{key}` does not go with the rest of `{step.id}`. It belongs in a {kinds} step."
                raise self._mistake((*path, key), problem)
            if key in step.arguments:
                raise self._mistake((*path, key), f"`{key}` is also set under `with`. Keep only one.")
        if uses in SHORTHANDS:
            given.setdefault("timeout_secs", self._file.default_timeout_secs)
        if not step.prompt:
            if key := next((key for key in ("termination", "continuation") if getattr(step, key)), ""):
                remedy = "Other steps take `on_success` and `on_failure` beside their `id`."
                raise self._mistake((*path, key), f"`{key}` needs a `prompt` beside it. {remedy}")
            return given | step.arguments
        ending = step.termination or Termination()
        given["success"] = {"pattern": ending.success_pattern, "use_regex": ending.use_regex}
        if more := step.continuation:
            given["more"] = {"pattern": more.pattern, "use_regex": more.use_regex}
            given["carry_notes"] = more.carry_notes
        return given | step.arguments

    def _rules(self, step: UserStep, path: KeyPath, ids: set[str]) -> Rules:
        for index, need in enumerate(step.depends_on):
            if need not in ids:
                raise self._mistake((*path, "depends_on", index), unknown("step", need, ids))
        if step.allow_parallel and (action_of(step) not in PARALLEL or step.next):
            raise self._mistake(
                (*path, "allow_parallel"),
                "only a prompt, a command or a comment can run in parallel, and only without `next`. "
                "Remove `allow_parallel`.",
            )
        on_success, on_failure = (self._route(step, key, path, ids) for key in ("on_success", "on_failure"))
        detours = {}
        if more := step.continuation:
            target = self._target(more.target, (*path, "continuation", "target"), ids)
            detours["continued"] = target if more.action == "route" else step.id
        retries = self._file.max_retries if step.max_retries is None else step.max_retries
        on_failure = on_failure or (step.id if step.prompt or step.max_retries else "")
        needs = tuple(dict.fromkeys(step.depends_on))
        return Rules(needs, step.allow_parallel, retries + 1, on_success, on_failure, detours)

    def _route(self, step: UserStep, key: str, path: KeyPath, ids: set[str]) -> str:
        own, inner = getattr(step, key), getattr(step.termination, key, "")
        if own and inner:
            raise self._mistake((*path, key), f"`{key}` is also set under `termination`. Keep only one.")
        return self._target(own or inner, (*path, key) if own else (*path, "termination", key), ids)

    def _target(self, target: str, path: KeyPath, ids: set[str]) -> str:
        if target and target not in ids and target not in ENDINGS:
            raise self._mistake(path, unknown("step", target, ids))
        return target

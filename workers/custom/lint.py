"""What the engine cannot know to be wrong with a user's file."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pipeline_worker.engine.load import Actions
from pipeline_worker.engine.source import KeyPath, unknown
from pipeline_worker.engine.workflow import Step
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.yamlfile import Document
from workers.custom.format import UserFile, UserStep
from workers.custom.shell import env_name
from workers.custom.templates import BUILT_IN, NAME, is_template, placeholders
from workers.custom.translate import action_of, walk

ROOT_ONLY = ("push", "open-change", "publish-change", "merge", "approve")
"""They act for the whole run, and a patch that they hold must be shown by the run itself."""


def lint(file: UserFile, document: Document, variables: Collection[str], actions: Actions) -> set[str]:
    """`variables` are the names that will have a value. Returns the placeholders that the file uses."""
    for name in file.variables:
        if not re.fullmatch(NAME, name):
            problem = f"`{name[:100]}` cannot name a variable. Use letters, digits, `_` and `-`."
            raise document.mistake(("variables", name), problem)
    steps, used = list(walk(file.steps)), set()
    known = {*variables, *BUILT_IN, *(f"steps.{step.id}.output" for step, _ in steps)}
    for step, path in steps:
        if step.each and step.each not in (kinds := _kinds(Value)):
            raise document.mistake((*path, "each"), unknown("type of output", step.each, kinds))
        for key, text, place in _texts(step, path):
            for found in placeholders(text):
                name = found["name"]
                # `${{ github.sha }}` belongs to the CI file that a prompt talks about.
                if found["before"] != "$" or name in known:
                    used.add(name)
                    if problem := _problem(actions, action_of(step), key, name, known):
                        raise document.mistake(place, problem, near=found[0])
    return used


def check_children(steps: Collection[Step], file: UserFile, document: Document) -> None:
    """On the compiled steps, so that it sees what they include."""
    for step in steps:
        if step.each and (found := next(_root_only(step.each.workflow.steps), None)):
            paths = (path for own, path in walk(file.steps) if f"{step.id}.".startswith(f"{own.id}."))
            raise _misplaced(document, next(paths, ("steps",)), found)


def _misplaced(document: Document, path: KeyPath, action: str) -> BadInput:
    return document.mistake(path, f"`{action}` cannot run inside `each`. Put it in a step that follows.")


def _root_only(steps: Collection[Step]) -> Iterator[str]:
    for step in steps:
        if step.uses in ROOT_ONLY:
            yield step.uses
        if step.each:
            yield from _root_only(step.each.workflow.steps)


def _problem(actions: Actions, uses: str, key: str, name: str, known: Collection[str]) -> str:
    literal = "For the braces themselves, write `\\{{`."
    if (uses, key) == ("shell", "run"):
        remedy = (
            f'Write "${env_name(name)}" instead.'
            if "." not in name and name in known and name not in BUILT_IN
            else f'Add `env: {{VALUE: "{{{{ {name} }}}}"}}`, and write "$VALUE".'
        )
        return f"values are never put into a command's text, where they could run. {remedy} {literal}"
    field = actions[uses].arguments.model_fields.get(key) if uses in actions else None
    if field and not any(map(is_template, (field.annotation, *field.metadata))):
        return f"`{key}` takes no placeholders. Write its value out."
    if name in known:
        return ""
    declare = "" if "." in name else " A new one goes under `variables`."
    return f"{unknown('placeholder', name, known)}{declare} {literal}"


def _texts(step: UserStep, path: KeyPath) -> Iterator[tuple[str, str, KeyPath]]:
    """Each text among a step's arguments, with its argument's name and its place."""
    for key in ("prompt", "run", "env", "agent", "model"):
        yield from ((key, *found) for found in _strings(getattr(step, key), (*path, key)))
    for key, value in step.arguments.items():
        yield from ((key, *found) for found in _strings(value, (*path, "with", key)))


def _strings(value: Any, path: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    if isinstance(value, str):
        yield value, path
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, (*path, key))


def _kinds(kind: type[Value]) -> set[str]:
    return {name for one in kind.__subclasses__() for name in (one.__name__, *_kinds(one))}

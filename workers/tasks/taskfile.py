"""Reads a task file. One error gives file, line and remedy, and no missing value is ever made up."""

import re
from collections.abc import Callable, Mapping
from graphlib import CycleError
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from pipeline_worker.engine.action import Arguments
from pipeline_worker.errors import BadInput
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.mistakes import KeyPath, did_you_mean, explain, main_mistake, spell
from pipeline_worker.yamlfile import Document
from workers.tasks.blocks import Blocks
from workers.tasks.ordering import in_order
from workers.tasks.phrases import NOTHING, key_name, split_check, split_list, unquoted
from workers.tasks.values import Task, TaskPlan

MAX_TASKS = 100
BY_NUMBER = re.compile(r"(?:task\s*)?#?(\d{1,3})", re.IGNORECASE)


def _whole(text: str) -> str:
    """JSON spells a rare character as two escapes, which a YAML reader leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()


def _filled(text: str) -> str:
    if not text:
        raise ValueError("it is empty. Fill it in")
    return text


def _branch(name: str) -> str:
    try:
        branch_ref(name)
    except BadInput:
        raise ValueError("git does not allow it as a branch name. Choose another") from None
    return name


def _label(name: str) -> str:
    if "," in name or len(name) > 50:
        raise ValueError("a label has at most 50 characters and no comma")
    return name


def _as_list(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [str(item) if isinstance(item, int | float) else item for item in items]


def _as_hints(value: object) -> object:
    if isinstance(value, dict):
        value = [key if said is True else f"{key}: {said}" for key, said in value.items() if said]
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def _as_check(value: Any) -> object:
    match value:
        case {"manual": str(flow)}:
            return f"manual: {flow}"
        case {"run": str(command)} | {"command": str(command)}:
            return f"run: {command}"
        case [*commands] if all(isinstance(one, str) for one in commands):
            return " && ".join(map(unquoted, commands))
    return value


Text = Annotated[str, AfterValidator(_whole)]
Filled = Annotated[Text, AfterValidator(_filled)]
Line = Annotated[Filled, AfterValidator(lambda text: " ".join(text.split()))]
Label = Annotated[Line, AfterValidator(_label)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Hints = Annotated[Text, BeforeValidator(_as_hints)]


class _Keys(Arguments):
    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key_name(key) if key_name(key) in cls.model_fields else key: data[key] for key in data}


class TaskEntry(_Keys):
    title: Line
    surface: Texts = Field(min_length=1, description="The files, folders or area that it may change.")
    output: Annotated[Filled, BeforeValidator(_as_hints)] = Field(description="What must be committed.")
    depends_on: Texts = Field(description="Titles of other tasks, or `none`.")
    verify: Annotated[Filled, BeforeValidator(_as_check)] = Field(description="A command, or a manual flow.")


class TaskFile(_Keys):
    repo_path: Text = ""
    parent_branch: Annotated[Line, AfterValidator(_branch)]
    tasks: list[TaskEntry] = Field(min_length=1, max_length=MAX_TASKS)
    pr_title: Line
    pr_summary: Filled
    verify_command: Text = ""
    tracker_url: Text = ""
    pr_label_clean: Label = "hitl"
    pr_label_blocked: Label = "hitl-blocked"
    change_profile_hints: Hints = ""


Place = Callable[[KeyPath], str]


def read_task_file(content: bytes, name: str, given: Mapping[str, Any] | None = None) -> TaskPlan:
    """`given` holds inputs that replace the file's. Raises `BadInput`."""

    def check(data: object) -> TaskFile:
        return TaskFile.model_validate({**data, **(given or {})} if isinstance(data, dict) else data)

    def place(path: KeyPath) -> str:
        return f"{name}:{source.find(path)[1]}" if content else name

    source: Blocks | Document
    if name.lower().endswith((".md", ".markdown")):
        source = Blocks(content, name, set(TaskFile.model_fields), set(TaskEntry.model_fields))
    else:
        # JSON is YAML, except that it may be indented with tabs.
        source = Document(content.replace(b"\t", b" ") if name.lower().endswith(".json") else content, name)
    try:
        file = source.validate(check)
    except ValidationError as error:
        mistake = main_mistake(error)
        subject = f"`{spell(mistake['loc'])}`" if mistake["loc"] else "the file"
        raise BadInput(f"{place(mistake['loc'])}: {subject} {explain(TaskFile, mistake)}") from None
    if file.pr_label_clean.casefold() == file.pr_label_blocked.casefold():
        raise BadInput(f"{place(['pr_label_blocked'])}: the clean and the blocked label must differ.")
    command = "" if NOTHING.fullmatch(file.verify_command) else file.verify_command
    return TaskPlan(
        _tasks(file.tasks, place), **file.model_dump(exclude={"tasks"}) | {"verify_command": command}
    )


def _tasks(entries: list[TaskEntry], place: Place) -> tuple[Task, ...]:
    titles: dict[str, str] = {}
    for index, entry in enumerate(entries):
        if _spelling(entry.title) in titles:
            problem = f"two tasks have the title “{entry.title}”. Give each its own."
            raise BadInput(f"{place(['tasks', index, 'title'])}: {problem}")
        titles[_spelling(entry.title)] = entry.title
    tasks = []
    for index, entry in enumerate(entries):
        surface = tuple(part for text in entry.surface for part in split_list(text))
        if not surface:
            raise BadInput(f"{place(['tasks', index, 'surface'])}: `surface` is empty. Fill it in.")
        try:
            needs = tuple(title for text in entry.depends_on for title in _titles_in(text, titles))
        except BadInput as unknown:
            raise BadInput(f"{place(['tasks', index, 'depends_on'])}: {unknown}") from None
        tasks.append(Task(entry.title, entry.output, surface, needs, *split_check(entry.verify)))
    try:
        in_order(tasks)
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"these tasks wait for each other: {' → '.join(f'“{tasks[at].title}”' for at in cycle)}"
        where = place(["tasks", min(cycle), "depends_on"])
        raise BadInput(f"{where}: {problem}. Break the cycle by removing a dependency.") from None
    return tuple(tasks)


def _spelling(title: str) -> str:
    return " ".join(re.sub(r"""[`"'*“”]""", "", title).split()).casefold()


def _titles_in(text: str, titles: Mapping[str, str]) -> list[str]:
    """A title may itself hold commas."""
    found = []
    for part in [text] if _spelling(text) in titles else split_list(text):
        number = BY_NUMBER.fullmatch(part)
        if _spelling(part) in titles:
            found.append(titles[_spelling(part)])
        elif number and 1 <= int(number[1]) <= len(titles):
            found.append(list(titles.values())[int(number[1]) - 1])
        elif not NOTHING.fullmatch(part):
            close = did_you_mean(part, titles.values())
            remedy = f"Did you mean “{close}”?" if close else "Give another task's title, or `none`."
            raise BadInput(f"`depends_on` names “{part[:200]}”, and there is no such task. {remedy}")
    return found

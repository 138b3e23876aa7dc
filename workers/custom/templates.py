"""`{{ placeholders }}` in a step's arguments. What is inserted is never looked at again."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, get_args

from pipeline_worker.standing import Title
from workers.context import Context
from workers.custom.outputs import notes_for, output_of
from workers.custom.values import Variables
from workers.issues.values import IssueText
from workers.steps.sections import diff_section

MARK = "template"
Template = Annotated[str, MARK]
"""An argument that may hold placeholders. Its action calls `render`."""

NAME = r"[^\W\d][\w-]*"
PLACEHOLDER = re.compile(rf"(?P<before>[\\$]?)\{{\{{\s*+(?P<name>{NAME}(?:\.[\w-]+)*+)\s*+\}}\}}")
STEP_OUTPUT = re.compile(r"steps\.(.+)\.output")
BUILT_IN = (
    "current_step",
    "notes",
    "request",
    "subject.title",
    "subject.description",
    "subject.number",
    "subject.branch",
    "subject.diff",
)


def is_template(annotation: Any) -> bool:
    return bool(annotation == MARK) or any(map(is_template, get_args(annotation)))


def placeholders(text: str) -> Iterator[re.Match[str]]:
    return (found for found in PLACEHOLDER.finditer(text) if found["before"] != "\\")


def fill(text: str, values: dict[str, str]) -> str:
    """A backslash keeps the braces that follow it. A name with no value is another tool's, in `${{ }}`."""

    def value(found: re.Match[str]) -> str:
        if found["before"] == "\\":
            return found[0][1:]
        return found["before"] + values[found["name"]] if found["name"] in values else found[0]

    return PLACEHOLDER.sub(value, text)


async def render(context: Context, text: str, *, mention_files: bool = False) -> str:
    """With `mention_files`, a file variable reads `@path`, which is how an agent is shown a file."""
    variables, values = context.latest(Variables) or Variables({}), {}
    for name in {found["name"] for found in placeholders(text)}:
        if name == "notes":
            values[name] = await notes_for(context) or variables.values.get(name, "")
        elif name in variables.values:
            values[name] = "@" * (mention_files and name in variables.files) + variables.values[name]
        elif name == "subject.diff":
            values[name] = await diff_section(context) if context.subject.number else ""
        elif name in BUILT_IN:
            values[name] = _facts(context)[name]
        elif step := STEP_OUTPUT.fullmatch(name):
            values[name] = await output_of(context, step[1])
    return fill(text, values)


def _facts(context: Context) -> dict[str, str]:
    subject, named = context.subject, context.latest(Title)
    about = context.change if subject.number else context.latest(IssueText)
    return {
        "current_step": context.run.step,
        "request": context.request.text if context.request else "",
        "subject.title": about.title if about else named.text if named else "",
        "subject.description": about.description if about else "",
        "subject.number": str(subject.thread or ""),
        "subject.branch": subject.branch,
    }

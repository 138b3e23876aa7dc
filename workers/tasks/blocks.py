"""A task list in Markdown: `key: value` lines, with each task's under a heading or a list item."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any, TypeVar

from pipeline_worker.mistakes import KeyPath, did_you_mean
from pipeline_worker.yamlfile import text_of
from workers.tasks.phrases import key_name, unquoted

T = TypeVar("T")

BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")
FIELD = re.compile(r"([*_`]{0,2})([A-Za-z][\w -]{2,24}?)(?:\1 ?:|:\1)(?:\s+|$)")
HEADING = re.compile(r" {0,3}#{1,6}\s+")
NUMBERING = re.compile(
    r"(?:(?:task|step) ?#?\d{0,3}\s*[:.)\u2013—-]|T?\d{1,3}\s*[:.)\u2013—])\s+", re.IGNORECASE
)
NUMBERED_TASK = re.compile(r"\W{0,2}task ?#?\d", re.IGNORECASE)
FENCES = ("```", "~~~")
LISTS = ("surface", "depends_on")


@dataclass
class _Entry:
    line: int
    indent: int
    first: str
    more: list[str] = field(default_factory=list)

    def value(self, key: str) -> str | list[str]:
        first, rest = "" if self.first in ("|", ">", "|-", ">-") else self.first, dedent("\n".join(self.more))
        if key in LISTS and rest.strip():
            rows = (BULLET.sub("", row, count=1) for row in [first, *rest.split("\n")])
            return [row.strip() for row in rows if row.strip()]
        text = f"{first}\n{rest}".strip()
        # Backticks are what marks a `verify` as a command.
        return text if key == "verify" and text.startswith(("`", "~")) else unquoted(text)


class Blocks:
    """Has the `validate` and `find` of a YAML `Document`. Text that is in no field is ignored."""

    def __init__(self, content: bytes, name: str, inputs: Collection[str], fields: Collection[str]) -> None:
        self._inputs, self._fields = set(inputs) - {"tasks"}, fields
        self._top: dict[str, _Entry] = {}
        self._tasks: list[dict[str, _Entry]] = []
        self._open: _Entry | None = None
        self._caption: _Entry | None = None
        """The heading or item that will be the title, if a task's fields follow it."""
        self._in_fence = self._announced = False
        for number, line in enumerate(re.split(r"\r\n?|\n", text_of(content, name)), 1):
            self._read(number, line.replace("\xa0", " ").expandtabs(4).rstrip())

    def validate(self, check: Callable[[Any], T]) -> T:
        data: dict[str, Any] = {key: entry.value(key) for key, entry in self._top.items()}
        tasks = [{key: entry.value(key) for key, entry in task.items()} for task in self._tasks]
        return check(data | {"tasks": tasks} if tasks else data)

    def find(self, path: KeyPath) -> tuple[None, int]:
        match path:
            case ["tasks", int(index), *rest] if index < len(self._tasks):
                task = self._tasks[index]
                return None, (task.get(str(rest[0]) if rest else "") or next(iter(task.values()))).line
            case [str(key), *_] if key in self._top:
                return None, self._top[key].line
        return None, 1

    def _read(self, number: int, line: str) -> None:
        indent, bullet, heading = len(line) - len(line.lstrip()), BULLET.match(line), HEADING.match(line)
        text = line[marked.end() :] if (marked := bullet or heading) else line.lstrip()
        if self._open and self._fenced(self._open, text, indent):
            self._open.more.append(line)
        elif (found := FIELD.match(text)) and key_name(found[2]) in (*self._inputs, *self._fields):
            self._open = _Entry(number, indent, text[found.end() :])
            self._add(key_name(found[2]), self._open)
        elif self._open and not heading and self._continues(self._open, line, indent, bool(bullet)):
            self._open.more.append(line)
        elif found and "_" in found[2] and did_you_mean(found[2], self._inputs):
            self._top[found[2]] = self._open = _Entry(number, indent, "")  # to be refused, and not ignored
        elif heading and NUMBERED_TASK.match(text):
            self._open, self._caption, self._announced = None, None, True
            self._tasks.append({"title": _Entry(number, indent, _title(text))})
        elif line:
            self._open = None
            if heading or (bullet and not found) or line.startswith("**") or NUMBERING.match(text):
                self._caption = _Entry(number, indent, _title(text))

    def _fenced(self, entry: _Entry, text: str, indent: int) -> bool:
        """A fence that is not part of a field's value may be around whole blocks."""
        if self._in_fence:
            self._in_fence = not text.startswith(FENCES)
            return True
        self._in_fence = text.startswith(FENCES) and (indent > entry.indent or not entry.first)
        return self._in_fence

    def _continues(self, entry: _Entry, line: str, indent: int, bullet: bool) -> bool:
        if not line or indent > entry.indent:
            return True
        if FIELD.match(line.strip()) or line.lstrip().startswith((*FENCES, "---", "**")):
            return False
        directly = not entry.more or bool(entry.more[-1])
        if bullet:
            return not entry.first and indent == entry.indent and (directly or not any(entry.more))
        return directly and not NUMBERING.match(line)

    def _add(self, key: str, entry: _Entry) -> None:
        if key in self._inputs:
            self._top[key] = entry
            return
        if self._announced:
            self._caption = None  # the fields of a numbered heading, whatever stands between
        elif self._caption or not self._tasks or key in self._tasks[-1]:
            self._tasks.append({"title": self._caption} if self._caption else {})
            self._caption = None
        self._tasks[-1][key], self._announced = entry, False


def _title(text: str) -> str:
    text = text.replace("**", "").rstrip("# ")
    return text[found.end() :] if (found := NUMBERING.match(text)) else text

"""The settings model as a flat list: each key with its value in force, its source and its help."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from pipeline_worker.errors import BadInput
from pipeline_worker.mistakes import keys_of, models_in
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import PREFIX
from pipeline_worker.yamlfile import Document

Key = tuple[str, ...]
Source = Literal["file", "environment", "auto", "default"]

FIRST = {
    "Agent and forge": (
        *("agent.name", "agent.model", "roles.intent.model", "roles.review.model"),
        *("local.forge", "local.project", "github.url", "github.token", "gitlab.url", "gitlab.token"),
    ),
}
"""What decides whether the command line works at all. The rest of `local` follows, and then the others."""
LOCAL = "Your runs"


@dataclass(frozen=True)
class Entry:
    key: Key
    field: FieldInfo
    value: Any
    source: Source = "default"

    @property
    def name(self) -> str:
        return ".".join(self.key)

    @property
    def group(self) -> str:
        first = next((group for group, names in FIRST.items() if self.name in names), "")
        return first or (LOCAL if self.key[0] == "local" else ".".join(self.key[:-1]) or "general")

    @property
    def help(self) -> str:
        role = f"For `{self.key[1]}` turns, in place of `agent.{self.key[2]}`. " if self._in_role else ""
        return role + (self.field.description or "")

    @property
    def variable(self) -> str:
        """Empty where the key holds a pattern, which no variable's name can."""
        name = self.name if self.name.isupper() else PREFIX + "__".join(self.key).upper()
        return name if name.isidentifier() else ""

    @property
    def secret(self) -> bool:
        """Whether it is one, or can hold one."""
        return _holds_secret(self.field.annotation)

    @property
    def choices(self) -> tuple[str, ...]:
        literals = () if self.is_table else _kinds(self.field.annotation, Literal)
        return tuple(word for one in literals for word in get_args(one))

    @property
    def is_switch(self) -> bool:
        return self.field.annotation is bool

    @property
    def is_table(self) -> bool:
        """Named sections, whose own keys are entries too."""
        return get_origin(self.field.annotation) is dict

    @property
    def is_list(self) -> bool:
        return any(_kinds(self.field.annotation, list))

    @property
    def holds_sections(self) -> bool:
        return any(models_in(self.field.annotation))

    @property
    def shown(self) -> str:
        if self._in_role and self.source == "default":
            return "(as agent)"
        return str(self.value) if self.source == "auto" else spelt(self.value)

    @property
    def default(self) -> str:
        return "(as agent)" if self._in_role else spelt(self.field.get_default(call_default_factory=True))

    @property
    def typed(self) -> str:
        """What an editor starts with."""
        if self.secret or self.is_table or self.value is None or (self._in_role and self.source == "default"):
            return ""
        if self.is_list:
            return json.dumps(_as_data(self.value), ensure_ascii=False) if self.value else ""
        return str(self.value) if isinstance(self.value, str) else spelt(self.value)

    def read(self, text: str) -> Any:
        """What to save for what was typed; None clears the key. The model has the last word on it."""
        text = text.strip()
        if not text:
            return "" if type(None) in get_args(self.field.annotation) and self.takes(str) else None
        if text.startswith("-----BEGIN"):
            raise BadInput("A key has several lines. Give the path of its file instead.")
        if self.is_list and not text.startswith("["):
            return [part.strip() for part in text.split(",") if part.strip()]
        if not (self.is_list or self.is_table or self.takes(int) or self.takes(float)):
            return text
        try:
            return Document(text.encode(), "").data()
        except BadInput as problem:
            raise BadInput(str(problem).partition(": ")[2]) from None

    def takes(self, kind: type) -> bool:
        return not self.is_list and any(_kinds(self.field.annotation, kind))

    @property
    def _in_role(self) -> bool:
        return self.key[0] == "roles" and len(self.key) == 3


def entries(
    settings: Settings, file: Mapping[str, Any], variables: Mapping[str, Any], detected: Mapping[str, Any]
) -> list[Entry]:
    found = []
    for key, field, value in _walk(settings, ()):
        if value_at(variables, key) is not None:
            found.append(Entry(key, field, value, "environment"))
        elif value_at(file, key) is not None:
            found.append(Entry(key, field, value, "file"))
        elif auto := detected.get(".".join(key)):
            found.append(Entry(key, field, auto, "auto"))
        else:
            found.append(Entry(key, field, value))
    first = [name for names in FIRST.values() for name in names]
    groups = list(dict.fromkeys([*FIRST, LOCAL, "agent", "limits", *(one.group for one in found)]))
    groups.sort(key=lambda group: group.startswith("roles."))
    return sorted(found, key=lambda one: (groups.index(one.group), [*first, one.name].index(one.name)))


def value_at(values: Any, key: Key) -> Any:
    return reduce(lambda inner, part: inner.get(part) if isinstance(inner, Mapping) else None, key, values)


def spelt(value: Any) -> str:
    match value:
        case SecretStr():
            return "•••••• (hidden)"
        case bool():
            return "on" if value else "off"
        case float():
            return str(value).removesuffix(".0")
        case list() if value and isinstance(value[0], BaseModel):
            return json.dumps(_as_data(value), ensure_ascii=False)
        case list() | dict():
            return ", ".join(map(str, value)) or "-"
    return "-" if value in (None, "") else str(value)


def _as_data(values: list[Any]) -> list[Any]:
    """Secrets are masked."""
    dumps = [one.model_dump(mode="json", exclude_unset=True) for one in values if isinstance(one, BaseModel)]
    return dumps or list(to_jsonable_python(values))


def _walk(section: BaseModel, above: Key) -> Iterator[tuple[Key, FieldInfo, Any]]:
    model = type(section)
    for name, (attribute, field) in zip(keys_of(model), model.model_fields.items(), strict=True):
        key, value = (*above, name), getattr(section, attribute)
        if isinstance(value, BaseModel):
            yield from _walk(value, key)
        elif get_origin(field.annotation) is dict:
            names, member = get_args(field.annotation)
            every = {one: member() for one in get_args(names)} if not above else {}
            if not every:
                yield key, field, value
            for one, inner in (every | value).items():
                yield from _walk(inner, (*key, one))
        else:
            yield key, field, value


def _kinds(annotation: Any, kind: Any) -> Iterator[Any]:
    if kind in (annotation, get_origin(annotation)):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _kinds(argument, kind)


def _holds_secret(annotation: Any) -> bool:
    inner = (kind for model in models_in(annotation) for kind in keys_of(model).values())
    return any(_kinds(annotation, SecretStr)) or any(map(_holds_secret, inner))

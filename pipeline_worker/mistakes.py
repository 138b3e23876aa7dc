"""Pydantic's validation errors, in words that give the remedy. No value is quoted: it may be secret."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

KeyPath = Sequence[str | int]

MAX_KEY_SHOWN = 60
MAPPING = "must hold `key: value` pairs"
LIST = "must be a list, such as [a, b]"
WORDING = {
    "missing": "is required; add it",
    "model_type": MAPPING,
    "model_attributes_type": MAPPING,
    "dict_type": MAPPING,
    "list_type": LIST,
    "tuple_type": LIST,
    "set_type": LIST,
    "frozen_set_type": LIST,
    "string_type": "must be text; put it in quotes",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
}


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is probably a slip for."""
    by_spelling = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:200].lower(), by_spelling, n=1)
    return by_spelling[close[0]] if close else None


def main_mistake(error: ValidationError) -> ErrorDetails:
    """A misspelt key comes first, as it also causes a `missing`; then the error that got furthest."""
    return max(error.errors(), key=lambda each: (each["type"] == "extra_forbidden", len(each["loc"])))


def spell(path: KeyPath) -> str:
    """For example `steps[2].next`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:MAX_KEY_SHOWN]}" for part in path)
    return "".join(parts).removeprefix(".")


def explain(model: type[BaseModel], mistake: ErrorDetails) -> str:
    """What follows the key's name in a message."""
    kind, context = mistake["type"], mistake.get("ctx", {})
    if kind == "extra_forbidden":
        *parent, key = mistake["loc"]
        known = _keys_at(model, parent)
        if guess := did_you_mean(str(key), known):
            return f"is not a known key. Did you mean `{guess}`?"
        return "is not a known key. Remove it" + (f", or use one of: {', '.join(known)}." if known else ".")
    if kind in ("literal_error", "enum"):
        return f"must be {context['expected']}.{_choice_hint(mistake['input'], context['expected'])}"
    if kind == "union_tag_invalid":
        tags = context["expected_tags"]
        return f"needs {context['discriminator']} to be one of {tags}.{_choice_hint(context['tag'], tags)}"
    if kind == "union_tag_not_found":
        return f"needs the key {context['discriminator']}; add it."
    if kind in WORDING:
        return f"{WORDING[kind]}."
    message = mistake["msg"].removeprefix("Value error, ")
    reworded, changes = re.subn(r"^(Input|String|List|Tuple|Dictionary|Value) should", "must", message)
    sentence = reworded if changes else f"is not valid: {message}"
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _choice_hint(given: object, quoted_choices: str) -> str:
    choices = re.findall(r"'([^']*)'", quoted_choices)
    guess = "off" if given is False and "off" in choices else did_you_mean(str(given), choices)
    return f" Did you mean `{guess}`?" if guess else ""


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    models = [model]
    for part in path:
        fields = [keys_of(each)[str(part)] for each in models if part in keys_of(each)]
        # Anything else is a list index, a dictionary key or the name of a union's member.
        if fields:
            models = [inner for annotation in fields for inner in models_in(annotation)]
    return list(dict.fromkeys(key for each in models for key in keys_of(each)))


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """Each key as users write it, with its type."""
    return {
        field.validation_alias if isinstance(field.validation_alias, str) else name: field.annotation
        for name, field in model.model_fields.items()
    }


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation

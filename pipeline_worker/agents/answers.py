"""Asking for a typed answer, and finding it in what the agent wrote."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from pipeline_worker.agents.protocol import Answer

OBJECT_START = re.compile(r'\{\s*"([^"\n]{0,100})"')
NESTED_END = re.compile(r'\s*([\]}]|,\s*["{])')
EMPTY_OBJECT = re.compile(r"\s*(```\w*\s*)?\{\s*\}\s*(```\s*)?")
MAX_OBJECTS = 1000


class BadAnswer(Exception):
    """Its message tells the agent what to correct."""


class NoAnswer(BadAnswer):
    """The text is only prose."""


class Prose(BaseModel):
    """An answer with no shape: whatever the agent says last."""

    text: str = Field("", description="Your whole answer, with any words that you were told to print.")


@cache
def answer_format(shape: type[BaseModel]) -> str:
    if shape is Prose:
        return ""
    schema = json.dumps(shape.model_json_schema(), separators=(",", ":"))
    return f"End your last message with your answer: one JSON object that fits this JSON Schema.\n{schema}"


def ask_again(shape: type[BaseModel], problem: BadAnswer) -> str:
    return f"Your answer could not be used: {problem}\n{answer_format(shape)}"


def is_optional(shape: type[BaseModel]) -> bool:
    return not any(field.is_required() for field in shape.model_fields.values())


def describe(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'JSON'}: {e['msg']}" for e in error.errors()[:10])


def validate(shape: type[Answer], document: str) -> Answer:
    try:
        return shape.model_validate_json(document)
    except ValidationError as error:
        raise BadAnswer(describe(error)) from None


def parse_answer(shape: type[Answer], text: str) -> Answer:
    """The one answer in `text`. Two that differ are none: either could be quoted from untrusted material."""
    if issubclass(shape, Prose):
        return shape(text=text)
    if EMPTY_OBJECT.fullmatch(text):
        return validate(shape, "{}")
    keys = {field.alias or name for name, field in shape.model_fields.items()}
    answers = [validate(shape, json.dumps(found)) for found in _objects_with(keys, text)]
    if not answers:
        raise NoAnswer("it held no JSON object with the required keys.")
    if any(answer != answers[0] for answer in answers):
        raise BadAnswer("it held several different JSON answers. Give exactly one.")
    return answers[0]


def _objects_with(keys: set[str], text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)  # Models put raw line breaks in strings.
    position = 0
    for _ in range(MAX_OBJECTS):
        start = OBJECT_START.search(text, position)
        if start is None:
            return
        try:
            found, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            if start[1] in keys:
                raise BadAnswer(f"its JSON is malformed: {error}") from None
            position = start.end()
            continue
        if keys & found.keys():
            if NESTED_END.match(text, position):
                raise BadAnswer("its JSON is malformed, or is not a single object.")
            yield found
    raise BadAnswer("it held too many JSON objects. Give exactly one.")

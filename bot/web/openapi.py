"""The API's description, made from the operations themselves."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from bot.web.operations.catalogue import OPERATIONS
from bot.web.operations.definition import Operation
from bot.web.operations.shapes import Outcome

Json = dict[str, Any]

BASE = "/api/v1"
REFERENCE = "#/components/schemas/{name}"


class Error(msgspec.Struct):
    code: str
    message: str


class Failure(msgspec.Struct):
    error: Error


def arguments_schema(operation: Operation[Any, Any]) -> Json:
    """Arguments are flat, so it refers to nothing."""
    schema: Json = msgspec.json.schema(operation.takes)["$defs"][operation.takes.__name__]
    del schema["title"]
    return schema


@cache
def description() -> bytes:
    (failure, *results), schemas = msgspec.json.schema_components(
        [Failure, *(operation.gives for operation in OPERATIONS)], ref_template=REFERENCE
    )
    paths: dict[str, Json] = {}
    for operation, result in zip(OPERATIONS, results, strict=True):
        responses = {
            "200": _answer("Done.", result),
            "default": _answer("The cause and the remedy.", failure),
        }
        if operation.gives is Outcome:
            responses["202"] = _answer("Accepted, and not done yet.", result)
        paths.setdefault(BASE + operation.path, {})[operation.method.lower()] = {
            "operationId": operation.name.replace(".", "_"),
            "tags": [operation.name.partition(".")[0]],
            "summary": operation.description,
            "security": [{"token": [operation.scope] if operation.scope else []}],
            "responses": responses,
            **_inputs(operation),
        }
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "pipeline-worker", "version": version("pipeline-worker")},
            "paths": paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }
    )


def _inputs(operation: Operation[Any, Any]) -> Json:
    schema, parameters = arguments_schema(operation), []
    for name in list(schema["properties"]):
        in_path = f"{{{name}}}" in operation.path
        if in_path or operation.read_only:
            place = {
                "name": name,
                "in": "path" if in_path else "query",
                "required": name in schema["required"],
            }
            parameters.append({**place, "schema": schema["properties"].pop(name)})
    if operation.read_only:
        return {"parameters": parameters}
    schema["required"] = [name for name in schema["required"] if name in schema["properties"]]
    parameters.append({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}})
    body = {"required": bool(schema["required"]), "content": {"application/json": {"schema": schema}}}
    return {"parameters": parameters, "requestBody": body}


def _answer(text: str, schema: Json) -> Json:
    return {"description": text, "content": {"application/json": {"schema": schema}}}

"""GraphQL over a part of a forge's schema. Objects are dictionaries, and a function is a lazy field."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pipeline_worker.simulator.routing import Call, Json, Refusal

if TYPE_CHECKING:
    from graphql import DocumentNode, GraphQLError, GraphQLSchema

ERROR_TYPES = {401: "FORBIDDEN", 403: "FORBIDDEN", 404: "NOT_FOUND", 409: "STALE_DATA"}


@cache
def schema(forge: str) -> GraphQLSchema:
    from graphql import build_schema

    return build_schema(files(f"{__package__}.{forge}").joinpath("schema.graphql").read_text())


@cache
def _read(forge: str, query: str) -> DocumentNode | list[GraphQLError]:
    from graphql import GraphQLError, parse, validate

    try:
        document = parse(query)
    except GraphQLError as error:
        return [error]
    return validate(schema(forge), document) or document


def _describe(error: GraphQLError) -> Json:
    cause = error.original_error
    if isinstance(cause, Refusal):
        kind = cause.details.get("type") or ERROR_TYPES.get(cause.status, "UNPROCESSABLE")
        return {"type": kind, **error.formatted}
    if cause and error.path:
        raise cause
    return dict(error.formatted)


async def answer_graphql(call: Call[Any], root: Json) -> Json:
    """A query that our part of the schema cannot answer is recorded as an unknown request."""
    from graphql import ExecutionResult, execute

    document = _read(call.forge.name, str(call.body.get("query", "")))
    if isinstance(document, list):
        call.forge.unknown_requests.append(call.request)
        return {"errors": [error.formatted for error in document]}
    variables, operation = call.body.get("variables"), call.body.get("operationName")
    pending = execute(
        schema(call.forge.name), document, root, variable_values=variables, operation_name=operation
    )
    result = pending if isinstance(pending, ExecutionResult) else await pending
    errors = {"errors": [_describe(error) for error in result.errors]} if result.errors else {}
    return {"data": result.data, **errors}

"""The JSON API: one route for each operation."""

import codecs
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from bot.web.access.guard import public, site_of, viewer_of
from bot.web.openapi import BASE, description
from bot.web.operations.catalogue import OPERATIONS
from bot.web.operations.definition import Operation
from bot.web.operations.shapes import Outcome
from pipeline_worker.errors import BadInput


@public
async def _describe(_request: web.Request) -> web.Response:
    return web.json_response(body=description())


def _handler(operation: Operation[Any, Any]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if operation.read_only:
            given: dict[str, Any] = {name: value for name, value in request.query.items() if value}
        else:
            given = _fields(await request.read())
            if key := request.headers.get("Idempotency-Key"):
                given["idempotency_key"] = key
        arguments = operation.parse({**given, **request.match_info})
        result = await operation(site_of(request), viewer_of(request), arguments)
        pending = isinstance(result, Outcome) and result.status != "done"
        return web.json_response(body=msgspec.json.encode(result), status=202 if pending else 200)

    return handle


def _fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8).strip() or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"The body must be a JSON object in UTF-8 ({str(error)[:200]}).") from None


routes = [
    web.get(f"{BASE}/openapi.json", _describe),
    *(web.route(one.method, BASE + one.path, _handler(one)) for one in OPERATIONS),
]

"""An operation: a function, with what the API and MCP need to know of it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from bot.web.access.viewer import Scope, Viewer
from bot.web.site import Site
from pipeline_worker.errors import BadInput

A = TypeVar("A", bound=msgspec.Struct)
R = TypeVar("R")


@dataclass(frozen=True)
class Operation(Generic[A, R]):
    name: str
    method: str
    path: str
    scope: Scope | None
    tool: bool
    """Whether MCP offers it."""
    destructive: bool
    function: Callable[[Site, Viewer, A], Awaitable[R]]

    async def __call__(self, site: Site, viewer: Viewer, arguments: A) -> R:
        if self.scope:
            viewer.require(self.scope)
        return await self.function(site, viewer, arguments)

    @property
    def read_only(self) -> bool:
        return self.method == "GET"

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def takes(self) -> type[A]:
        kind: type[A] = list(inspect.signature(self.function).parameters.values())[-1].annotation
        return kind

    @property
    def gives(self) -> type[R]:
        kind: type[R] = self.function.__annotations__["return"]
        return kind

    def parse(self, given: dict[str, Any]) -> A:
        """Numbers may come as text, as they do in a query."""
        names = self.takes.__struct_fields__
        if unknown := next((name for name in given if name not in names), None):
            if unknown in ("agent", "model"):
                raise BadInput(f"The {unknown} is the repository's, and a request cannot choose it.")
            raise BadInput(f"There is no field {unknown[:60]!r}. This takes: {', '.join(names) or 'none'}.")
        try:
            return msgspec.json.decode(msgspec.json.encode(given), type=self.takes, strict=False)
        except UnicodeError:
            raise BadInput("A field is not UTF-8 text.") from None
        except msgspec.ValidationError as error:
            raise BadInput(f"{str(error)[:300]}. /api/v1/openapi.json describes each field.") from None


def operation(
    name: str, request: str, scope: Scope | None, *, tool: bool = True, destructive: bool = False
) -> Callable[[Callable[[Site, Viewer, A], Awaitable[R]]], Operation[A, R]]:
    """`request` is a method and a path. The function's docstring is the public description."""
    method, path = request.split()
    return lambda function: Operation(name, method, path, scope, tool, destructive, function)

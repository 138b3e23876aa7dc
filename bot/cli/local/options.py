"""Flags that the local commands take. This module stays quick to import."""

from typing import Annotated

from cyclopts import Parameter

Json = Annotated[bool, Parameter(negative="", help="Print one JSON document; progress goes to stderr.")]
Branch = Annotated[str | None, Parameter(help="A branch other than the current one.")]
RunId = Annotated[
    str, Parameter(show_default=False, help="A run's id, or its start. By default the latest here that fits.")
]
Shown = Annotated[
    str, Parameter(show_default=False, help="The digest printed with the gate: count only for exactly that.")
]

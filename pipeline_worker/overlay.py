"""Changing a few of an object's methods, without naming all the others."""

from typing import Any


class Overlay:
    """Stands in for an object, and is that object in all that it does not define."""

    def __init__(self, inner: object) -> None:
        self._inner: Any = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

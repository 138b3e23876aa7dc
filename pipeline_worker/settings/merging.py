"""Layering one source of settings over another."""

from typing import Any


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; any other value in `over`, a list too, replaces the one in `base`."""
    result = dict(base)
    for key, value in over.items():
        both_nest = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_nest else value
    return result

"""Layering one source of settings over another."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; any other value in `over`, a list too, replaces the one in `base`."""
    result = dict(base)
    for key, value in over.items():
        both_nest = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_nest else value
    return result


def nested(key: Sequence[str], value: Any) -> dict[str, Any]:
    return {key[0]: nested(key[1:], value) if key[1:] else value}


def flattened(
    values: Mapping[str, Any], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in values.items():
        key = (*above, name)
        yield from flattened(value, key) if isinstance(value, Mapping) else [(key, value)]

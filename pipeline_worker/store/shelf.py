"""The few things that a store can do with a key. All but lanes and the index of runs is built on them.

A key is `pw:WHAT:FORMAT:...`. One that holds a repository's data has its `Repo.key` between colons or at
the end, which is how `erase` finds it. `seconds` is the time to keep it from now; None is for good.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

DAY = 86400


class Shelf(Protocol):
    async def put(self, key: str, content: bytes, seconds: float | None) -> None: ...

    async def get(self, key: str) -> bytes | None: ...

    async def delete(self, *keys: str) -> None: ...

    async def revise(self, key: str, change: Callable[[bytes | None], bytes], seconds: float | None) -> bytes:
        """Replace the content as one step. `change` may be called more than once."""

    async def append(self, caps: Mapping[str, int], entry: bytes | Sequence[bytes], seconds: float) -> None:
        """Add to several lists, each of which keeps only its newest `cap` entries."""

    async def entries(self, key: str, last: int = 0, skip: int = 0) -> list[bytes]:
        """Oldest first. With `last`, only that many, which end `skip` before the newest."""

    async def add(self, keys: Sequence[str], amounts: Mapping[str, float], seconds: float | None) -> None:
        """Add to the named counters of each key."""

    async def assign(self, keys: Sequence[str], name: str, amount: float, seconds: float) -> None: ...

    async def counters(self, keys: Sequence[str], *, clear: bool = False) -> list[dict[str, float]]: ...

    async def reserve(self, left: Mapping[str, float], holder: str, share: float, until: float) -> bool:
        """Hold `share` of what is left under every key, or of none. A holder who is alone always may."""

    async def drop(self, keys: Sequence[str], name: str) -> None:
        """Remove a counter or a reservation."""

    async def erase(self, repo_key: str) -> None:
        """Delete every key that names the repository."""

"""The few things that a store can do with a key. All but lanes and the index of runs is built on them.

A key is `pw:WHAT:FORMAT:...`. One that holds a repository's data has its `Repo.key` between colons or at
the end, which is how `erase` finds it. `seconds` is the time to keep it from now; None is for good.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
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

    async def sums(self, groups: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        """For each group of keys, their counters added up."""

    async def reserve(self, left: Mapping[str, float], holder: str, share: float, until: float) -> bool:
        """Hold `share` of what is left under every key, or of none. A holder who is alone always may."""

    async def drop(self, keys: Sequence[str], name: str) -> None:
        """Remove a counter or a reservation."""

    async def erase(self, repo_key: str, spared: Collection[str] = ()) -> None:
        """Delete every key that names the repository, but those of the lanes that are `spared`."""


async def recent(shelf: Shelf, key: str, since: float) -> dict[str, float]:
    """Counters that are times. Earlier ones are dropped, since a key that is in use never expires."""
    [times] = await shelf.counters([key])
    for name in [name for name, at in times.items() if at < since]:
        await shelf.drop([key], name)
        del times[name]
    return times

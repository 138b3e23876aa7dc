"""The shelf in SQLite. Deleting a row of `keys` deletes the key's entries and counters."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.sqlite.database import Database

ALIVE = "(expires IS NULL OR expires > ?)"


class SqliteShelf:
    def __init__(self, database: Database, now: Callable[[], float]) -> None:
        self.database, self._run, self._now = database, database.run, now

    @contextmanager
    def _changing(self, keys: Iterable[str], seconds: float | None) -> Iterator[None]:
        now = self._now()
        with self.database.transaction():
            self._run("DELETE FROM keys WHERE expires <= ?", now)
            for key in keys:
                self._run(
                    "INSERT INTO keys (key, expires) VALUES (?, ?) "
                    "ON CONFLICT (key) DO UPDATE SET expires = excluded.expires",
                    key,
                    None if seconds is None else now + seconds,
                )
            yield

    def _content(self, key: str) -> bytes | None:
        rows = self._run(f"SELECT content FROM keys WHERE key = ? AND {ALIVE}", key, self._now())
        return rows[0][0] if rows else None

    async def put(self, key: str, content: bytes, seconds: float | None) -> None:
        await self.revise(key, lambda _: content, seconds)

    async def get(self, key: str) -> bytes | None:
        return self._content(key)

    async def delete(self, *keys: str) -> None:
        with self.database.transaction():
            for key in keys:
                self._run("DELETE FROM keys WHERE key = ?", key)

    async def revise(self, key: str, change: Callable[[bytes | None], bytes], seconds: float | None) -> bytes:
        with self._changing([key], seconds):
            content = change(self._content(key))
            self._run("UPDATE keys SET content = ? WHERE key = ?", content, key)
        return content

    async def append(self, caps: Mapping[str, int], entry: bytes | Sequence[bytes], seconds: float) -> None:
        with self._changing(caps, seconds):
            for key, cap in caps.items():
                [(place,)] = self._run("SELECT coalesce(max(place), 0) FROM entries WHERE key = ?", key)
                for one in [entry] if isinstance(entry, bytes) else entry:
                    place += 1
                    self._run("INSERT INTO entries (key, place, entry) VALUES (?, ?, ?)", key, place, one)
                self._run("DELETE FROM entries WHERE key = ? AND place <= ?", key, place - cap)

    async def entries(self, key: str, last: int = 0, skip: int = 0) -> list[bytes]:
        rows = self._run(
            f"SELECT entry FROM entries JOIN keys USING (key) WHERE key = ? AND {ALIVE} "
            "ORDER BY place DESC LIMIT ? OFFSET ?",
            *(key, self._now(), last or -1, skip),
        )
        return [entry for (entry,) in reversed(rows)]

    async def add(self, keys: Sequence[str], amounts: Mapping[str, float], seconds: float | None) -> None:
        with self._changing(keys, seconds):
            for key in keys:
                for name, amount in amounts.items():
                    self._run(
                        "INSERT INTO counters (key, name, amount) VALUES (?, ?, ?) "
                        "ON CONFLICT (key, name) DO UPDATE SET amount = amount + excluded.amount",
                        *(key, name, amount),
                    )

    async def assign(self, keys: Sequence[str], name: str, amount: float, seconds: float) -> None:
        with self._changing(keys, seconds):
            for key in keys:
                self._run("REPLACE INTO counters (key, name, amount) VALUES (?, ?, ?)", key, name, amount)

    async def counters(self, keys: Sequence[str], *, clear: bool = False) -> list[dict[str, float]]:
        reading = f"SELECT name, amount FROM counters JOIN keys USING (key) WHERE key = ? AND {ALIVE}"
        if clear:
            reading = (
                f"DELETE FROM counters WHERE key = (SELECT key FROM keys WHERE key = ? AND {ALIVE}) "
                "RETURNING name, amount"
            )
        return [dict(self._run(reading, key, self._now())) for key in keys]

    async def sums(self, groups: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        totals = [Counter[str]() for _ in groups]
        for total, keys in zip(totals, groups, strict=True):
            for row in await self.counters(keys):
                total.update(row)
        return [dict(total) for total in totals]

    async def reserve(self, left: Mapping[str, float], holder: str, share: float, until: float) -> bool:
        others = "SELECT total(amount) FROM counters WHERE key = ? AND name != ? AND until > ?"
        with self._changing(left, 2 * DAY):
            for key, most in left.items():
                [(held,)] = self._run(others, key, holder, self._now())
                if held > 0 and held + share > most:
                    return False
            for key in left:
                self._run("REPLACE INTO counters VALUES (?, ?, ?, ?)", key, holder, share, until)
        return True

    async def drop(self, keys: Sequence[str], name: str) -> None:
        for key in keys:
            self._run("DELETE FROM counters WHERE key = ? AND name = ?", key, name)

    async def erase(self, repo_key: str, spared: Collection[str] = ()) -> None:
        with self.database.transaction():
            for table, column in (("keys", "key"), ("lanes", "lane"), ("inboxes", "lane")):
                naming = f"SELECT {column} FROM {table} WHERE instr(':' || {column} || ':', ?)"
                for (key,) in self._run(naming, f":{repo_key}:"):
                    if key[key.index(repo_key) :] not in spared:
                        self._run(f"DELETE FROM {table} WHERE {column} = ?", key)

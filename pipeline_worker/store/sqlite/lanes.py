"""Lanes in SQLite. There is no queue: whoever sends a signal takes the lane and works on it.

A lease is a lock on a file, which the system gives up the moment that its holder dies.
"""

import fcntl
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import IO

from msgspec import json

from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.lane import Lane, Signal, Subject
from pipeline_worker.store.lanes import Inbox, Lanes, Lease, LeaseLost
from pipeline_worker.store.parts import decode_lane
from pipeline_worker.store.sqlite.database import Database
from pipeline_worker.store.sqlite.shelf import SqliteShelf


class SqliteLanes(Lanes):
    def __init__(self, shelf: SqliteShelf, now: Callable[[], float], limits: WorkerSettings) -> None:
        super().__init__(shelf, now, limits)
        self._database, self._run = shelf.database, shelf.database.run
        self._locks: dict[str, IO[str]] = {}

    def close(self) -> None:
        for lock in self._locks.values():
            lock.close()

    async def send(self, signals: Iterable[Signal], *, ack: str = "") -> None:
        with self._database.transaction():
            for signal in signals:
                lane = signal.subject.lane
                awake = "SELECT 1 FROM lanes WHERE lane = ? AND due IS NOT NULL"
                if signal.kind != "wake" or self._run(awake, lane):
                    self._run("REPLACE INTO inboxes VALUES (?, ?, ?)", lane, signal.slot, json.encode(signal))
                    self._run("INSERT OR IGNORE INTO lanes (lane) VALUES (?)", lane)
                    self._run("UPDATE lanes SET due = 0 WHERE lane = ?", lane)

    async def acquire(self, lane: str) -> Lease | None:
        if not self._run("SELECT 1 FROM lanes WHERE lane = ?", lane):
            return None
        lock = (self._database.locks / hashlib.sha256(lane.encode()).hexdigest()[:32]).open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return None
        self._locks[lane] = lock
        with self._database.transaction():
            [(held,)] = self._run("SELECT held FROM lanes WHERE lane = ?", lane)
            self._run("UPDATE lanes SET held = 1, due = 0 WHERE lane = ?", lane)
        return _Lease(self._database, lock, lane, self._stored(lane), None if held is None else bool(held))

    async def peek(self, subject: Subject) -> Lane:
        return decode_lane(self._stored(subject.lane))

    def _stored(self, lane: str) -> bytes:
        rows = self._run("SELECT part FROM parts WHERE lane = ? ORDER BY number", lane)
        return b"\n".join(part for (part,) in rows)

    async def delete(self, lane: str) -> None:
        if lock := self._locks.pop(lane, None):
            lock.close()
        with self._database.transaction():
            for table in ("lanes", "inboxes"):
                self._run(f"DELETE FROM {table} WHERE lane = ?", lane)

    async def sweep(self) -> None:
        """Nothing is ever queued."""

    async def is_idle(self, horizon: float) -> bool:
        return not self._run("SELECT 1 FROM lanes WHERE due <= ? LIMIT 1", self._now() + horizon)


class _Lease(Lease):
    def __init__(
        self, database: Database, lock: IO[str], key: str, state: bytes | None, held: bool | None
    ) -> None:
        self.key, self._database, self._run, self._lock = key, database, database.run, lock
        super().__init__(key, state, self._read_inbox(), held)

    async def ask_for_long_turn(self, wake: Signal, per_repository: int) -> bool:
        return True

    async def release(self, due: float | None, *, in_mid_step: bool = False) -> None:
        if not self._lock.closed:
            with self._lock, self._database.transaction():
                due, held = 0 if self._read_inbox() else due, 0 if in_mid_step else None
                self._run("UPDATE lanes SET due = ?, held = ? WHERE lane = ?", due, held, self.key)

    async def _renew(self) -> Inbox:
        return self._read_inbox()

    async def _save(self, number: int, part: bytes, handled: Mapping[str, str]) -> Inbox:
        with self._database.transaction():
            inbox = self._read_inbox()
            self._run("DELETE FROM parts WHERE lane = ? AND number >= ?", self.key, number)
            # Nothing, if another process has erased the lane.
            self._run("INSERT INTO parts SELECT lane, ?, ? FROM lanes WHERE lane = ?", number, part, self.key)
            for slot in [slot for slot, body in inbox.items() if handled.get(slot) == body]:
                self._run("DELETE FROM inboxes WHERE lane = ? AND slot = ?", self.key, slot)
                del inbox[slot]
        return inbox

    def _read_inbox(self) -> Inbox:
        if self._lock.closed:
            raise LeaseLost(self.key)
        rows = self._run("SELECT slot, body FROM inboxes WHERE lane = ?", self.key)
        return {slot: body.decode() for slot, body in rows}

"""The file and its tables. Calls take well under a millisecond, so they run on the event loop."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline_worker.errors import NeedsPerson

FORMAT = 1
BUSY_SECONDS = 30

TABLES = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE keys (key TEXT PRIMARY KEY, expires REAL, content BLOB);
CREATE INDEX keys_by_expiry ON keys (expires);
CREATE TABLE entries (key TEXT REFERENCES keys ON DELETE CASCADE, place INTEGER, entry BLOB);
CREATE INDEX entries_by_key ON entries (key, place);
CREATE TABLE counters (
  key TEXT REFERENCES keys ON DELETE CASCADE, name TEXT, amount REAL, until REAL, PRIMARY KEY (key, name)
);
CREATE TABLE lanes (lane TEXT PRIMARY KEY, due REAL, held INTEGER);
CREATE TABLE parts (lane TEXT REFERENCES lanes ON DELETE CASCADE, number INTEGER, part BLOB);
CREATE INDEX parts_by_lane ON parts (lane, number);
CREATE TABLE inboxes (lane TEXT, slot TEXT, body BLOB, PRIMARY KEY (lane, slot));
CREATE TABLE runs (
  id TEXT PRIMARY KEY, cursor TEXT, repo TEXT, workflow TEXT, state TEXT, deciding INTEGER, ended REAL,
  view BLOB, whole BLOB
);
CREATE INDEX runs_by_start ON runs (cursor, repo, workflow, state, deciding);
CREATE INDEX runs_by_repo ON runs (repo, cursor, workflow, state, deciding);
CREATE INDEX runs_by_end ON runs (ended);
CREATE TABLE repositories (key TEXT PRIMARY KEY, repo BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    def __init__(self, path: Path) -> None:
        self.path, self.locks = path, path.with_name(f"{path.name}.locks")
        try:
            self.locks.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait its turn to change the journal mode.
            with (self.locks / "opening").open("w") as opening:
                fcntl.flock(opening, fcntl.LOCK_EX)
                self._open()
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from None

    def _open(self) -> None:
        if not self.path.exists():
            # Not otherwise: closing any descriptor of the file drops this process's SQLite locks on it.
            self.path.touch(mode=0o600)
        self._connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
        [(found,)] = self.run("PRAGMA user_version")
        if found == 0:
            self._connection.executescript(TABLES)
        elif found != FORMAT:
            raise NeedsPerson(f"{self.path} was written by a newer pipeline-worker. Upgrade to read it.")

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # our own fault, and not the file's
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._connection:  # which rolls back after an error
            yield
            self.run("COMMIT")

    def _unusable(self, error: Exception) -> NeedsPerson:
        return NeedsPerson(
            f"Cannot use {self.path}, which holds the history of runs: {error}. Check the disk and the "
            "file's permissions, move a damaged file away, or set PIPELINE_WORKER_DATA_DIR to another folder."
        )

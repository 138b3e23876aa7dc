"""The index of runs in SQLite."""

from collections.abc import Collection, Sequence

from msgspec import json

from pipeline_worker.model import Repo
from pipeline_worker.store.runs import RunQuery, RunView
from pipeline_worker.store.sqlite.database import Database

AMONG = "IN (SELECT value FROM json_each(?))"


class SqliteIndex:
    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    async def put(self, view: RunView, whole: bytes = b"") -> bool:
        repo = view.subject.repo
        with self._database.transaction():
            if self._run("SELECT 1 FROM runs WHERE id = ? AND ended IS NOT NULL", view.id):
                return False
            self._run(
                "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(view.id, view.cursor, repo.key, view.workflow, view.state, bool(view.offer)),
                *(view.updated if whole else None, json.encode(view), whole),
            )
            await self.register(repo)
        return bool(whole)

    async def find(self, query: RunQuery, limit: int) -> list[RunView]:
        states = () if query.deciding else query.states
        wanted = {"repo": query.repos, "workflow": query.workflows or None, "state": states or None}
        conditions, values = ["cursor < ?", *["deciding"] * query.deciding], [query.before or "~"]
        for column, among in wanted.items():
            if among is not None:
                # An equality lets the index give the order.
                conditions.append(f"{column} {'= ?' if len(among) == 1 else AMONG}")
                values.append(next(iter(among)) if len(among) == 1 else _listed(among))
        statement = f"SELECT view FROM runs WHERE {' AND '.join(conditions)} ORDER BY cursor DESC LIMIT ?"
        return [json.decode(view, type=RunView) for (view,) in self._run(statement, *values, limit)]

    async def read(self, ids: Collection[str]) -> list[tuple[RunView, bytes]]:
        rows = self._run(f"SELECT view, whole FROM runs WHERE id {AMONG}", _listed(ids))
        return [(json.decode(view, type=RunView), whole or b"") for view, whole in rows]

    async def remove(self, ids: Sequence[str]) -> None:
        self._run(f"DELETE FROM runs WHERE id {AMONG}", _listed(ids))

    async def expired(self, ended_before: float, most: int) -> list[str]:
        surplus = "SELECT id FROM runs WHERE ended IS NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?"
        rows = self._run(f"SELECT id FROM runs WHERE ended < ? OR id IN ({surplus})", ended_before, most)
        return [id for (id,) in rows]

    async def repositories(self) -> list[Repo]:
        return [json.decode(repo, type=Repo) for (repo,) in self._run("SELECT repo FROM repositories")]

    async def workflows(self, repos: Collection[str] | None) -> list[str]:
        rows = self._run("SELECT DISTINCT repo, workflow FROM runs")
        return list({name for repo, name in rows if repos is None or repo in repos})

    async def register(self, repo: Repo) -> None:
        self._run("REPLACE INTO repositories VALUES (?, ?)", repo.key, json.encode(repo))

    async def forget(self, repo: Repo) -> None:
        self._run("DELETE FROM repositories WHERE key = ?", repo.key)


def _listed(texts: Collection[str]) -> str:
    return json.encode(list(texts)).decode()

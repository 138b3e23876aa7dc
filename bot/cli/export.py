"""The `export` command."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from bot.cli.options import EnvFile
from bot.cli.stored import read_store

if TYPE_CHECKING:
    from pipeline_worker.store.storage import Storage

What = Literal["runs", "events", "audit", "activity"]


def export(
    what: Annotated[What, Parameter(help="Which records.")] = "runs",
    *,
    repository: Annotated[str, Parameter(help="A path such as acme/shop; * is a wildcard.")] = "*",
    since: Annotated[datetime | None, Parameter(help="A date or time; UTC unless it says otherwise.")] = None,
    env_file: EnvFile = None,
) -> None:
    """Print the service's runs, events, audit trail or activity as JSON Lines."""
    import sys

    from msgspec import json

    earliest = since.replace(tzinfo=since.tzinfo or UTC).timestamp() if since else 0

    async def write(storage: "Storage") -> None:
        lines = _runs(storage, repository, earliest) if what == "runs" else _trail(storage, what, repository)
        async for at, record in lines:
            if at >= earliest:
                sys.stdout.buffer.write(json.encode(record) + b"\n")

    read_store(env_file, write)


async def _runs(storage: "Storage", pattern: str, earliest: float) -> AsyncIterator[tuple[float, object]]:
    from msgspec.structs import asdict

    from pipeline_worker.settings.patterns import matches
    from pipeline_worker.store.runs import RunQuery

    repos = {repo.key for repo in await storage.runs.repositories() if matches(repo.path, pattern)}
    async for view in storage.runs.each(RunQuery(repos)):
        if view.started < earliest:
            return
        run, usage = await storage.runs.get(view.id), await storage.ledger.spent(view.id)
        history = run.history if run else []
        steps = [
            {"at": one.at, "step": one.step, "outcome": one.outcome, "note": one.note} for one in history
        ]
        yield view.started, {**asdict(view), "usage": asdict(usage), "steps": steps}


async def _trail(storage: "Storage", what: What, pattern: str) -> AsyncIterator[tuple[float, object]]:
    from pipeline_worker.settings.patterns import matches

    trail = storage.deliveries if what == "events" else storage.audit.trail if what == "audit" else None
    chosen = trail or storage.journal.trail
    for key in sorted(await chosen.repo_keys()):
        for entry in await chosen.of(key):
            if matches(entry.repo if isinstance(entry.repo, str) else entry.repo.path, pattern):
                yield entry.at, entry

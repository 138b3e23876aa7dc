"""The `doctor` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bot.cli.options import EnvFile
from bot.cli.printing import printable
from bot.cli.stored import service_redis

if TYPE_CHECKING:
    from pipeline_worker.health import Observation
    from pipeline_worker.settings import Settings

MARKS = {"ok": "ok  ", "warning": "warn", "failure": "FAIL"}


def doctor(
    *,
    repository: Annotated[str, Parameter(help="Check only these repositories; * is a wildcard.")] = "*",
    json: Annotated[bool, Parameter(negative="", help="Print one JSON document.")] = False,
    env_file: EnvFile = None,
) -> int:
    """Check credentials, permissions, Redis, agent and sandbox. Exits with 1 if a check fails."""
    import asyncio
    import logging
    from collections import Counter

    import msgspec

    from pipeline_worker.logs import configure_logging
    from pipeline_worker.settings.load import load_settings

    settings = load_settings(env_file, bare_redis_url=True)
    configure_logging(logging.ERROR)
    found = asyncio.run(_examine(settings, repository))
    counts = Counter(one.state for one in found)
    if json:
        print(msgspec.json.encode({"ok": not counts["failure"], "checks": found}).decode())
    else:
        for one in found:
            print(printable(f"{MARKS[one.state]}  {one.about}: {one.text}"))
        print(f"\nPassed: {counts['ok']}. Warnings: {counts['warning']}. Failed: {counts['failure']}.")
    return 1 if counts["failure"] else 0


async def _examine(settings: "Settings", pattern: str) -> list["Observation"]:
    import tempfile
    import time
    from pathlib import Path

    from pipeline_worker.errors import BadInput
    from pipeline_worker.health import failure
    from pipeline_worker.sandbox import Sandbox
    from pipeline_worker.store.sqlite import sqlite_storage
    from workers.services import services_over
    from workers.upkeep.doctor import examine

    refusal = None
    try:
        sandbox = await Sandbox.create(settings)
    except BadInput as problem:
        refusal, without = str(problem), settings.sandbox.model_copy(update={"mode": "no-execution"})
        sandbox = await Sandbox.create(settings.model_copy(update={"sandbox": without}))
    # A store of its own, so that all else is checked even while Redis is down.
    with tempfile.TemporaryDirectory() as folder:
        async with (
            sqlite_storage(Path(folder) / "scratch", time.time, settings.worker) as storage,
            services_over(settings, storage, sandbox) as services,
        ):
            found = [*await _redis(settings), *await examine(services, pattern)]
    return [failure("Sandbox", refusal) if refusal and one.about == "Sandbox" else one for one in found]


async def _redis(settings: "Settings") -> list["Observation"]:
    from pipeline_worker.health import failure, ok
    from pipeline_worker.store.connection import connect, redis_problem
    from pipeline_worker.store.redis.health import examine_redis

    url = service_redis(settings)
    if problem := await redis_problem(url):
        embedded = f"`serve` is not running. It will keep an embedded one in {settings.data_dir}."
        return [failure("Redis", problem) if settings.redis_url else ok("Redis", embedded)]
    async with connect(url, retries=0) as redis:
        return await examine_redis(redis)

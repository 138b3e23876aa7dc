"""The `activity` command."""

from typing import Annotated

from cyclopts import Parameter, validators

from bot.cli.options import EnvFile
from pipeline_worker.errors import NeedsPerson


def activity(
    repository: Annotated[str, Parameter(help="A path such as acme/shop; * is a wildcard.")] = "*",
    *,
    shadow: Annotated[bool, Parameter(negative="", help="Only what shadow mode would have written.")] = False,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many entries.")] = 100,
    env_file: EnvFile = None,
) -> None:
    """List what the service did or ignored, and what shadow mode would have written."""
    import asyncio
    import textwrap
    import time
    from datetime import UTC, datetime

    from redis.exceptions import RedisError

    from pipeline_worker.settings.load import load_settings
    from pipeline_worker.settings.patterns import matches
    from pipeline_worker.store.connection import connect
    from pipeline_worker.store.embedded import embedded_url
    from pipeline_worker.store.journal import Entry, Journal

    settings = load_settings(env_file, bare_redis_url=True)
    url = (
        settings.redis_url.get_secret_value()
        if settings.redis_url
        else embedded_url(settings.data_dir / "redis")
    )

    async def read() -> list[Entry]:
        async with connect(url, retries=0) as redis:
            return await Journal(redis, time.time).everything()

    try:
        entries = asyncio.run(read())
    except (RedisError, OSError):
        raise NeedsPerson(
            "Redis is not answering. Start the service, and give this command its settings."
        ) from None
    chosen = [
        one for one in entries if matches(one.repo, repository) and (one.kind == "shadow" or not shadow)
    ]
    for entry in chosen[-last:]:
        where = entry.repo + (f" #{entry.number}" if entry.number else "")
        # The text quotes logs and agents, which must not drive the terminal.
        text = "".join(char for char in entry.text if char.isprintable() or char in "\n\t")
        when = f"{datetime.fromtimestamp(entry.at, UTC):%Y-%m-%d %H:%M:%S}"
        print(f"{when} {where}  {textwrap.indent(text, '    ').lstrip()}")
    if not chosen:
        print("Nothing yet.")

"""The `activity` command."""

from typing import Annotated

from cyclopts import Parameter, validators

from bot.cli.options import EnvFile
from bot.cli.stored import printable, read_store, utc


def activity(
    repository: Annotated[str, Parameter(help="A path such as acme/shop; * is a wildcard.")] = "*",
    *,
    shadow: Annotated[bool, Parameter(negative="", help="Only what shadow mode would have written.")] = False,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many entries.")] = 100,
    env_file: EnvFile = None,
) -> None:
    """List what the service did or ignored, and what shadow mode would have written."""
    import textwrap

    from pipeline_worker.settings.patterns import matches

    entries = read_store(env_file, lambda storage: storage.journal.everything())
    chosen = [
        one for one in entries if matches(one.repo, repository) and (one.kind == "shadow" or not shadow)
    ]
    for entry in chosen[-last:]:
        where = entry.repo + (f" #{number}" if (number := entry.number or entry.issue) else "")
        text = textwrap.indent(printable(entry.text), "    ").lstrip()
        print(f"{utc(entry.at)} {where}  {text}" + (f"  [run {entry.run}]" if entry.run else ""))
    if not chosen:
        print("Nothing yet.")

"""The `activity` command."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from bot.cli.options import EnvFile
from bot.cli.printing import printable, utc, without_links
from bot.cli.stored import read_store

if TYPE_CHECKING:
    from pipeline_worker.store.storage import Storage


def activity(
    repository: Annotated[str, Parameter(help="A path such as acme/shop; * is a wildcard.")] = "*",
    *,
    shadow: Annotated[bool, Parameter(negative="", help="Only what shadow mode would have written.")] = False,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many entries.")] = 100,
    env_file: EnvFile = None,
) -> None:
    """List what the service did or ignored, and what shadow mode would have written."""
    lines = read_store(env_file, lambda storage: _lines(storage, repository, shadow, last))
    print("\n".join(lines) or "Nothing yet.")


async def _lines(storage: "Storage", pattern: str, shadow: bool, last: int) -> list[str]:
    import textwrap

    from pipeline_worker.settings.patterns import matches

    trail, lines, said = storage.journal.trail, [], set[tuple[str, str]]()
    chosen = [
        (key, one)
        for key in await trail.repo_keys()
        for one in await trail.of(key)
        if matches(one.repo, pattern) and (one.kind == "shadow" or not shadow)
    ]
    for key, entry in sorted(chosen, key=lambda pair: pair[1].at)[-last:]:
        sigil = "!" if entry.number and key.startswith("gitlab:") else "#"
        where = entry.repo + (f" {sigil}{number}" if (number := entry.number or entry.issue) else "")
        # What shadow mode would have written is shown as it would have been sent.
        text = printable(entry.text if entry.kind == "shadow" else without_links(entry.text))
        run = f"  [run {entry.run}]" if entry.run and await storage.runs.view(entry.run) else ""
        if entry.run and not run and (where, text) in said:
            continue  # a second event asked for the same work, and no second run was needed
        said.add((where, text))
        lines.append(f"{utc(entry.at)} {where}  {textwrap.indent(text, '    ').lstrip()}{run}")
    return lines

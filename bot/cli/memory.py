"""The `memory` command."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from bot.cli.local.options import Json
from bot.cli.options import EnvFile

if TYPE_CHECKING:
    from pipeline_worker.memory import Memory

memory = App(
    name="memory",
    help="List and edit what is remembered about a repository.\n\n"
    "This is the service's memory if a Redis URL is set or `serve` is running, and else the local one.",
)
Number = Annotated[int, Parameter(help="As `memory list` shows it.")]
Words = Annotated[str, Parameter(help="One short fact.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Where:
    repo: Annotated[
        str, Parameter(show_default=False, help="A path such as acme/shop. By default, this folder's.")
    ] = ""
    local: Annotated[bool, Parameter(negative="", help="Use the memory that local runs read.")] = False
    json: Json = False
    env_file: EnvFile = None


@memory.default
@memory.command(name="list")
def list_facts(*, where: Where | None = None) -> None:
    """List the facts."""
    _carry_out(where, None)


@memory.command
def add(text: Words, /, *more: Annotated[str, Parameter(show=False)], where: Where | None = None) -> None:
    """Add a fact."""
    _carry_out(where, lambda old, by, now: old.adding([" ".join((text, *more))], by, now))


@memory.command
def edit(
    number: Number, text: Words, /, *more: Annotated[str, Parameter(show=False)], where: Where | None = None
) -> None:
    """Reword a fact."""
    _carry_out(where, lambda old, by, now: old.editing(number, " ".join((text, *more)), by, now))


@memory.command
def remove(number: Number, /, *, where: Where | None = None) -> None:
    """Forget a fact."""
    _carry_out(where, lambda old, by, now: old.removing(number))


def _carry_out(where: Where | None, change: Callable[["Memory", str, float], "Memory"] | None) -> None:
    import json
    import time

    from msgspec import structs

    from bot.cli.local.documents import fail
    from bot.cli.memory_stores import Kept, on_memory
    from pipeline_worker.errors import Problem
    from pipeline_worker.memory import read_memory, revise_memory

    where = where or Where()

    async def work(it: Kept) -> "Memory":
        if change is None:
            return await read_memory(it.records, it.repo)
        return await revise_memory(it.records, it.repo, lambda old: change(old, it.user, time.time()))

    try:
        found, facts = on_memory(where.env_file, where.repo, work, local=where.local)
    except Problem as problem:
        fail(problem, json=where.json)
    if where.json:
        listed = [structs.asdict(fact) for fact in facts.facts]
        print(json.dumps({"repository": found.repo.path, "store": found.store, "facts": listed}, indent=2))
        return
    whose = f"The {found.store} memory of {found.repo.path}"
    print(f"{whose}:" if facts.facts else f"{whose} is empty. `pipeline-worker memory add TEXT` adds a fact.")
    for fact in facts.facts:
        print(f"{fact.id:>4}  {fact.text}")

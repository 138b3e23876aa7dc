"""The work that the run screen can do. It is the commands' own."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.logs import configure_logging
from pipeline_worker.settings.imported import load_local_settings
from workers.local.history import branch_of
from workers.local.local import Local, folder_of
from workers.local.opening import log_file, open_local
from workers.local.outcome import Outcome
from workers.local.values import Started
from workers.ship import commands
from workers.ship.earlier import SHIPPING
from workers.ship.results import shipping_facts


class Person(NamedTuple):
    say: commands.Say
    pick: commands.Picker


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[Local, Person], Awaitable[Outcome | None]]
    folder: Path = field(default_factory=Path.cwd)
    in_place: bool = False


def opened(env_file: Path | None, folder: Path, **options: Any) -> AbstractAsyncContextManager[Local]:
    settings = load_local_settings(env_file)
    configure_logging(logging.WARNING, log_file(settings))
    return open_local(settings, folder, **options)


def shipping(ticket: str, target: str) -> Job:
    return Job("run", lambda local, person: commands.run(local, person.say, ticket=ticket, target=target))


def reviewing(run: Run, *, picking: bool) -> Job:
    async def work(local: Local, person: Person) -> Outcome:
        branch = branch_of(run)
        return await commands.review(local, branch=branch, pick=person.pick if picking else None)

    return Job("review", work)


def resuming(run: Run) -> Job:
    async def ship(local: Local, person: Person) -> Outcome | None:
        branch = shipping_facts(local.settings, run)["branch"] or ""
        latest = await local.history.latest(branch or local.place.branch or None, SHIPPING)
        if latest and _family(latest) != _family(run):
            raise BadInput(f"A newer run, {latest.id[:8]}, has taken over this branch. Resume that one.")
        return await commands.resume(local, person.say, branch=branch)

    async def go_on(local: Local, person: Person) -> Outcome:
        return await commands.with_picks(local, await local.resume(run.id), person.pick)

    return Job("resume", ship) if is_shipping(run) else Job("resume", go_on, *folder_of(run))


def is_shipping(run: Run) -> bool:
    return run.workflow.name in SHIPPING


def _family(run: Run) -> str:
    return run.all(Started)[-1].family

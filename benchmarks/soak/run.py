"""Many changes on both forges at once, while everything around the service goes wrong."""

import asyncio
import itertools
import json
import math
import random
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.scripts import project, script_everything
from benchmarks.service import FORGES, SETTLING_SECONDS, until
from benchmarks.soak.errands import SHARES, Errand
from benchmarks.soak.fleet import WORKERS, Fleet, open_fleet
from benchmarks.soak.leftovers import folders_left, processes_left
from benchmarks.soak.weather import MAX_DELAY_SECONDS, Weather
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.simulator.forges import Repository, SimulatedForge, simulate
from pipeline_worker.simulator.model import scripted_model
from pipeline_worker.simulator.quiet import is_quiet
from pipeline_worker.store.connection import connect
from pipeline_worker.store.redis import redis_storage
from workers.upkeep.catch_up.lists import place_key

RACES = 0.25
"""The share of changes that get a push of ours at which the author gets in just before it."""
LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Plan:
    changes: int = 1000
    repositories: int = 50
    seed: int = 1
    at_once: int = 24
    disasters: int = 32
    minutes: float = math.inf
    """After which no further change begins."""
    lease_seconds: float = 15
    catch_up_seconds: float = 60
    patience: float = 600
    """How long the service has, once all is calm, to finish."""
    timeouts: bool = True
    """Each costs 30 s."""


@dataclass
class Outcome:
    changes: int = 0
    lost: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    overwritten: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    died: list[str] = field(default_factory=list)
    withdrawn: int = 0
    """Comments that were posted twice, and of which the bot deleted one."""
    happened: Counter[str] = field(default_factory=Counter)

    async def inspect(self, errands: list[Errand]) -> None:
        self.changes = len(errands)
        for errand in errands:
            said = "\n".join(comment.body for comment in errand.change.bot_comments)
            name = f"{errand.kind} on {errand.change.url}:\n{said}"
            self.lost += [name] * (not errand.done)
            self.repeated += [name] * await errand.repeats()
            self.overwritten += [name] * await errand.overwritten()


async def eventually(condition: Callable[[], Awaitable[bool]], seconds: float) -> None:
    """Gives up in silence, and leaves it to the counts to show."""
    deadline = time.monotonic() + seconds
    while not await condition() and time.monotonic() < deadline:
        await asyncio.sleep(LOOK_SECONDS)


class Soak:
    def __init__(self, plan: Plan, repos: list[Repository], fleet: Fleet, weather: Weather) -> None:
        self._plan, self._fleet, self._weather = plan, fleet, weather
        self._forges = list(dict.fromkeys(repo.forge for repo in repos))
        self._chance = chance = random.Random(plan.seed)
        kinds = chance.choices(list(SHARES), list(SHARES.values()), k=plan.changes)
        self._to_begin = [(kind, chance.choice(repos), chance.random() < RACES) for kind in kinds]
        self._end = time.monotonic() + plan.minutes * 60
        self._allowed = 0
        """How many changes may have begun, so that every disaster finds work in hand."""
        self.errands: list[Errand] = []

    async def play(self) -> None:
        numbers = iter(range(self._plan.changes))

        async def person() -> None:
            for number in numbers:
                if await self._before_the_end(partial(self._is_allowed, number)):
                    await self._errand(number)

        await asyncio.gather(self._disasters(), *(person() for _ in range(self._plan.at_once)))

    def _is_allowed(self, number: int) -> bool:
        return number < self._allowed

    def _have_begun(self, count: int) -> bool:
        return len(self.errands) >= count

    async def _before_the_end(self, condition: Callable[[], bool]) -> bool:
        while time.monotonic() < self._end:
            if condition():
                return True
            await asyncio.sleep(LOOK_SECONDS)
        return False

    async def _errand(self, number: int) -> None:
        (kind, repo, races), branch = self._to_begin[number], f"topic-{number}"
        ours = repo.forge.hold(lambda request: f"refs/heads/{branch}" in request.refs, times=races)
        self.errands.append(errand := await Errand.begin(kind, repo, branch))

        async def done() -> bool:
            if ours.reached.is_set() and not ours.released.is_set():
                await errand.race()
                self._weather.happened["racing pushes"] += 1
                ours.release()
            return errand.done

        await eventually(done, 4 * self._plan.lease_seconds)
        ours.release()
        repo.forge.faults.remove(ours)

    async def _disasters(self) -> None:
        plan, fleet, chance = self._plan, self._fleet, self._chance
        disasters: dict[str, Callable[[], Awaitable[None]]] = {
            "killed workers": lambda: fleet.replace_worker(chance.randrange(WORKERS)),
            "frozen workers": lambda: fleet.freeze(chance.randrange(WORKERS), 1.5 * plan.lease_seconds),
            "killed Redis": fleet.kill_redis,
            "full disks": lambda: fleet.fill_disk(plan.lease_seconds),
            "expiries of all tokens": self._expire_tokens,
            "killed receivers": fleet.replace_receiver,
            "stopped workers": lambda: fleet.replace_worker(chance.randrange(WORKERS), signal.SIGTERM),
        }
        names = itertools.cycle([*disasters, "killed workers"])
        for number, name in zip(range(1, plan.disasters + 1), names, strict=False):
            before, self._allowed = self._allowed, plan.changes * number // plan.disasters
            if not await self._before_the_end(partial(self._have_begun, (before + self._allowed + 1) // 2)):
                return
            await asyncio.sleep(chance.uniform(0, 1))
            await disasters[name]()
            self._weather.happened[name] += 1

    async def _expire_tokens(self) -> None:
        for forge in self._forges:
            forge.expire_tokens()


def _settings(plan: Plan, repos: list[Repository]) -> dict[str, str]:
    return {
        "PIPELINE_WORKER_SANDBOX__SETUP_HOSTS": "[]",
        "PIPELINE_WORKER_WORKER__LEASE_SECONDS": str(plan.lease_seconds),
        "PIPELINE_WORKER_CATCH_UP__SECONDS": str(plan.catch_up_seconds),
        "PIPELINE_WORKER_REPOSITORIES__INCLUDE": json.dumps([repo.path for repo in repos]),
    }


async def _come_to_rest(plan: Plan, forges: list[SimulatedForge], errands: list[Errand], url: str) -> None:
    async def all_done() -> bool:
        return all(errand.done for errand in errands)

    async with connect(url) as redis:
        lanes = redis_storage(redis, time.time, WorkerSettings()).lanes

        async def quiet() -> bool:
            return all([await is_quiet(forge, lanes) for forge in forges])

        await eventually(all_done, plan.patience)
        # A late webhook, or the next round of catching up, might yet do something twice.
        await asyncio.sleep(max(MAX_DELAY_SECONDS, 1.5 * plan.catch_up_seconds))
        await eventually(quiet, plan.patience)


async def soak(plan: Plan, folder: Path) -> Outcome:
    weather, outcome = Weather(plan.seed, plan.timeouts), Outcome()
    async with AsyncExitStack() as stack:
        forges = [await stack.enter_async_context(simulate(name, folder)) for name in FORGES]
        script_everything(model := await stack.enter_async_context(scripted_model()))
        repos = [await project(forges[n % 2], f"acme/shop{n}") for n in range(plan.repositories)]
        settings = forges[0].environment() | forges[1].environment() | model.environment()
        fleet, url = await stack.enter_async_context(open_fleet(folder, settings | _settings(plan, repos)))
        relay = await stack.enter_async_context(weather.relay(f"http://127.0.0.1:{fleet.port}"))
        for forge in forges:
            forge.send_webhooks_to(relay)
            weather.beset(forge)
        await _until_watched(repos[1::2], url)
        weather.calm, play = False, Soak(plan, repos, fleet, weather)
        await play.play()
        weather.calm = True
        await _come_to_rest(plan, forges, play.errands, url)
        await outcome.inspect(play.errands)
        outcome.left += map(str, folders_left(fleet.disks, fleet.temporary))
        await fleet.stop()
        outcome.left += processes_left([folder / "small", folder / "shared", fleet.temporary])
    outcome.died = [process.log.read_text()[-3000:] for process in fleet.died]
    deleting = [one for forge in forges for one in forge.requests_for(r"^DELETE .*/(comments|notes)/\d+$")]
    outcome.withdrawn, outcome.happened = sum(one.status == 204 for one in deleting), weather.happened
    return outcome


async def _until_watched(polled: list[Repository], url: str) -> None:
    """A first start ignores history, so nothing is dropped before each repository has had its first look."""
    async with connect(url) as redis:

        async def watched() -> bool:
            return bool(await redis.exists(*(place_key(repo.model) for repo in polled)) == len(polled))

        await until(watched, SETTLING_SECONDS)

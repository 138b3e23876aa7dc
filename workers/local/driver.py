"""Drives one run, and those that it starts, until they need a person or end. It stands in for the queue."""

import asyncio
import copy
import dataclasses
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import cast

from msgspec.structs import replace

from pipeline_worker.engine.action import Action
from pipeline_worker.engine.run import Output, Run, new_run_id
from pipeline_worker.errors import Busy
from pipeline_worker.overlay import Overlay
from pipeline_worker.standing import open_offer
from pipeline_worker.store.lane import Lane, Signal, Subject, subject_of
from pipeline_worker.store.lanes import Lanes, Lease
from pipeline_worker.store.runs import RunView
from workers.catalogue import Catalogue
from workers.context import Context
from workers.local.claims import GLANCE_SECONDS, Claims
from workers.local.outcome import Gate, gate_of, hands_over
from workers.local.progress import BEGAN, Listener, Tracker
from workers.local.values import Family, Started
from workers.queue.shift import Shift
from workers.services import Services
from workers.values import Hushed

FIRST_POLL_SECONDS = 0.5
BACKOFF = 1.5
MAX_RETRIES = 5
"""Half a minute of a forge's silence. The service goes on for an hour, but here somebody is waiting."""

Edit = Callable[[Lane], None]
Answerer = Callable[[Gate], Awaitable[Edit | None]]


def halting(reason: str, now: float) -> Edit:
    def halt(lane: Lane) -> None:
        for run in [run for run in lane.runs if not run.ended]:
            run.record("hushed", [Hushed()], now)
            run.stop(reason, now)

    return halt


class _Watched(Overlay):
    """A lease that shows only one family's runs, so that a shift leaves all others as they are."""

    def __init__(self, lease: Lease, family: str, saved: Callable[[Lane], None]) -> None:
        super().__init__(lease)
        self._saved = saved
        self._others = [run for run in lease.lane.runs if _family_of(run) not in ("", family)]
        self.lane = replace(lease.lane, runs=[run for run in lease.lane.runs if run not in self._others])

    async def save(self) -> None:
        self._inner.lane = replace(self.lane, runs=[*self._others, *self.lane.runs])
        await self._inner.save()
        self._saved(self.lane)


class _Adopting(Overlay):
    """Lanes that tell us of each run that is started."""

    def __init__(self, lanes: Lanes, adopt: Callable[[Signal], Awaitable[Signal]]) -> None:
        super().__init__(lanes)
        self._adopt = adopt

    async def send(self, signals: Iterable[Signal], *, ack: str = "") -> None:
        await self._inner.send([await self._adopt(one) if one.kind == "start" else one for one in signals])


class Driver:
    def __init__(
        self, services: Services, catalogue: Catalogue, subject: Subject, started: Started, listen: Listener
    ) -> None:
        self._lanes, self._catalogue, self._listen = services.lanes, copy.copy(catalogue), listen
        self._catalogue.admissions = [*catalogue.admissions, self._notice_step]
        adopting = cast(Lanes, _Adopting(services.lanes, self._adopt))
        self._services = dataclasses.replace(services, lanes=adopting)
        self._subject, self._started, self._id = subject, started, started.family
        self._claims, self._held = Claims(services.settings.data_dir), AsyncExitStack()
        self._subjects: dict[str, Subject] = {}
        self._trackers: dict[str, Tracker] = {}
        self._news = False

    async def drive(self, subject: Subject, edit: Edit, answer: Answerer, *, go_on: bool = True) -> None:
        """`edit` is made to the lane of `subject` first."""
        async with self._held:
            family = await self._services.records.recall(self._subject.repo, self._id, Family) or Family()
            for each in (self._subject, *family.runs.values()):
                await self._claim(each)
            await self._edit(subject, edit)
            if not go_on:
                await self._shift(subject)
            elif not await self._until_stopped(self._go_on(answer)):
                for each in list(self._subjects.values()):
                    await self._edit(each, halting("You stopped it.", self._services.now()))
                    await self._shift(each)

    async def _until_stopped(self, work: Awaitable[None]) -> bool:
        """False if a `stop` in another process has cut it short."""
        task = asyncio.ensure_future(work)
        asked = asyncio.create_task(self._claims.asked_to_stop(self._subject))
        asked.add_done_callback(lambda _: task.cancel())
        try:
            await task
        except asyncio.CancelledError:
            if not asked.done() or cast(asyncio.Task[None], asyncio.current_task()).cancelling():
                raise
            return False
        finally:
            asked.cancel()
        return True

    async def _go_on(self, answer: Answerer) -> None:
        pause, longest = FIRST_POLL_SECONDS, self._services.settings.local.poll_seconds
        while True:
            self._news, known = False, len(self._subjects)
            for subject in list(self._subjects.values()):
                await self._shift(subject)
            if len(self._subjects) > known:
                continue
            lanes = [await self._lanes.peek(subject) for subject in self._subjects.values()]
            runs = [run for lane in lanes for run in lane.runs if _family_of(run) == self._id]
            if any(map(hands_over, runs)):
                return
            if deciding := next(filter(open_offer, runs), None):
                gate = await gate_of(self._services, deciding)
                if gate is None or (edit := await answer(gate)) is None:
                    return
                await self._edit(subject_of(deciding), edit)
                continue
            times = [run.report_at or run.wake_at for run in runs if self._waits(run, runs)]
            if not times:
                return
            pause = min(FIRST_POLL_SECONDS if self._news else pause * BACKOFF, longest)
            await asyncio.sleep(max(0.01, min(pause, min(times) - self._services.now())))

    def _waits(self, run: Run, family: list[Run]) -> bool:
        """Whether time alone can move it on. A run that waits beside a parked one may be waiting for it."""
        paused = any(one.state == "parked" for one in family)
        return (run.state in ("waiting", "running") and not paused) or (
            run.report_at is not None and run.report_tries < MAX_RETRIES
        )

    async def _claim(self, subject: Subject) -> None:
        if subject.lane not in self._subjects:
            await self._held.enter_async_context(self._claims.hold(subject, self._id))
            self._subjects[subject.lane] = subject

    async def _adopt(self, signal: Signal) -> Signal:
        await self._claim(signal.subject)
        new = {(id := signal.run or new_run_id()): signal.subject}
        await self._services.records.revise(
            self._subject.repo, self._id, Family, lambda old: Family((old.runs if old else {}) | new)
        )
        return replace(signal, run=id, inputs=(*signal.inputs, Output.of(self._started)))

    async def _lease(self, subject: Subject) -> Lease:
        lease = await self._lanes.acquire(subject.lane)
        if lease is None:  # a lane comes to be with its first signal
            await self._lanes.send([Signal("moved", subject, self._services.now())])
            lease = await self._lanes.acquire(subject.lane)
        if lease is None:
            raise Busy("Another pipeline-worker is at work here. Try again when it has ended.")
        return cast(Lease, _Watched(lease, self._id, self._look))

    async def _edit(self, subject: Subject, edit: Edit) -> None:
        lease = await self._lease(subject)
        try:
            edit(lease.lane)
            await lease.save()
            for run in [run for run in lease.lane.runs if not run.ended]:
                if (view := await self._services.runs.view(run.id)) and view.ended:  # it is entered again
                    await self._services.runs.index.remove([run.id])
                    await self._services.runs.show(RunView.of(run))
        finally:
            await lease.release(0, in_mid_step=lease.cut_short)

    async def _shift(self, subject: Subject) -> None:
        lease = await self._lease(subject)
        for run in lease.lane.runs:
            if run.state == "waiting" and run.retries > MAX_RETRIES:
                run.park(run.history[-1].note, self._services.now())
            run.wake()
        self._look(lease.lane)
        glancing = asyncio.create_task(self._glance(lease.lane))
        try:
            await Shift(self._services, self._catalogue, lease).work()
        finally:
            glancing.cancel()

    async def _notice_step(self, context: Context, action: Action[Context]) -> None:
        run, root = context.run, context.root
        if action.slow and run is not root and run.workflow is root.workflow and root.id in self._trackers:
            tracker = self._trackers[root.id]
            run.record(BEGAN, (), context.now())
            for event in (*tracker.news(root), *tracker.beside(root, run.step, context.now())):
                self._listen(event)

    async def _glance(self, lane: Lane) -> None:
        """A step may record much between two saves."""
        while True:
            await asyncio.sleep(GLANCE_SECONDS)
            self._look(lane)

    def _look(self, lane: Lane) -> None:
        for run in filter(_family_of, lane.runs):
            if run.id not in self._trackers:
                self._trackers[run.id] = Tracker(run, self._services.now())
                self._listen(self._trackers[run.id].opening)
            for event in self._trackers[run.id].news(run):
                self._news = True
                self._listen(event)


def _family_of(run: Run) -> str:
    """Empty for the brief runs that a lane adds by itself."""
    started = run.latest(Started)
    return started.family if started else ""

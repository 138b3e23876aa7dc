"""Walks a run from step to step until it waits, ends or needs a person."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

import structlog
from msgspec.structs import replace

from pipeline_worker import disk
from pipeline_worker.engine.action import Action, Done, Wait
from pipeline_worker.engine.agenda import Agenda
from pipeline_worker.engine.run import Record, Run
from pipeline_worker.engine.workflow import EXHAUSTED, Each, Step, Unit
from pipeline_worker.errors import NeedsPerson, NotNow, Problem, RetryLater, Superseded, cause_of

log = structlog.get_logger()

MAX_RETRIES = 15
"""With `backoff`, a little over an hour."""
MAX_SIDE_BY_SIDE = 8


def backoff(tries: int, fault: Exception) -> float:
    asked = fault.after if isinstance(fault, RetryLater) else None
    return max(min(2.0 ** (tries - 1), 600), asked or 0)


class Scope(Protocol):
    """The little that the engine knows of an action's context."""

    @property
    def run(self) -> Run: ...

    def enter(self, child: Run) -> Self: ...


C = TypeVar("C", bound=Scope)


class Abandon(Exception):
    """Raised by `save` when the run is no longer ours to touch. The walk ends and records nothing."""


class _Interrupted(Exception):
    pass


@dataclass(frozen=True)
class Walker(Generic[C]):
    actions: Mapping[str, Action[C]]
    now: Callable[[], float]
    save: Callable[[], Awaitable[None]]
    interrupt: asyncio.Event = field(default_factory=asyncio.Event)
    """Once set, the walk returns early and leaves the run as it was before its unfinished step."""
    outages: tuple[type[Exception], ...] = ()
    """The store's errors that will pass."""
    admit: Callable[[C, Action[C]], Awaitable[None]] | None = None
    """Called before each action, which it can hold back by raising."""

    async def walk(self, run: Run, open: Callable[[], Awaitable[C]]) -> None:
        """`open` gives the run's context. Its faults count as the step's."""
        try:
            await self._advance(await open())
        except _Interrupted:
            return
        except Abandon:
            raise
        except Exception as error:
            self._record_fault(run, self._translate(error))
            await self.save()

    async def report(self, run: Run, open: Callable[[], Awaitable[C]]) -> None:
        """Tell people where a run at rest stands, trying again later if the forge is down."""
        try:
            if run.workflow.report:
                action = self.actions[run.workflow.report]
                await action.perform(await open(), action.arguments())
            run.report_at = None
        except Abandon:
            raise
        except Exception as error:
            self._record_report_fault(run, self._translate(error))
        await self.save()

    def _record_report_fault(self, run: Run, error: Exception) -> None:
        run.report_tries += 1
        if isinstance(error, Problem):
            log.warning("could not report", problem=str(error))
        else:
            log.error("could not report", exc_info=error)
        if isinstance(error, RetryLater) and run.report_tries <= MAX_RETRIES:
            run.report_at = self.now() + backoff(run.report_tries, error)
        else:
            run.report_at = None
            run.record("unreported", (), self.now(), f"Could not post my comment: {cause_of(error)}")

    def _translate(self, error: Exception) -> Exception:
        if disk.is_out_of_room(error):
            return RetryLater(disk.FULL)
        return RetryLater("My store is not answering.") if isinstance(error, self.outages) else error

    def _record_fault(self, run: Run, error: Exception) -> None:
        now = self.now()
        match error:
            case RetryLater() if run.retries < MAX_RETRIES:
                run.retries += 1
                run.record("retrying", (), now, str(error))
                run.state, run.wake_at = "waiting", now + backoff(run.retries, error)
            case RetryLater():
                run.park(f"I gave up after {MAX_RETRIES} tries: {error}", now)
            case Superseded():
                run.supersede(error, now)
            case NeedsPerson():
                run.park(str(error), now)
            case _:
                log.error("a step failed unexpectedly", step=run.step, exc_info=error)
                run.park(f"I hit a fault of my own at `{run.step}`. The operator's log has the details.", now)

    async def _advance(self, context: C) -> None:
        run = context.run
        run.state = "running"
        while run.state == "running":
            if self.interrupt.is_set():
                raise _Interrupted
            step = run.workflow.step(run.step)
            if not step.schedule:
                self._apply(run, step, await self._perform(context, step))
            elif wait := await self._side_by_side(context, step):
                self._apply(run, step, wait)
            else:
                run.choose(step, self.now())
            await self.save()

    async def _perform(self, context: C, step: Step) -> Done | Wait:
        if step.max_visits is not None and context.run.visits.get(step.id, 0) >= step.max_visits:
            if EXHAUSTED in step.next:
                return Done(EXHAUSTED)
            raise NeedsPerson(f"The step `{step.id}` has run {step.max_visits} times, which is its limit.")
        if step.each:
            return await self._join(context, step.each)
        action = self.actions[step.uses]
        try:
            if self.admit:
                await self.admit(context, action)
            work = action.perform(context, action.arguments.model_validate(step.arguments))
            return await (self._unless_interrupted(work) if action.slow else work)
        except NotNow as reason:
            return Wait(reason.until, note=str(reason))

    async def _unless_interrupted(self, work: Awaitable[Done | Wait]) -> Done | Wait:
        task, interrupted = asyncio.ensure_future(work), asyncio.ensure_future(self.interrupt.wait())
        try:
            await asyncio.wait((task, interrupted), return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            interrupted.cancel()
            await asyncio.gather(task, return_exceptions=True)
        if task.cancelled():
            raise _Interrupted
        return task.result()

    def _apply(self, run: Run, step: Step, result: Done | Wait) -> None:
        now = self.now()
        run.retries = run.crashes = 0
        if isinstance(result, Wait):
            # Waking to find that nothing has changed leaves no trace.
            last_note = next((record.note for record in reversed(run.history) if record.note), "")
            note = result.note if result.note != last_note else ""
            if result.outputs or note:
                run.record("waiting", result.outputs, now, note)
            run.rest("waiting", now, until=result.until)
            return
        self._record(run, step, result)
        run.follow(step, result.outcome, now)

    def _record(self, run: Run, step: Step, result: Done) -> None:
        run.record(result.outcome, result.outputs, self.now(), result.note)
        run.visits[step.id] = run.visits.get(step.id, 0) + 1

    async def _side_by_side(self, context: C, hub: Step) -> Wait | None:
        """Take a schedule's parallel steps as they become ready, and save each as it ends."""
        units, agenda = hub.schedule, context.run.agendas.setdefault(hub.id, Agenda())
        busy: set[int] = set()
        held: list[Wait | Exception] = []

        def launch() -> None:
            ready = [] if held else agenda.ready(units, busy)
            if busy or len(ready) > 1:
                for index in ready[: MAX_SIDE_BY_SIDE - len(busy)]:
                    agenda.begin(units, index)
                    busy.add(index)
                    tasks.create_task(take(index))

        async def take(index: int) -> None:
            try:
                if wait := await self._beside(context, hub, units[index]):
                    held.append(wait)
                await self.save()
            except Exception as fault:
                held.append(fault)  # the others finish: their turns are already being paid for
            busy.remove(index)
            launch()

        async with asyncio.TaskGroup() as tasks:
            launch()
        if fault := next((one for one in held if isinstance(one, Exception)), None):
            raise fault
        return min((one for one in held if isinstance(one, Wait)), key=lambda one: one.until, default=None)

    async def _beside(self, context: C, hub: Step, unit: Unit) -> Wait | None:
        run, step = context.run, context.run.workflow.step(unit.entry)
        child = Run.start(f"{run.id}.{unit.id}", run.workflow, (), self.now())
        child.step, child.visits = step.id, run.visits
        run.history.append(Record(step.id, "began", self.now()))
        try:
            result = await self._perform(context.enter(child), step)
            if isinstance(result, Wait):
                return result
            self._record(child, step, result)
            run.retries = run.crashes = 0
            run.agendas[hub.id].leave(hub.schedule, step.exits[result.outcome])
            return None
        finally:
            run.history += child.history[1:]

    async def _join(self, context: C, each: Each) -> Done | Wait:
        """Walk one child for each item. Their progress is saved inside the parent, and joins its history."""
        run, slots = context.run, asyncio.Semaphore(each.concurrency)
        run.children = run.children or [
            Run.start(f"{run.id}.{index}", each.workflow, [item], self.now())
            for index, item in enumerate(run.new_outputs(each.item), 1)
        ]
        faults: list[Exception] = []

        async def advance(child: Run) -> None:
            async with slots:
                try:
                    if not child.ended and not faults:
                        await self._advance(context.enter(child))
                except Exception as fault:
                    # Siblings under way finish: their turns are already being paid for.
                    faults.append(fault)

        await asyncio.gather(*map(advance, run.children))
        if faults:
            raise faults[0]
        if waiting := [child.wake_at for child in run.children if not child.ended]:
            return Wait(min(waiting))
        children, run.children = run.children, []
        for index, child in enumerate(children, 1):
            run.history += [replace(r, step=f"{run.step}.{index}.{r.step}") for r in child.history[1:]]
        return Done("done" if all(child.state == "done" for child in children) else "failed")

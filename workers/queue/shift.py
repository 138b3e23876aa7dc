"""One worker's time with one lane: obey its inbox, walk its runs until all rest, and let go."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import structlog
from msgspec.structs import replace

from pipeline_worker.engine.action import Action
from pipeline_worker.engine.load import can_run
from pipeline_worker.engine.run import OUTDATED, Run
from pipeline_worker.engine.walk import MAX_RETRIES, Abandon, Walker
from pipeline_worker.errors import Moot, NotNow, Problem, Superseded, cause_of
from pipeline_worker.fence import fenced
from pipeline_worker.store.lane import Signal, subject_of
from pipeline_worker.store.lanes import Lease, LeaseLost
from pipeline_worker.store.records import storing_for
from pipeline_worker.store.runs import RunView
from pipeline_worker.text.secrets import redact
from workers.catalogue import Catalogue
from workers.context import Context, Opener
from workers.custom.replacing import replace_workflow
from workers.queue.inbox import Inbox
from workers.runs import active_runs, is_listed, matters, twins_of
from workers.services import Services
from workers.values import Head, OutOfAttempts, Request, Seen

log = structlog.get_logger()

BEATS_PER_LEASE = 15
MAX_CRASHES = 3
SEEN_SECONDS = 1.0
LINE_SECONDS = 3600
PAUSED = "Left that alone: `{}` is paused here until a maintainer says `continue`."


class _HandOn(Abandon):
    pass


class Shift:
    def __init__(
        self, services: Services, catalogue: Catalogue, lease: Lease, leaving: asyncio.Event | None = None
    ) -> None:
        """Once `leaving` is set, the lane is handed on before its next slow step."""
        self._leaving = leaving or asyncio.Event()
        self._services, self._catalogue, self._lease, self._lane = services, catalogue, lease, lease.lane
        self._outages = services.lanes.outages
        self._walker = Walker(
            catalogue.actions, services.now, self._save, outages=self._outages, admit=self._admit
        )
        self._walking: Context | None = None
        self._logged = {run.id: (run.history, len(run.history)) for run in self._lane.runs}
        self._shown: dict[str, RunView] = {}
        self._noticed: set[float] = set()
        self._moved = asyncio.Event()

    async def work(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                background = [tasks.create_task(self._keep_lease()), tasks.create_task(self._watch_head())]
                with fenced(self._lease.beat):
                    await self._work()
                for task in background:
                    task.cancel()
            await self._lease.release(self._lane.due)
        except* LeaseLost:
            log.warning(
                "lost a lane's lease; another worker goes on from its last step", lane=self._lease.key
            )
        except* self._outages:
            log.warning("Redis is not answering; the lane goes on when it is back", lane=self._lease.key)
        finally:
            if (own := asyncio.current_task()) and own.cancelling():
                with suppress(*self._outages):
                    # Before Python 3.11.3, a task that is being cancelled cannot use Redis itself.
                    await asyncio.shield(self._lease.release(0, in_mid_step=True))

    async def _work(self) -> None:
        self._retire_outdated()
        if self._lease.cut_short:
            self._take_over()
        while True:
            await self._obey_inbox()
            now = self._services.now()
            due = [run for run in self._lane.runs if run.due is not None and run.due <= now]
            if not due:
                return None
            with structlog.contextvars.bound_contextvars(run=due[0].id), storing_for(subject_of(due[0]).repo):
                try:
                    await self._attend(due[0])
                except _HandOn:
                    return await self._save()

    def _retire_outdated(self) -> None:
        for run in self._lane.runs:
            current = self._catalogue.workflows.get(run.workflow.name)
            if run.workflow != current and not can_run(run.workflow, self._catalogue.actions):
                run.workflow = replace(run.workflow, report=current.report if current else "")
                if not run.ended:
                    run.stop(OUTDATED, self._services.now())

    def _take_over(self) -> None:
        """What was in hand counts as tried, so that its writes look out for a duplicate."""
        for unreported in (run for run in self._lane.runs if run.report_at is not None):
            unreported.report_tries += 1
            if self._lease.crashed and unreported.report_tries > MAX_RETRIES:
                unreported.report_at = None
                note = "Could not post my comment: my worker died each time."
                unreported.record("unreported", (), self._services.now(), note)
        if run := next((run for run in self._lane.runs if run.state == "running"), None):
            run.retries += 1
            # A run that kills its worker, say by exhausting memory, must not go on to kill them all.
            run.crashes += self._lease.crashed
            if run.crashes > MAX_CRASHES:
                run.park(f"My worker died {run.crashes} times at `{run.step}`.", self._services.now())

    async def _obey_inbox(self) -> None:
        self._walker.interrupt.clear()
        for signal in self._lease.inbox:
            try:
                await self._obey(signal)
            except self._outages:
                raise
            except Exception as error:  # left in the inbox, it would block the lane for good
                log.error("could not obey a signal", lane=self._lease.key, exc_info=error)
                text = f"Could not act on `{signal.kind}`: {cause_of(error)}"
                await self._services.journal.add("decision", signal.subject, text)
            self._lease.handled(signal)
        for run in [run for run in self._lane.runs if run.due is None]:
            if is_listed(run) or await self._services.runs.view(run.id):
                await self._services.runs.archive(run)
            self._lane.runs.remove(run)
        await self._save()

    async def _obey(self, signal: Signal) -> None:
        Inbox(self._lane, self._catalogue, self._services.now()).obey(signal)
        for request in [one.read(Request) for one in signal.inputs if one.type == Request.__name__]:
            said = filter(None, [request.verb, *request.flags, request.binds[:12], request.text])
            text = redact(" ".join(said), self._services.secrets())
            await self._services.audit.command(signal.subject, request.user.login, text, signal.run)
        if signal.kind == "moved":
            for run in active_runs(self._lane, signal.subject):
                if run.state == "parked":
                    with suppress(Problem):  # it looks again before it goes on
                        await self._supersede_if_stale(run)
                # The news of a push can come after that of its CI.
                if (
                    run.state == "parked"
                    and signal.renews
                    and run.latest(OutOfAttempts) == OutOfAttempts(run.resumes)
                ):
                    run.resume(self._services.now())

    async def _attend(self, run: Run) -> None:
        now = self._services.now()
        async with self._opener(run) as open:
            if run.state == "parked" and run.wake_at <= now:
                run.stop("Nobody asked me to go on for a month.", now)
            elif run.state == "running" or (run.state == "waiting" and run.wake_at <= now):
                if run.state == "waiting":
                    run.state = "running"
                    await self._lease.save()  # or whoever takes over would not know that it was in hand
                await self._walker.walk(run, partial(self._begin, run, open))
                self._walking, self._lane.walked_at = None, self._services.now()
            if run.ended and not matters(run):
                run.report_at = None
            if run.state != "running" and run.report_at is not None and run.report_at <= self._services.now():
                # Twins can share a comment, where the newer must have the last word.
                earlier = [twin.report_at for twin in twins_of(self._lane, run) if twin.report_at is not None]
                if earlier:
                    run.report_at = max(earlier)
                else:
                    await self._walker.report(run, open)
        if subject_of(run).number and matters(run):
            await self._services.lanes.wake_followers(subject_of(run))  # its issue waits for it to rest

    async def _begin(self, run: Run, open: Opener) -> Context:
        if not matters(run):
            for twin in twins_of(self._lane, run):
                await self._supersede_if_stale(twin)
                if not twin.ended:
                    raise Moot(PAUSED.format(twin.workflow.name) if twin.state == "parked" else "")
        await replace_workflow(self._services, self._catalogue, run)
        context = await open()
        if run.minds_being_superseded:
            await context.confirm_head(reread=False)
        self._walking = context
        return context

    async def _admit(self, context: Context, action: Action[Context]) -> None:
        if action.slow and self._leaving.is_set():
            raise _HandOn
        for admit in self._catalogue.admissions:
            await admit(context, action)
        if action.slow and context.root.workflow.long:
            now, most = self._services.now(), self._services.settings.worker.long_jobs_per_repository
            most = min(most, context.config.long_jobs or most)
            if not await self._lease.ask_for_long_turn(Signal("wake", context.subject, now), most):
                raise NotNow("Waiting for a turn, as other long work is in hand.", now + LINE_SECONDS)

    async def _supersede_if_stale(self, run: Run) -> None:
        if run.minds_being_superseded:
            async with self._opener(run) as open:
                try:
                    await (await open()).confirm_head(reread=False)
                except Superseded as reason:
                    run.supersede(reason, self._services.now())

    @asynccontextmanager
    async def _opener(self, run: Run) -> AsyncIterator[Opener]:
        """Gives the run's context when asked, and afterwards frees its checkout."""
        opened: list[Context] = []

        async def open() -> Context:
            if not opened:
                seen = run.latest(Seen)
                fresh = seen and seen.at > max(self._lane.walked_at, self._services.now() - SEEN_SECONDS)
                seen = seen if fresh and not run.latest(Head) else None
                opened.append(await Context.open(self._services, self._lane, run, stack, self._save, seen))
            return opened[0]

        async with AsyncExitStack() as stack:
            try:
                yield open
            finally:
                for context in opened:
                    await context.aclose()

    async def _save(self) -> None:
        await self._lease.save()
        self._notice()
        for run in self._lane.runs:
            if is_listed(run) and (view := RunView.of(run)) != self._shown.get(run.id):
                await self._services.runs.show(view)
                self._shown[run.id] = view
            history, count = self._logged.get(run.id, (None, 0))
            self._logged[run.id] = run.history, len(run.history)
            news = run.history[count if history is run.history else 0 :]  # a restart replaces the list
            for note in [record.note for record in news if record.note]:
                await self._services.journal.add("progress", subject_of(run), note, run.id)

    def _notice(self) -> None:
        """Look in the inbox for a reason to drop the work in hand."""
        for signal in self._lease.inbox:
            if self._walking and signal.subject.key == self._walking.subject.key:
                if signal.kind == "stop":
                    self._walker.interrupt.set()
                elif signal.kind == "moved" and signal.at not in self._noticed:
                    self._noticed.add(signal.at)
                    self._moved.set()

    async def _watch_head(self) -> None:
        while await self._moved.wait():
            self._moved.clear()
            if (context := self._walking) and context.run.minds_being_superseded:
                try:
                    await context.confirm_head()
                except Superseded:
                    self._walker.interrupt.set()
                except Problem:
                    pass  # every write confirms the head for itself

    async def _keep_lease(self) -> None:
        lease_seconds = self._services.lanes.lease_seconds
        renewed = time.monotonic()
        passing: tuple[type[Exception], ...] = (TimeoutError, *self._outages)
        while True:
            await asyncio.sleep(lease_seconds / BEATS_PER_LEASE)
            try:
                # The client waits far longer for Redis than other workers wait for us.
                async with asyncio.timeout(lease_seconds):
                    await self._lease.beat()
                renewed = time.monotonic()
                self._notice()
            except passing:
                if time.monotonic() - renewed > lease_seconds:
                    raise LeaseLost(self._lease.key) from None

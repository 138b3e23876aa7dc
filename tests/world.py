"""The whole service, in this process, between a simulated forge and a scripted model.

Stories act as people on the forge, call `await world.settle()`, and look at what the forge then shows.
"""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

from benchmarks.service import until
from bot.web.app import create_app
from bot.web.server import serving
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.simulator.model import scripted_model
from pipeline_worker.simulator.quiet import is_quiet
from pipeline_worker.store.lane import Subject
from workers.polling.poller import open_poller
from workers.queue.worker import run_worker
from workers.services import open_services

# Shell scripts start far quicker than an interpreter.
TEST = """\
. ./total.sh
got=$(total 2 3)
[ "$got" = 5 ] || { echo "FAIL: test_total: expected 5, got $got"; exit 1; }
"""
GOOD = "total() { echo $(($1 + $2)); }\n"
BUGGY = "# Adds two numbers.\ntotal() { echo $(($1 - $2)); }\n"
FIXED = "# Adds two numbers.\n" + GOOD
CHECKS = "checks: [{name: test, run: sh tests/total.sh}]\n"
PROJECT = {"total.sh": GOOD, "tests/total.sh": TEST}
JOBS = {"test": "sh tests/total.sh"}


class Worker:
    def __init__(self, services, task, stack):
        self.services, self.task, self.stack = services, task, stack

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])
        await self.stack.aclose()
        assert self.task.cancelled(), self.task.exception()

    async def kill(self):
        """As `kill -9` does: it gets no last word with Redis."""

        async def unreachable(*args, **kwargs):
            raise ConnectionError("this worker is dead")

        self.services.redis.connection_pool.get_connection = unreachable
        await self.stop()


class World:
    until = staticmethod(until)

    def __init__(self, forge, model, redis_url, folder):
        self.forge, self.model, self.redis_url, self.folder = forge, model, redis_url, folder
        self.author, self.maintainer = forge.add_user("author"), forge.add_user("maintainer")
        self.outsider = forge.add_user("outsider")
        self.environment = {
            **forge.environment(),
            **model.environment(),
            "PIPELINE_WORKER_DATA_DIR": str(folder / "data"),
            "PIPELINE_WORKER_SANDBOX__SETUP_HOSTS": "[]",
        }
        self.sandboxed = False
        """Set it before `restart` to use the real choice of sandbox, which is slower."""
        self.by_polling = False
        """Set it before `project` for a story to run by polling from its start."""
        self.workers = []
        self.repo = None
        self._skew = 0
        self.poller = None
        self.asleep = False
        """While set, nothing is polled."""
        self._polled = 0
        self._polling = asyncio.Lock()

    def now(self):
        return time.time() + self._skew

    @property
    def settings(self):
        return load_settings(environment=self.environment)

    @property
    def services(self):
        return self.workers[0].services

    # The service

    async def add_worker(self):
        stack, settings = AsyncExitStack(), self.settings
        if settings.poll.as_user:
            sandbox = await Sandbox.for_user(settings)
        else:
            sandbox = await Sandbox.create(settings, unconfined=not self.sandboxed)
        services = await stack.enter_async_context(open_services(settings, self.redis_url, sandbox, self.now))
        self.poller = (
            await stack.enter_async_context(open_poller(services)) if settings.poll.enabled else None
        )
        self.workers.append(Worker(services, asyncio.create_task(self._work(services)), stack))

    async def _work(self, services):
        async with asyncio.TaskGroup() as parts:
            parts.create_task(run_worker(services))
            # A story cannot wait out an interval, so we poll when a webhook would have come.
            while self.poller:
                await asyncio.sleep(0.02)
                if self._poll_is_due():
                    await self.poll_once()

    def _poll_is_due(self):
        return self.poller and not self.asleep and self._polled != len(self.forge.deliveries)

    async def poll_once(self):
        async with self._polling:
            happened = len(self.forge.deliveries)
            found = await self.poller.poll()
            self._polled = happened
        return found

    async def poll(self, **settings):
        """From now on no webhook arrives, and events come from polling the project."""
        repo = self.repo or await self.project()
        self.forge.send_webhooks_to(None)
        await self.restart(poll__enabled="true", poll__repositories=repo.path, **settings)
        await self.poll_once()

    async def stop_workers(self):
        while self.workers:
            await self.workers.pop().stop()
        self.poller = None

    async def restart(self, **settings):
        """`restart(limits__run="1")` also sets PIPELINE_WORKER_LIMITS__RUN; "" unsets."""
        await self.stop_workers()
        self.environment |= {f"PIPELINE_WORKER_{name.upper()}": value for name, value in settings.items()}
        await self.add_worker()

    async def crash(self):
        """Kill the worker, let its leases lapse, and start another."""
        await self.workers.pop().kill()
        await self.add_worker()
        for pattern in ("pw:lease:*", "arq:in-progress:*"):
            for key in await self.services.redis.keys(pattern):
                await self.services.redis.delete(key)
        await self.advance(self.settings.worker.lease_seconds, settle=False)

    async def crash_after(self, action, doing):
        """Kill the worker once the forge has done `action` (`push`, `comment`, ...), before it hears so."""
        fault = self.forge.hold(action, after=True)
        result = await doing
        await until(fault.reached.is_set)
        await self.crash()
        fault.release()
        await self.settle()
        return result

    async def advance(self, seconds, *, settle=True):
        self._skew += seconds
        self.forge.clock_offset += timedelta(seconds=seconds)
        await self.services.lanes.sweep()
        if settle:
            await self.settle()

    async def settle(self):
        """Until neither the forge nor the service has anything to do within the next few seconds."""

        async def quiet():
            for worker in self.workers:
                assert not worker.task.done(), worker.task.exception()
            due = self._poll_is_due()
            return not due and await is_quiet(self.forge, self.services.lanes) and not self._poll_is_due()

        await until(quiet, 120)

    async def journal(self, change=None, *, issue=None):
        subject = Subject(self.repo.model, "", 0, change and change.number, issue and issue.number)
        entries = await self.services.journal.about(subject)
        return "\n".join(entry.text for entry in entries)

    # The project

    async def project(self, files=None, *, config="", checks=CHECKS, jobs=JOBS, path="acme/shop", **options):
        """A repository whose one test passes. `config` is added to its settings file."""
        files = {**PROJECT, ".pipeline-worker.yml": checks + config, **(files or {})}
        self.repo = await self.forge.create_repository(path, files, jobs, **options)
        for user in (self.author, self.maintainer):
            self.repo.grant(user, "write")
        if self.by_polling:
            await self.poll()
        return self.repo

    async def open_change(self, files=None, *, by=None, branch="feature", settle=True, **options):
        """By default a harmless change. `open_change({"total.sh": BUGGY})` turns CI red."""
        repo = self.repo or await self.project()
        change = await repo.open_change(by or self.author, branch, files or {"total.sh": FIXED}, **options)
        if settle:
            await self.settle()
        return change

    async def say(self, place, text, *, by=None, settle=True):
        """`@pipeline-worker TEXT` on an issue or change or in a thread, and all that follows from it."""
        return await self.comment(place, f"@pipeline-worker {text}", by=by, settle=settle)

    async def comment(self, place, text, *, by=None, settle=True):
        write = place.comment if hasattr(place, "comment") else place.reply
        return await self._do(write(by or self.maintainer, text), settle)

    async def open_issue(self, title="Add a greeting", body="", *, by=None, settle=True, **options):
        """`options` are `labels` and `confidential`."""
        repo = self.repo or await self.project()
        return await self._do(repo.open_issue(by or self.maintainer, title, body, **options), settle)

    async def label(self, place, *names, by=None, settle=True):
        for name in names:
            await self._do(place.label(by or self.maintainer, name), settle)

    async def unlabel(self, place, *names, by=None, settle=True):
        for name in names:
            await self._do(place.unlabel(by or self.maintainer, name), settle)

    async def edit(self, place, *, by=None, settle=True, **texts):
        """`texts` are `title` and `description`."""
        await self._do(place.edit(by or self.maintainer, **texts), settle)

    async def close(self, place, *, by=None, settle=True):
        await self._do(place.close(by or self.maintainer), settle)

    @staticmethod
    def bot_comments(place):
        return [comment.body for comment in place.bot_comments]

    async def _do(self, doing, settle):
        result = await doing
        if settle:
            await self.settle()
        return result

    async def fix_waiting_for_ci(self):
        """A change whose fix is pushed, and whose CI does not start."""
        self.will_repair(hold=(thinking := asyncio.Event()))
        change = await self.open_change({"total.sh": BUGGY}, settle=False)
        await self.model.turn_started()
        self.repo.ci.paused = True
        thinking.set()
        await self.settle()
        return change

    def will_repair(self, files=None, **options):
        answer = {"summary": "add the numbers", "explanation": "It subtracted.", **options.pop("answer", {})}
        self.model.will(
            when="CI has failed",
            write={"total.sh": FIXED} if files is None else files,
            answer=answer,
            **options,
        )


@asynccontextmanager
async def open_world(forge_name, folder, redis_url, *, poll=False, **forge_options):
    async with simulate(forge_name, folder, **forge_options) as forge, scripted_model() as model:
        world = World(forge, model, redis_url, folder)
        world.by_polling = poll
        async with serving(create_app(world.settings, redis_url, world.now), "127.0.0.1", 0) as world.url:
            forge.send_webhooks_to(world.url)
            await world.add_worker()
            try:
                yield world
            finally:
                await world.stop_workers()

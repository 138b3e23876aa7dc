"""What a command or a UI does with runs: start, resume, decide, stop."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline_worker.engine.run import Output, Run, new_run_id
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.errors import BadInput
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Repo, User, Value
from pipeline_worker.sandbox.inplace import Snapshots
from pipeline_worker.settings import Settings
from pipeline_worker.store.lane import Lane, Subject, subject_of
from workers.catalogue import Catalogue
from workers.local.claims import Claims
from workers.local.driver import Driver, Edit, halting
from workers.local.forges import NoForge
from workers.local.history import History
from workers.local.objects import bring
from workers.local.outcome import Decision, Gate, Outcome
from workers.local.place import Place
from workers.local.progress import Listener
from workers.local.values import Started
from workers.services import Services
from workers.steps.gate import decide
from workers.values import Attempts, Head, Request

Asker = Callable[[Gate], Awaitable[Decision | None]]
"""None leaves the gate open."""


@dataclass
class Local:
    services: Services
    catalogue: Catalogue
    place: Place
    repo: Repo
    user: User
    history: History
    listen: Listener
    ask: Asker | None
    snapshots: Snapshots | None
    """Of the folder, if the work is done in place."""
    driving: str = ""
    """The id of the run that was taken in hand last."""

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def forge(self) -> Forge:
        return self.services.forges.open(self.repo)

    # Subjects

    async def work_subject(self, base: str = "") -> Subject:
        base = await self.forge.default_branch() if self.snapshots or not base else base
        return Subject(self.repo, base, self.repo.id, work=new_run_id())

    async def change_subject(self, branch: str | None = None) -> Subject:
        if not (branch := branch or self.place.branch):
            raise BadInput("HEAD is not on a branch. Name one with --branch.")
        changes = await self.forge.changes_from(branch)
        if not changes:
            noun = self.forge.dialect.noun
            raise BadInput(
                f"The branch {branch} has no open {noun}. Open one, or name another with --branch."
            )
        return Subject(self.repo, branch, self.repo.id, changes[0].number)

    async def issue_subject(self, number: int) -> Subject:
        if await self.forge.issue(number) is None:
            raise BadInput(f"{self.repo.path} has no issue {number} that I can read.")
        return Subject(self.repo, await self.forge.default_branch(), self.repo.id, issue=number)

    def request(self, verb: str, text: str = "", flags: Sequence[str] = (), binds: str = "") -> Request:
        id, now = f"local:{new_run_id()}", self.services.now()
        return Request(id, verb, self.user, text, tuple(flags), received_at=now, binds=binds)

    async def bring(self, commit: str) -> None:
        """Let runs use a commit that only the user's repository has."""
        async with self.services.git.open(self.repo.key, self.forge.remote) as clone:
            await bring(clone, self.place, commit)

    # Runs

    async def start(
        self, workflow: str | Workflow, subject: Subject, *inputs: Value, run_id: str = ""
    ) -> Outcome:
        id, now = run_id or new_run_id(), self.services.now
        chosen = self.catalogue.workflows[workflow] if isinstance(workflow, str) else workflow
        started = Started(str(self.place.folder), self.place.branch, id, self.snapshots is not None)
        given = (subject, started, *await self._snapshot(), *inputs)
        run = Run.start(id, chosen, map(Output.of, given), now())
        for twin in (await self.services.lanes.peek(subject)).runs:
            if twin.workflow.name == chosen.name and not twin.ended and twin.latest(Started):
                await self._retire(twin, "A newer command took over.")

        def add(lane: Lane) -> None:
            lane.forget(Attempts)
            lane.runs.append(run)

        return await self._drive(run, add)

    async def resume(self, run_id: str, *outputs: Value, step: str = "") -> Outcome:
        """A run that failed is entered again at its last step, or at `step`."""

        def take_up(lane: Lane, run: Run) -> str:
            if run.state in ("done", "stopped"):
                return f"The run {run.id} is {run.state}, so there is nothing to go on with."
            now, halted = self.services.now(), run.state in ("parked", "failed")
            run.record("resumed", outputs, now)
            if step:
                run.step, run.children = step, []
            lane.forget(Attempts)
            if halted or step:
                run.resume(now)
            run.retries, run.crashes = min(run.retries, 1), 0
            run.state, run.report_at = "running", None
            return ""

        if not (step or outputs):  # what holds it up may be a run that it started
            run_id = (await self.outcome(run_id)).run.id
        return await self.change(run_id, take_up)

    async def decide(self, run_id: str, decision: Decision) -> Outcome:
        return await self.change(run_id, lambda _, run: self._decide(run, decision))

    async def stop(self, run_id: str) -> Outcome:
        """With all that it started, even if another command is driving it."""
        family = (await self.outcome(run_id)).runs
        if all(run.ended for run in family):
            raise BadInput(f"The run {run_id} has ended already.")
        await Claims(self.settings.data_dir).make_way(subject_of(family[0]), family[0].id)
        for run in (await self.outcome(run_id)).runs:
            if not run.ended:
                await self._retire(run, "You stopped it.")
        return await self.outcome(run_id)

    async def change(self, run_id: str, edit: Callable[[Lane, Run], str]) -> Outcome:
        """Edit a stored run, and drive it on. What `edit` returns is raised as a refusal."""
        stored = await self.history.get(run_id)
        if subject_of(stored).repo.key != self.repo.key or not await self.services.runs.view(stored.id):
            raise BadInput(f"The run {stored.id} belongs elsewhere: it began in {_started(stored).folder}.")

        def apply(lane: Lane) -> None:
            run = next((run for run in lane.runs if run.id == stored.id), stored)
            if run not in lane.runs and not run.ended:
                raise BadInput(f"The run {run.id} has just ended. `pipeline-worker status` shows how.")
            if refusal := edit(lane, run):
                raise BadInput(refusal)
            if run not in lane.runs:
                lane.runs.append(run)

        return await self._drive(stored, apply)

    async def outcome(self, run_id: str) -> Outcome:
        return await self.history.foremost(await self.history.get(run_id))

    async def _drive(self, run: Run, edit: Edit) -> Outcome:
        started, forge = _started(run), self.forge
        head = run if started.family == run.id else await self.history.get(started.family)
        if isinstance(forge, NoForge):
            forge.head = head.all(Head)[0].sha
        self.driving = head.id
        driver = Driver(self.services, self.catalogue, subject_of(head), started, self.listen)
        await driver.drive(subject_of(run), edit, self._answer)
        return await self.outcome(head.id)

    async def _answer(self, gate: Gate) -> Edit | None:
        decision = await self.ask(gate) if self.ask else None
        return partial(self._decide_in, gate.run, decision) if decision else None

    def _decide_in(self, run_id: str, decision: Decision, lane: Lane) -> None:
        if refusal := self._decide(next(run for run in lane.runs if run.id == run_id), decision):
            raise BadInput(refusal)

    def _decide(self, run: Run, decision: Decision) -> str:
        if not decision.digest:
            return f"The run {run.id} is not waiting for a decision."
        request, now = (
            self.request(decision.verb, decision.reason, binds=decision.digest),
            self.services.now(),
        )
        return decide([run], request, now, now)

    async def _retire(self, run: Run, reason: str) -> None:
        """Stop it, and those of its family that share its lane."""
        halt = halting(reason, self.services.now())
        driver = Driver(self.services, self.catalogue, subject_of(run), _started(run), lambda _: None)
        await driver.drive(subject_of(run), halt, self._answer, go_on=False)

    async def _snapshot(self) -> list[Head]:
        if self.snapshots is None:
            return []
        async with self.services.git.open(self.repo.key, self.forge.remote) as clone:
            return [Head(await self.snapshots.commit(clone))]


def _started(run: Run) -> Started:
    return run.all(Started)[-1]


def folder_of(run: Run) -> tuple[Path, bool]:
    """Where to open the command line's services for a stored run, and whether in place."""
    return Path(_started(run).folder), _started(run).in_place

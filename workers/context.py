"""What an action is given: its run, its lane's notes, the forge as just read, and the code."""

import asyncio
import copy
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self, TypeVar

from msgspec.structs import replace

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.errors import Moot, NeedsPerson, Superseded
from pipeline_worker.forge.writes import Writes
from pipeline_worker.model import Change, Value
from pipeline_worker.settings.repository import CONFIG_FILE, RepoConfig
from pipeline_worker.store.lane import Lane, Signal, Subject, subject_of
from workers.code import Code, Once
from workers.repository import Repository
from workers.services import Services
from workers.values import Draft, Head, Request, Seen

V = TypeVar("V", bound=Value)
Save = Callable[[], Awaitable[None]]


class Context:
    """It lasts for one waking of a run. Whatever must last longer is an output or a lane's note."""

    def __init__(
        self,
        run: Run,
        lane: Lane,
        repository: Repository,
        change: Change | None,
        stack: AsyncExitStack,
        save: Save,
    ) -> None:
        self.run, self.lane, self.repository, self._change = run, lane, repository, change
        self.services, self.forge = repository.services, repository.forge
        self.now: Callable[[], float] = self.services.now
        self.subject = subject_of(run)
        self.request = run.latest(Request)
        """None when nobody asked for the run."""
        self.once = Once()
        self.save = save
        """Saves the lane now, for a note that must be there before a write or before others look."""
        self._lineage, self._stack = [run], stack
        self._codes: dict[str, Code] = {}

    @classmethod
    async def open(
        cls, services: Services, lane: Lane, run: Run, stack: AsyncExitStack, save: Save, seen: Seen | None
    ) -> "Context":
        subject = subject_of(run)
        forge = services.forges.open(subject.repo)
        change: Change | None = None
        if seen:
            file, change = seen.config, seen.change
        elif subject.number:
            file, change = await asyncio.gather(forge.read_file(CONFIG_FILE), forge.change(subject.number))
        else:
            file = await forge.read_file(CONFIG_FILE)
        context = cls(run, lane, Repository(services, subject, file), change, stack, save)
        if not run.latest(Head):
            run.record(
                "opened", [Head(change.head if change else await context._branch_head())], services.now()
            )
        return context

    async def aclose(self) -> None:
        await self.once.aclose()
        for code in self._codes.values():
            await code.aclose()

    def enter(self, child: Run) -> Self:
        inner = copy.copy(self)
        inner.run, inner._lineage = child, [*self._lineage, child]
        return inner

    @asynccontextmanager
    async def own_checkout(self) -> AsyncIterator[Self]:
        """The same run and clone with a checkout to itself, for work that goes on beside other work."""
        async with AsyncExitStack() as stack:
            inner, code = copy.copy(self), self.code.apart(stack)
            inner._codes = {self.head: code}
            try:
                yield inner
            finally:
                await code.in_checkout.aclose()

    def beside(self, number: int) -> Self:
        """Like `own_checkout`, but the checkout of that number lasts this waking, with what is installed."""
        inner, key = copy.copy(self), f"{self.head}:{number}"
        if key not in self._codes:
            self._codes[key] = self.code.apart(self._stack)
        inner._codes = {self.head: self._codes[key]}
        return inner

    # Outputs and notes

    def all(self, kind: type[V]) -> list[V]:
        """Every output of this type so far. Inside `each`, the item and the child's own come last."""
        return [value for run in self._lineage for value in run.all(kind)]

    def latest(self, kind: type[V]) -> V | None:
        return next(filter(None, (run.latest(kind) for run in reversed(self._lineage))), None)

    def need(self, kind: type[V]) -> V:
        if (value := self.latest(kind)) is None:
            raise NeedsPerson(f"The step `{self.run.step}` needs a {kind.__name__} from an earlier step.")
        return value

    def note(self, kind: type[V]) -> V | None:
        """What an earlier run kept about this change or issue."""
        return self.lane.note(kind, self.subject)

    def keep(self, note: Value) -> None:
        """Saved with the step, or not at all."""
        self.lane.keep(note, self.subject)

    def forget(self, kind: type[Value]) -> None:
        self.lane.forget(kind, self.subject)

    @property
    def root(self) -> Run:
        """The run that pays, and that people hear from."""
        return self._lineage[0]

    # The world

    @property
    def config(self) -> RepoConfig:
        return self.repository.config

    @property
    def writes(self) -> Writes:
        return self.repository.writes(wary=bool(self.root.retries or self.root.report_tries))

    @property
    def change(self) -> Change:
        """As read when the run woke, or by the last `confirm_head`."""
        if self._change is None:
            raise NeedsPerson(f"The step `{self.run.step}` works only on a {self.forge.dialect.noun}.")
        return self._change

    @property
    def fork(self) -> bool:
        return self._change is not None and self._change.fork

    @property
    def head(self) -> str:
        return self.need(Head).sha

    @property
    def draft(self) -> Draft | None:
        """The commit that we have made on `head` and not pushed."""
        draft = self.latest(Draft)
        return draft if draft and draft.commit and draft.base == self.head else None

    @property
    def code(self) -> Code:
        if self.head not in self._codes:
            target = self._change.target if self._change else self.subject.branch
            self._codes[self.head] = Code(
                self.services, self.forge, self._stack, self.head, target, self.draft
            )
        return self._codes[self.head]

    async def start(self, workflow: str, subject: Subject, *inputs: Value, run: str = "") -> None:
        """`run` is the id to give it, where the caller needs to know that."""
        outputs = tuple(map(Output.of, inputs))
        await self.services.lanes.send([Signal("start", subject, self.now(), "", workflow, outputs, run=run)])

    async def confirm_head(self, *, reread: bool = True) -> str:
        """Raises `Superseded` unless the branch is at `head`, or at our draft. Returns which commit."""
        if self.subject.apart:
            return self.head  # it has only set out from the branch, which is free to move on
        if self._change is None:
            actual = await self._branch_head()
        else:
            if reread:
                self._change = await self.forge.change(self._change.number)
            if self._change.state != "open":
                raise Moot(f"The {self.forge.dialect.noun} was {self._change.state}.")
            actual = self._change.head
            if actual != self.head and not self.fork:
                # A change shows a push some time after its branch does.
                actual = await self._branch_head()
                self._change = replace(self._change, head=actual)
        if actual != self.head and not await self.is_draft(actual):
            raise Superseded(f"There is a newer push, {actual[:7]}.")
        return actual

    async def _branch_head(self) -> str:
        branch = await self.forge.branch(self.subject.branch)
        if branch is None and not self.subject.apart:
            raise Moot("The branch is gone.")
        return branch.head if branch else ""  # an empty repository's issues can still be answered

    async def is_draft(self, commit: str) -> bool:
        """By content too: the forge chooses the id of a commit that it signs for us."""
        draft = self.draft
        if draft is None or commit == draft.commit:
            return draft is not None
        clone = await self.code.clone()
        await clone.fetch(commit)
        return await clone.tree(commit) == draft.tree and await clone.is_ancestor(draft.base, commit)


Opener = Callable[[], Awaitable[Context]]

"""Starts each task as soon as it can run, in a checkout of its own, and stacks one commit for each."""

import asyncio
from collections.abc import Sequence
from graphlib import CycleError

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, listed
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.steps.checkout import current_commit
from workers.steps.drafts import make_draft
from workers.tasks.implementing import implement
from workers.tasks.ordering import MAX_AT_ONCE, in_order, next_wave, outside
from workers.tasks.values import Implemented, Task, TaskCommit, TaskList, TaskNotes, TaskResult
from workers.values import Draft

MAX_SUMMARIES_CHARS = 4000
"""For all of a list's tasks, since the run keeps them again after every commit."""


@action("work-on-tasks", "more", "finished", "blocked", slow=True)
async def work_on_tasks(context: Context, arguments: Arguments) -> Done:
    """Does tasks side by side until none is under way. What was finished beside a blocked task is kept."""
    lists, before = len(context.all(TaskList)), context.latest(Implemented)
    try:
        tasks = in_order(context.need(TaskList).tasks)
    except (KeyError, CycleError):
        raise BadInput(
            "The tasks depend on each other in a cycle, or on a task that is not listed."
        ) from None
    progress = replace(before, blocker="") if before and before.lists == lists else Implemented(lists)
    if progress != before:
        context.run.record("listed", [progress], context.now())
    progress = await _Pool(context, tasks, progress).drain()
    if progress.blocker:
        return Done("blocked", note=progress.blocker)
    return Done("more" if len(progress.commits) < len(tasks) else "finished")


class _Pool:
    """Each result is saved as it comes, so that no interruption has a finished task done again."""

    def __init__(self, context: Context, tasks: Sequence[Task], progress: Implemented) -> None:
        self._context, self._tasks, self._progress = context, tasks, progress
        self._places = {task.title: place for place, task in enumerate(tasks)}
        self._running: dict[int, asyncio.Task[TaskResult]] = {}
        """By the number of their checkout. Each is named by its task's title."""
        self._finished = {one.title: one for one in context.all(TaskResult) if one.title in progress.waiting}
        """And not yet committed."""
        self._faults: list[BaseException] = []

    async def drain(self) -> Implemented:
        clone, records = await self._context.code.clone(), self._context.services.records
        for result in self._finished.values():
            await clone.unbundle(await records.blob(result.bundle))
        try:
            self._launch()  # first, so that work kept from before an interruption still waits its turn
            await self._commit_what_is_due()
            self._launch()
            while self._running:
                await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
                self._collect()
                await self._commit_what_is_due()
                await self._keep_what_waits()
                if self._running:  # otherwise the step ends, which lets the run be paused or yield its turn
                    await self._context.save()
                    self._launch()
        finally:
            for work in self._running.values():
                work.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)
        if self._faults:
            raise self._faults[0]
        return self._progress

    def _startable(self, *, if_committed: bool = False) -> list[Task]:
        done = {one.title for one in self._progress.commits}
        finished = set(self._finished)
        begun = finished | {work.get_name() for work in self._running.values()}
        return next_wave(
            self._tasks, done | finished if if_committed else done, self._progress.collided, begun
        )

    def _launch(self) -> None:
        # After a fault those under way finish, as their turns are already being paid for.
        if self._faults or self._progress.blocker or any(work.done() for work in self._running.values()):
            return
        free = (number for number in range(MAX_AT_ONCE) if number not in self._running)
        for task, number in zip(self._startable(), free, strict=False):
            work = self._implement(task, number, current_commit(self._context))
            self._running[number] = asyncio.create_task(work, name=task.title)

    async def _implement(self, task: Task, checkout: int, start: str) -> TaskResult:
        context, run = self._context, self._context.run
        own = Run.start(f"{run.id}.{checkout + 1}", run.workflow, (), context.now())
        own.step = run.step
        run.record("task", (), context.now(), f"Implementing {code(task.title)}.")
        try:
            return await implement(
                (context.beside(checkout) if checkout else context).enter(own), task, start
            )
        finally:
            run.history += own.history[1:]

    def _collect(self) -> None:
        for number, work in [*self._running.items()]:
            if not work.done():
                continue
            del self._running[number]
            progress = self._progress
            if fault := work.exception():
                self._faults.append(fault)
            elif (result := work.result()).blocker:
                blocker = paragraphs(progress.blocker, f"The task {code(result.title)} {result.blocker}")
                self._record(replace(progress, blocker=blocker), TaskNotes(progress.lists, result.notes))
            else:
                self._finished[result.title] = result

    async def _commit_what_is_due(self) -> None:
        """Commits keep the list's order, unless that would keep another task from starting."""
        first = min(
            (self._places[work.get_name()] for work in self._running.values()), default=len(self._tasks)
        )
        needed = bool(self._running) and self._startable(if_committed=True) != self._startable()
        for title in sorted(self._finished, key=self._places.__getitem__):
            if needed or self._places[title] < first:
                await self._commit(self._finished.pop(title))

    async def _commit(self, result: TaskResult) -> None:
        context, title = self._context, result.title
        progress = replace(
            self._progress, waiting=tuple(one for one in self._progress.waiting if one != title)
        )
        if (draft := await _stack(context, result)) is None:
            note = f"{code(title)} collided with a task done beside it, and was done again."
            self._record(
                replace(progress, collided=(*progress.collided, title)), TaskNotes(progress.lists, (note,))
            )
            return
        # The commit is ours, whatever the agent claims, and its files are read back from git.
        changed = await (await context.code.clone()).diff(result.start, result.commit)
        notes = result.notes
        if strays := outside(self._tasks[self._places[title]].surface, [file.path for file in changed]):
            notes += (f"{code(title)} also changed {listed(strays)}, outside its surface.",)
        commit = TaskCommit(title, draft.commit, result.summary[: MAX_SUMMARIES_CHARS // len(self._tasks)])
        progress = replace(progress, commits=(*progress.commits, commit), unrun=progress.unrun + result.unrun)
        self._record(
            progress, draft, TaskNotes(progress.lists, notes), note=f"Committed {draft.commit[:7]} {title}"
        )

    async def _keep_what_waits(self) -> None:
        clone, records = await self._context.code.clone(), self._context.services.records
        for title, result in self._finished.items():
            if title not in self._progress.waiting:
                bundle = await records.put_blob(await clone.bundle(result.commit, [result.start]))
                progress = replace(self._progress, waiting=(*self._progress.waiting, title))
                self._record(progress, replace(result, bundle=bundle))

    def _record(self, progress: Implemented, *more: Value, note: str = "") -> None:
        self._progress = progress
        self._context.run.record("task", [progress, *more], self._context.now(), note)


async def _stack(context: Context, result: TaskResult) -> Draft | None:
    """None if the task's edits conflict with what was committed meanwhile, or add nothing to it."""
    clone, tip = await context.code.clone(), current_commit(context)
    if tip == result.start:
        tree: str | None = await clone.tree(result.commit)
    else:
        tree = await clone.reapply(result.start, result.commit, tip)
    if tree is None or (context.draft and tree == context.draft.tree):
        return None
    return await make_draft(context, tree, result.title, result.summary, on_top=True)

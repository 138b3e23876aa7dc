"""Keeps what a step does to the files, as one more commit on the run's draft."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.git.repository import path_text
from pipeline_worker.sandbox.inplace import Look
from pipeline_worker.text.markdown import code, listed
from workers.context import Context
from workers.local.values import in_place
from workers.steps.checkout import current_commit
from workers.steps.drafts import make_draft

COLLIDED = "Its edits collide with those of a step that ran beside it, and were dropped."


@dataclass
class Bench:
    context: Context
    start: str
    """The commit that the step sets out from."""
    before: Look | None
    """The user's own folder, if the step works there."""
    changed: bool = False

    async def keep(self, summary: str) -> bool:
        """False if the edits collide with those that another step has made meanwhile."""
        context, clone = self.context, await self.context.code.clone()
        async with await context.once("drafting", _lock):
            tree: str | None = await (await context.code.checkout()).snapshot()
            self._note_what_no_patch_holds()
            if tree is None or tree == await clone.tree(self.start):
                context.code.showing = self.start
                return True
            if (latest := current_commit(context)) != self.start and not in_place(context):
                tree = await clone.reapply(self.start, tree, latest)
            if tree is None:
                return False
            # Nothing is pushed from a folder, where a stack of commits would only slow each later step.
            draft = await make_draft(context, tree, summary, on_top=not in_place(context))
            # On the root and at once, so that the steps beside this one build on it.
            context.root.record("drafted", [draft], context.now())
        context.code.showing, self.changed = current_commit(context), True
        return True

    def _note_what_no_patch_holds(self) -> None:
        context, folder = self.context, self.context.code.own_folder
        if self.before and folder and folder.last:
            after = folder.last[0]
            held = {*after.held, *(name for name in self.before.held if name not in after.marks)}
            if names := [path_text(name) for name in after.changed_since(self.before) if name not in held]:
                note = (
                    f"Changed, but in no patch of mine, as the file or folder is too large: {listed(names)}"
                )
                context.run.record("unheld", (), context.now(), note)
                self.changed = True


@dataclass
class _Writers:
    """How many steps that may write have begun and ended."""

    begun: int = 0
    ended: int = 0


@asynccontextmanager
async def bench_for(context: Context, *, writes: bool) -> AsyncIterator[Bench]:
    """Steps that run side by side get a checkout each, except in the user's own folder."""
    if (folder := context.code.own_folder) is None:
        async with nullcontext(context) if context.run is context.root else context.own_checkout() as own:
            yield Bench(own, current_commit(context), None)
        return
    clone, writers = await context.code.clone(), await context.once("writers", _no_writers)
    ended = writers.ended
    writers.begun += writes
    try:
        before = await folder.look(clone)
        yield Bench(context, current_commit(context), before)
    finally:
        writers.ended += writes
    # Beside a step that may write, nobody can tell whose doing a change is.
    if (
        not writes
        and (changed := (await folder.look(clone)).changed_since(before))
        and writers.begun == ended
    ):
        names = listed([*map(path_text, changed)])
        # Not a failure that is tried again, as the second attempt would find its edits made and pass.
        raise NeedsPerson(
            f"The step {code(context.run.step)} may only read, but {names} changed as it ran. "
            "I have undone nothing, in case that was you. If it is output, name it in .gitignore."
        )


def title_of(context: Context) -> str:
    step = context.run.workflow.step(context.run.step)
    return step.title or step.id


async def _no_writers() -> _Writers:
    return _Writers()


async def _lock() -> asyncio.Lock:
    return asyncio.Lock()

"""Keeps what a step does to the files, as one more commit on the run's draft."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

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
    changed: bool = False

    async def keep(self, summary: str) -> bool:
        """False if the edits collide with those that another step has made meanwhile."""
        context, clone = self.context, await self.context.code.clone()
        async with await context.once("drafting", _lock):
            tree: str | None = await (await context.code.checkout()).snapshot()
            if tree is None or tree == await clone.tree(self.start):
                context.code.showing = self.start
                return True
            if (latest := current_commit(context)) != self.start and not in_place(context):
                tree = await clone.reapply(self.start, tree, latest)
            if tree is None:
                return False
            draft = await make_draft(context, tree, summary, on_top=True)
            # On the root and at once, so that the steps beside this one build on it.
            context.root.record("drafted", [draft], context.now())
        context.code.showing, self.changed = current_commit(context), True
        return True


@asynccontextmanager
async def bench_for(context: Context) -> AsyncIterator[Bench]:
    """Steps that run side by side get a checkout each, except in the user's own folder."""
    shares = context.run is context.root or in_place(context)
    async with nullcontext(context) if shares else context.own_checkout() as own:
        yield Bench(own, current_commit(context))


def title_of(context: Context) -> str:
    step = context.run.workflow.step(context.run.step)
    return step.title or step.id


async def _lock() -> asyncio.Lock:
    return asyncio.Lock()

"""An agent's finished turn, kept until its step is saved, so that no crash makes us pay for it again."""

import hashlib
from dataclasses import dataclass
from itertools import count
from typing import Self

from pipeline_worker.agents.protocol import Answer, TurnResult
from pipeline_worker.model import Value
from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.store.records import DAY
from workers.context import Context
from workers.steps.checkout import current_commit

KEPT_SECONDS = 3 * DAY


class FinishedTurn(Value):
    answer: str | None
    text: str
    truncated: bool
    taken: bytes
    """What the run puts on record of it, as JSON."""
    tree: str = ""
    bundle: str = ""
    """Holds `tree`, the files as the agent left them."""


@dataclass(frozen=True)
class Slot:
    """Where one turn of one visit to a step is kept."""

    context: Context
    key: str

    @classmethod
    async def of(cls, context: Context, *asked: object) -> Self:
        """A step that asks something else after a crash gets a new turn, and so does one that asks twice."""
        root, run = context.root, context.run
        visit = (run.id, run.step, run.visits.get(run.step), root.since, current_commit(context))
        digest = hashlib.sha256(repr((visit, asked)).encode(errors="replace")).hexdigest()

        async def counter() -> "count[int]":
            return count()

        return cls(context, f"{digest}-{next(await context.once(digest, counter))}")

    async def finished(self) -> FinishedTurn | None:
        return await self.context.services.records.recall(self.context.subject.repo, self.key, FinishedTurn)

    async def keep(self, result: TurnResult[Answer], taken: bytes, edited: Checkout | None) -> None:
        records, head, tree, bundle = self.context.services.records, self.context.head, "", ""
        if edited:
            tree = await edited.snapshot()
            commit = await edited.clone.stand_in(tree, head)
            bundle = await records.put_blob(await edited.clone.bundle(commit, [head]), KEPT_SECONDS + DAY)
        answer = result.answer.model_dump_json(by_alias=True, exclude_unset=True) if result.answer else None
        turn = FinishedTurn(answer, result.text, result.truncated, taken, tree, bundle)
        await records.remember(self.context.subject.repo, self.key, turn, KEPT_SECONDS)

    async def restore(
        self, turn: FinishedTurn, shape: type[Answer], workspace: Checkout
    ) -> TurnResult[Answer]:
        if turn.tree:
            await workspace.clone.unbundle(await self.context.services.records.blob(turn.bundle))
            await workspace.switch(turn.tree)
        answer = None if turn.answer is None else shape.model_validate_json(turn.answer)
        return TurnResult(answer, turn.text, turn.truncated)

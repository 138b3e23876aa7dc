"""Keeps the worker's own secrets out of what a run stores for people to read."""

import asyncio
from collections.abc import Awaitable, Collection
from dataclasses import replace
from typing import Any

from pipeline_worker.agents.protocol import Answer, TurnResult
from pipeline_worker.errors import Problem
from pipeline_worker.text.secrets import mask_known
from workers.context import Context


async def masked_turn(turn: Awaitable[TurnResult[Answer]], secrets: Collection[str]) -> TurnResult[Answer]:
    """Covers the answer, the last message, and the words with which the agent may fail."""
    try:
        result = await turn
    except Problem as problem:
        problem.args = tuple(_masked(list(problem.args), secrets))
        raise
    answer = result.answer
    if answer and (masked := _masked(given := answer.model_dump(by_alias=True), secrets)) != given:
        answer = answer.model_validate(masked)
    return replace(result, answer=answer, text=mask_known(result.text, secrets))


def _masked(value: Any, secrets: Collection[str]) -> Any:
    match value:
        case str():
            return mask_known(value, secrets)
        case list() | tuple():
            return type(value)(_masked(item, secrets) for item in value)
        case dict():
            return {key: _masked(item, secrets) for key, item in value.items()}
    return value


async def patch_for_show(context: Context, patch: bytes) -> str:
    """The key of a patch that the guard has not passed, for a gate. Empty if the patch is."""
    text = await asyncio.to_thread(
        mask_known, patch.decode(errors="surrogateescape"), context.services.secrets()
    )
    return await context.services.records.put_blob(text.encode(errors="surrogateescape")) if patch else ""

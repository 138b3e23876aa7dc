"""Waiting out the usage limit of a person's own login."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from pipeline_worker.agents.programs.limits import UsageSpent
from pipeline_worker.errors import NotNow, Problem
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.steps.holds import people_to_call

MARGIN_SECONDS = 60
"""Programs round the time that they name."""


def _key(agent: str) -> str:
    return f"pw:usage-limit:1:{agent}"


async def wait_while_spent(context: Context, agent: str) -> None:
    """Before a turn. One run's finding holds back all others, and each goes on by itself."""
    if context.services.settings.poll.as_user:
        until = float(await context.services.shelf.get(_key(agent)) or 0)
        if until > context.now():
            raise await _pause(context, agent, until)


@asynccontextmanager
async def pausing_at_usage_limit(context: Context, agent: str) -> AsyncIterator[None]:
    try:
        yield
    except UsageSpent as spent:
        if not context.services.settings.poll.as_user:
            raise
        seconds = spent.seconds + MARGIN_SECONDS
        until = context.now() + seconds
        await context.services.shelf.put(_key(agent), str(until).encode(), seconds)
        raise await _pause(context, agent, until) from None


async def _pause(context: Context, agent: str, until: float) -> NotNow:
    when = datetime.fromtimestamp(until, UTC).strftime("%Y-%m-%d %H:%M UTC")
    reason = f"The usage limit of {code(agent)} has been reached. I will try again by myself at {when}."
    if thread := context.subject.thread:
        with suppress(Problem):  # a courtesy, which must not cost the wait
            await context.writes.ensure_comment(
                thread,
                f"usage-limit:{context.root.id}",
                f"**Paused.** {reason} No command is needed; `@pipeline-worker stop` gives the work up.",
                issue=bool(context.subject.issue),
                notify=people_to_call(context) if context.subject.issue else (),
            )
    return NotNow(reason, until)

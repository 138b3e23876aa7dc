"""Counts fix attempts on the lane, where only a person can renew them."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from workers.context import Context
from workers.steps.push import Suggesting
from workers.values import Attempts, Draft, Tried


class Attempt(Value):
    number: int
    limit: int


def attempts(context: Context) -> Attempts:
    return context.lane.note(Attempts) or Attempts()


def count_attempt(context: Context, draft: Draft, explanation: str) -> None:
    """Only once work has been done: a bad key or an outage uses up nothing."""
    so_far = attempts(context)
    tried = (
        [Tried(draft.patch, draft.base, f"{draft.summary}. {explanation}"[:600], draft.files)]
        if draft.commit
        else []
    )
    context.lane.keep(Attempts(max(so_far.used, context.need(Attempt).number), (*so_far.tried, *tried)))


@action("begin-attempt")
async def begin_attempt(context: Context, arguments: Arguments) -> Done:
    most = context.services.settings.limits.attempts
    limit, used = min(context.config.ci.attempts or most, most), attempts(context).used
    if used >= limit:
        raise NeedsPerson(
            f"I have used {limit} of {limit} attempt{'s' * (limit > 1)}, and the failure is still there."
        )
    reason = await _why_only_suggest(context)
    return Done("done", Attempt(used + 1, limit), *[Suggesting(reason)] * bool(reason))


async def _why_only_suggest(context: Context) -> str:
    if context.subject.number is None:
        return ""
    if context.config.ci.fix == "suggest":
        return "this repository sets `ci.fix: suggest`"
    author = context.change.author
    ours = author.id == (await context.forge.identity()).user.id
    if context.request is None and not ours and await context.forge.is_bot(author):
        return "another bot opened this, and a push of mine would run its code with more privilege"
    return ""

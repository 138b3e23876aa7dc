"""Counts fix attempts on the lane, where only a person can renew them."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from workers.ci import messages, score
from workers.context import Context
from workers.steps.push import Suggesting
from workers.trust import is_our_own
from workers.values import Attempts, Draft, OutOfAttempts, Tried

MAX_ACCOUNT_CHARS = 600


class Attempt(Value):
    number: int
    limit: int
    made: bool = False

    @property
    def used(self) -> int:
        return self.number if self.made else self.number - 1


def _on_lane(context: Context) -> Attempts:
    return context.lane.note(Attempts) or Attempts()


def tried_patches(context: Context) -> dict[str, Tried]:
    """The lane's, and this run's own: `continue` renews the count, and is no reason to repeat a patch."""
    return {one.patch: one for one in (*context.all(Tried), *_on_lane(context).tried)}


def count_attempt(context: Context, draft: Draft, explanation: str) -> None:
    """Only once work has been done: a bad key or an outage uses up nothing."""
    so_far, attempt = _on_lane(context), context.need(Attempt)
    # After a renewal in mid-attempt, this one is the first again.
    number = min(attempt.number, so_far.used + 1)
    account = f"{draft.summary}. {explanation}"[:MAX_ACCOUNT_CHARS]
    tried = [Tried(draft.patch, draft.base, account, draft.files)] if draft.commit else []
    context.lane.keep(Attempts(max(so_far.used, number), (*so_far.tried, *tried)))
    context.run.record("counted", [replace(attempt, number=number, made=True), *tried], context.now())


@action("begin-attempt")
async def begin_attempt(context: Context, arguments: Arguments) -> Done:
    """Begins a CI fix attempt, or pauses if `ci.attempts` are used up."""
    most = context.services.settings.limits.attempts
    limit, used = min(context.config.ci.attempts or most, most), _on_lane(context).used
    if used >= limit:
        context.root.record("spent", [OutOfAttempts(context.root.resumes)], context.now())
        raise NeedsPerson(messages.attempts_used(limit))
    outputs = [Attempt(used + 1, limit), *score.attempted(context)]
    if reason := await _why_only_suggest(context):
        return Done("done", *outputs, Suggesting(reason))
    return Done("done", *outputs)


async def is_our_change(context: Context) -> bool:
    return await is_our_own(context.forge, context.change)


async def _why_only_suggest(context: Context) -> str:
    if context.subject.number is None:
        return ""
    if context.config.ci.fix == "suggest":
        return "this repository sets `ci.fix: suggest`"
    if context.request or await is_our_change(context):
        return ""
    if await context.forge.is_bot(context.change.author):
        return "another bot opened this, and a push of mine would run its code with more privilege"
    return ""

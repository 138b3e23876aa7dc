"""The issue as it is now, and the part of it that agents may read."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from pipeline_worker.engine.action import Wait
from pipeline_worker.errors import Moot, NeedsPerson
from pipeline_worker.forge.markers import is_ours, key_of
from pipeline_worker.model import Comment, Issue, User, Value
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.records import DAY
from pipeline_worker.text.shown import as_shown
from pipeline_worker.text.wording import cut_middle, paragraphs
from workers.context import Context
from workers.issues.values import AgreedPlan, Heard, IssueText, Origin, Stage
from workers.routing.commands import names_of, parse_command
from workers.runs import active_runs
from workers.steps.sections import section
from workers.trust import is_writer

V = TypeVar("V", bound=Value)

MAX_TEXT_CHARS = 70_000
MAX_COMMENT_CHARS = 20_000
MAX_CONVERSATION_CHARS = 80_000
LOOK_SECONDS = 900
SAID, ANSWER = "said:", "answer:"
"""How the keys of our comments begin, for those that are part of the conversation."""


def number_of(context: Context) -> int:
    if context.subject.issue is None:
        raise Moot(f"The step `{context.run.step}` works only on an issue.")
    return context.subject.issue


def current_issue(context: Context) -> Awaitable[Issue]:
    """Read once for each step. Its text may be anybody's by now, so it is not for prompts."""

    async def read() -> Issue:
        if (issue := await context.forge.issue(number_of(context))) is None:
            raise Moot("The issue is gone, or has been made confidential.")
        return issue

    return context.once(("issue", context.run.step, context.run.since), read)


def kept(context: Context, kind: type[V]) -> V:
    """A note that an earlier step must have left. A user's workflow may put the steps in any order."""
    if (note := context.note(kind)) is None:
        raise NeedsPerson(
            f"The step `{context.run.step}` needs the {kind.__name__} that an earlier step keeps."
        )
    return note


def relative(context: Context, number: int) -> Subject:
    return replace(context.subject, issue=number)


async def note_of(context: Context, subject: Subject, kind: type[V]) -> V | None:
    """Another lane's note. We are woken at the next news of it."""
    await context.services.lanes.follow(context.subject, subject)  # before reading, so as to miss nothing
    return (await context.services.lanes.peek(subject)).note(kind, subject)


async def was_stopped(context: Context, number: int) -> bool:
    """Whether work on that issue has been given up, short of a merge or a close."""
    subject = relative(context, number)
    stage = await note_of(context, subject, Stage)
    runs = active_runs(await context.services.lanes.peek(subject), subject)
    return not (stage and stage.final) and not any(run.workflow.name == "implement" for run in runs)


async def tell_relatives(context: Context) -> None:
    await context.save()
    await context.services.lanes.wake_followers(context.subject)


def next_look(context: Context) -> float:
    """Webhooks wake a run. Looking now and then, ever less often, makes up for lost ones."""
    now = context.now()
    return now + min(max(LOOK_SECONDS, now - context.run.since), DAY)


def waiting(context: Context, why: str) -> Wait:
    """`why` is Markdown, for the status comment."""
    return Wait(next_look(context), note=why)


async def conversation(context: Context) -> list[Comment]:
    """Our own answers, and what people with write access have said other than commands."""
    us = (await context.forge.identity()).user
    comments = await context.forge.comments(number_of(context), issue=True)

    async def counts(comment: Comment) -> bool:
        if is_ours(comment, us):
            return key_of(comment).startswith((SAID, ANSWER))
        command = parse_command(comment.body, names_of(us), on_issue=True)
        if comment.internal or (command and command.verb not in ("ask", "deny")):
            return False
        author = comment.author
        return await context.once(("writer", author.id), lambda: is_writer(context.forge, author))

    counted = await asyncio.gather(*map(counts, comments))
    return [comment for comment, keep in zip(comments, counted, strict=True) if keep]


async def unheard(context: Context) -> list[Comment]:
    """What writers have said since an agent last read the conversation, and has had no answer."""
    us, said = (await context.forge.identity()).user, await conversation(context)
    heard = (context.latest(Heard) or Heard(())).ids
    ours = {key_of(comment) for comment in said if is_ours(comment, us)}
    return [
        comment
        for comment in said
        if not is_ours(comment, us)
        and comment.ref.id not in heard
        and f"{ANSWER}issue-{comment.ref.id}" not in ours
    ]


async def material(context: Context) -> tuple[str, Heard]:
    """All that an agent is told of the issue."""
    us, said = (await context.forge.identity()).user, await conversation(context)
    brief, origin, plan = context.need(IssueText), context.note(Origin), context.note(AgreedPlan)
    text = paragraphs(
        section(f"Issue #{number_of(context)}, which a maintainer has asked you to take up", _text(brief)),
        section("The larger issue that it is one part of, as background", origin.background)
        if origin
        else "",
        section("The plan that the maintainers have agreed to", plan.text) if plan else "",
        section("The maintainers' conversation on it, oldest first", _transcript(said, us)),
        brief.instructions and f"## A maintainer's instructions\n\n{brief.instructions}",
    )
    return text, Heard(tuple(comment.ref.id for comment in said))


def _text(brief: IssueText) -> str:
    return cut_middle(paragraphs(brief.title, brief.description), MAX_TEXT_CHARS)


def _transcript(said: Sequence[Comment], us: User) -> str:
    def entry(comment: Comment) -> str:
        who = "you, earlier" if is_ours(comment, us) else comment.author.login
        # A writer who quotes somebody copies what that person has hidden too.
        return f"{who}:\n{cut_middle(as_shown(comment.body).strip(), MAX_COMMENT_CHARS)}"

    return cut_middle(paragraphs(*map(entry, said)), MAX_CONVERSATION_CHARS)

"""Whose issues and changes are worked on, and whose name calls us, when polling with a person's token."""

from pipeline_worker.engine.action import Action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Issue, User
from pipeline_worker.settings.polling import PollSettings
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.routing.situation import Situation

NOTICES = ("config", "refusal", "withdraw-approval", "cancel-merge")
"""Workflows that run no agent and no code."""


def may_be_a_person(settings: PollSettings, us: User) -> bool:
    """Whether people may mean the token's owner by our login, and not the bot."""
    return settings.enabled and not us.bot and us.login != "pipeline-worker"


async def why_not_allowed(situation: Situation) -> str:
    repository = situation.repository
    return await _objection(
        repository.services.settings.poll, repository.forge, situation.change or situation.issue
    )


async def _objection(settings: PollSettings, forge: Forge, topic: Change | Issue | None) -> str:
    if (
        topic is None
        or settings.allows(topic.author.login)
        or topic.author.id == (await forge.identity()).user.id
    ):
        return ""
    return f"its author, {code(topic.author.login)}, is not one of the operator's `poll.allowed_authors`"


async def admit(context: Context, action: Action[Context]) -> None:
    """Routing has refused these already. This holds for whatever else can start a run."""
    settings, subject = context.services.settings.poll, context.subject
    if not settings.restricted or context.root.workflow.name in NOTICES:
        return
    topic: Change | Issue | None = context.change if subject.number else None
    if number := subject.issue:
        topic = await context.once(("allowed", number), lambda: context.forge.issue(number))
    if reason := await _objection(settings, context.forge, topic):
        raise NeedsPerson(f"I do not work on this: {reason}.")

"""From a comment to a command: who wrote it, what it says now, and whether they may ask."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from pipeline_worker.errors import Problem
from pipeline_worker.events import Event
from pipeline_worker.forge.markers import is_ours
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Comment, CommentRef, User
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Signal, SignalKind, Subject
from workers.custom.shelf import look_for_workflows
from workers.feature import Place, Verb
from workers.polling.authors import may_be_a_person, why_not_allowed
from workers.repository import Repository
from workers.routing import messages
from workers.routing.commands import Command, mentions_us, names_of, parse_command
from workers.routing.issues import issue_situation
from workers.routing.situation import Situation, subject_for
from workers.services import Services
from workers.trust import is_writer
from workers.values import Request

CONTROLS: dict[str, SignalKind] = {
    "stop": "stop",
    "abandon": "stop",
    "continue": "continue",
    "allow": "decide",
    "apply": "decide",
    "approve": "decide",
    "deny": "decide",
}


async def route_comment(
    services: Services, verbs: Mapping[str, Verb], event: Event, retry: bool
) -> list[Signal]:
    forge, ref = services.forges.open(event.repo), event.comment
    us = (await forge.identity()).user
    heard = await _wakings(services, event, us)
    if ref is None or not mentions_us(event.text, us):
        return heard
    comment, situation, actor_may = await asyncio.gather(
        forge.comment(ref),
        (issue_situation if event.issue else _change_situation)(services, event, ref.number, retry),
        is_writer(forge, event.actor),
    )
    if situation is None:
        return []
    if comment is None:
        await situation.ignore("a comment", "it was deleted before I read it")
    elif is_ours(comment, us):
        pass  # nothing that we post is a command
    elif reason := await _why_not_a_command(forge, comment):
        await situation.ignore(messages.comment_by(comment), reason)
    elif (command := parse_command(comment.body, names_of(us), on_issue=bool(event.issue))) is None:
        await situation.ignore(
            messages.comment_by(comment), "it mentions me in passing, or in a quote or code"
        )
    elif _is_for_a_person(services, us, comment, command):
        await situation.ignore(messages.comment_by(comment), "it names the token's owner, and no command")
    elif (
        actor_may
        if event.actor and event.actor.id == comment.author.id
        else await is_writer(forge, comment.author)
    ):
        await _obey(situation, verbs, comment, command)
    else:
        await _refuse(situation, comment)
    return [*situation.signals, *heard]


def _is_for_a_person(services: Services, us: User, comment: Comment, command: Command) -> bool:
    """People who talk to the token's owner must not get our answer under that name."""
    if command.verb not in ("ask", "typo", "help") or not may_be_a_person(services.settings.poll, us):
        return False
    return parse_command(comment.body, ["pipeline-worker"]) is None


async def _wakings(services: Services, event: Event, us: User) -> list[Signal]:
    """A person's comment may be the answer or feedback that a run waits for. A bot's could start a loop."""
    actor = event.actor
    if actor and (actor.bot or (actor.id == us.id and (us.bot or event.ours))):
        return []
    subject = Subject(event.repo, event.branch, event.source or event.repo.id, event.number, event.issue)
    await services.lanes.wake_followers(subject)
    # GitHub names no branch with a top-level comment, so there only followers hear of it.
    return [Signal("wake", subject, event.received_at)] if event.issue or event.branch else []


async def _change_situation(services: Services, event: Event, number: int, retry: bool) -> Situation:
    forge = services.forges.open(event.repo)
    change, file, *_ = await asyncio.gather(
        forge.change(number),
        forge.read_file(CONFIG_FILE),
        forge.default_branch(),  # the adapter keeps it, which saves the run a round trip
        look_for_workflows(services, forge),
    )
    subject = subject_for(event.repo, change)
    return Situation(event, Repository(services, subject, file), change, subject, retry)


async def _why_not_a_command(forge: Forge, comment: Comment) -> str:
    if await forge.is_bot(comment.author):
        return "bots cannot command me"
    if comment.edited:
        return "it has been edited; write a new one"
    return "it is internal, and my answer would be public" if comment.internal else ""


async def _refuse(situation: Situation, comment: Comment) -> None:
    """One refusal for each change, so that nobody can make us fill a thread."""
    restricted = situation.repository.services.settings.poll.restricted
    reason = "they have no write access" + ", or are not in `poll.allowed_authors`" * restricted
    await situation.ignore(messages.comment_by(comment), reason)
    situation.notice("refusal", messages.NOT_ALLOWED if restricted else messages.NOT_A_WRITER)


async def _obey(situation: Situation, verbs: Mapping[str, Verb], comment: Comment, command: Command) -> None:
    ref, repository = comment.ref, situation.repository
    id = f"{ref.place}-{ref.id}"
    request = Request(
        id,
        command.verb,
        comment.author,
        command.text,
        tuple(command.flags),
        ref,
        comment.created_at,
        situation.event.received_at,
    )
    if situation.retry and id in (await repository.services.lanes.peek(situation.subject)).obeyed:
        # An earlier try passed it on. What we would answer now may be its doing, as after a `merge`.
        await _react(repository.forge, ref)
        return
    if answer := await _immediate_answer(situation, verbs, command) or await act_on(
        situation, verbs, request
    ):
        await _react(repository.forge, ref)
        await repository.writes(situation.retry).ensure_answer(
            ref, f"answer:{id}", answer, start_thread=False
        )
        return
    await situation.record(f"Took `{command.verb}` from {messages.comment_by(comment)}.")
    # The work starts while the reaction is on its way. Should routing be repeated, the lane knows the id.
    await repository.services.lanes.send(situation.signals)
    situation.signals.clear()
    await _react(repository.forge, ref)


async def act_on(situation: Situation, verbs: Mapping[str, Verb], request: Request) -> str:
    """Add the signals that a writer's request calls for. Returns an answer instead, if it has one at once."""
    if kind := CONTROLS.get(request.verb):
        situation.signal(kind, request=request, renews=kind == "continue")
        return ""
    verb = verbs.get(request.verb)
    if verb is None:
        return f"`{request.verb}` is not available."
    if _place(situation) not in verb.places:
        return messages.wrong_place(request.verb, verb.places, situation.repository.forge.dialect.noun)
    if verb.begin:
        return await verb.begin(situation, request)
    if verb.control:
        situation.signal("control", request=request)
    else:
        situation.signal("start", request=request, workflow=verb.workflow, renews=verb.renews)
    return ""


def _place(situation: Situation) -> Place:
    return "issue" if situation.subject.issue else "change"


async def _react(forge: Forge, ref: CommentRef) -> None:
    with suppress(Problem):  # a courtesy, which must not cost the answer
        await forge.react(ref)


async def _immediate_answer(situation: Situation, verbs: Mapping[str, Verb], command: Command) -> str:
    repository, change = situation.repository, situation.change
    if command.verb == "help":
        return messages.help({name: v.help for name, v in verbs.items() if _place(situation) in v.places})
    if command.verb == "typo":
        return messages.did_you_mean(command.text)
    if command.verb == "why":
        return messages.why(await repository.services.journal.about(situation.subject))
    if change and change.state != "open" and command.verb != "ask":
        return f"This {repository.forge.dialect.noun} is {change.state}, so I have left it alone."
    if command.verb != "stop" and (reason := await why_not_allowed(situation)):
        return f"I do not work on this: {reason}."
    if repository.problem and command.verb != "stop":
        return messages.bad_config(repository.problem)
    return ""

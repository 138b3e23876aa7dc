"""From a comment to a command: who wrote it, what it says now, and whether they may ask."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from pipeline_worker.errors import Problem
from pipeline_worker.events import Event
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.writes import key_of
from pipeline_worker.model import Comment, CommentRef
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Signal, SignalKind
from workers.feature import Verb
from workers.repository import Repository
from workers.routing import messages
from workers.routing.commands import Command, mentions_us, names_of, parse_command
from workers.routing.situation import Situation, subject_for
from workers.services import Services
from workers.trust import is_writer
from workers.values import Request

CONTROLS: dict[str, SignalKind] = {
    "stop": "stop",
    "continue": "continue",
    "allow": "decide",
    "apply": "decide",
}


async def route_comment(
    services: Services, verbs: Mapping[str, Verb], event: Event, retry: bool
) -> list[Signal]:
    forge, ref = services.forges.open(event.repo), event.comment
    us = (await forge.identity()).user
    if ref is None or not mentions_us(event.text, us):
        return []
    if ref.place == "issue":
        await services.journal.add("decision", event.repo, None, "Ignored a comment on an issue.")
        return []
    comment, change, file, actor_may, _ = await asyncio.gather(
        forge.comment(ref),
        forge.change(ref.number),
        forge.read_file(CONFIG_FILE),
        is_writer(forge, event.actor),
        forge.default_branch(),  # the adapter keeps it, which saves the run a round trip
    )
    repository = Repository(services, event.repo, change.number, file)
    situation = Situation(event, repository, change, subject_for(event.repo, change), retry)
    if comment is None:
        await situation.ignore("a comment", "it was deleted before I read it")
    elif comment.author.id == us.id and (us.bot or key_of(comment)):
        pass  # nothing that we post is a command
    elif reason := await _why_not_a_command(forge, comment):
        await situation.ignore(messages.comment_by(comment), reason)
    elif (command := parse_command(comment.body, names_of(us))) is None:
        await situation.ignore(
            messages.comment_by(comment), "it mentions me in passing, or in a quote or code"
        )
    elif (
        actor_may
        if event.actor and event.actor.id == comment.author.id
        else await is_writer(forge, comment.author)
    ):
        await _obey(situation, verbs, comment, command)
    else:
        await _refuse(situation, comment)
    return situation.signals


async def _why_not_a_command(forge: Forge, comment: Comment) -> str:
    if await forge.is_bot(comment.author):
        return "bots cannot command me"
    if comment.edited:
        return "it has been edited; write a new one"
    return "it is internal, and my answer would be public" if comment.internal else ""


async def _refuse(situation: Situation, comment: Comment) -> None:
    """One refusal for each change, so that nobody can make us fill a thread."""
    await situation.ignore(messages.comment_by(comment), "they have no write access")
    situation.notice("refusal", messages.NOT_A_WRITER)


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
    if answer := await _immediate_answer(situation, verbs, command):
        await _react(repository.forge, ref)
        await repository.writes(situation.retry).ensure_answer(
            ref, f"answer:{id}", answer, start_thread=False
        )
        return
    if kind := CONTROLS.get(command.verb):
        situation.signal(kind, request=request, renews=kind == "continue")
    else:
        verb = verbs[command.verb]
        situation.signal("start", request=request, workflow=verb.workflow, renews=verb.renews)
    await situation.record(f"Took `{command.verb}` from {messages.comment_by(comment)}.")
    # The work starts while the reaction is on its way. Should routing be repeated, the lane knows the id.
    await repository.services.lanes.send(situation.signals)
    situation.signals.clear()
    await _react(repository.forge, ref)


async def _react(forge: Forge, ref: CommentRef) -> None:
    with suppress(Problem):  # a courtesy, which must not cost the answer
        await forge.react(ref)


async def _immediate_answer(situation: Situation, verbs: Mapping[str, Verb], command: Command) -> str:
    repository, change = situation.repository, situation.change
    if command.verb == "help":
        return messages.help({name: verb.help for name, verb in verbs.items()})
    if command.verb == "typo":
        return messages.did_you_mean(command.text)
    if command.verb == "why":
        subject = situation.subject
        return messages.why(await repository.services.journal.about(subject.repo, subject.number))
    if change and change.state != "open" and command.verb != "ask":
        return f"This {repository.forge.dialect.noun} is {change.state}, so I have left it alone."
    if repository.problem and command.verb != "stop":
        return messages.bad_config(repository.problem)
    return ""

"""What starts a review other than a command, and what takes an approval back."""

from contextlib import suppress

from pipeline_worker.errors import Problem
from pipeline_worker.model import Change, has_label
from pipeline_worker.text.markdown import code
from workers.polling.authors import may_be_a_person
from workers.review.approval import outdated, take_back
from workers.review.values import Approved, Rounds
from workers.routing.situation import Situation
from workers.trust import NO_WRITER, is_writer
from workers.values import Request


async def on_event(situation: Situation) -> None:
    change, event = situation.change, situation.event
    if change is None or event.kind not in ("opened", "pushed", "updated"):
        return
    # First, and without the repository's settings, which may be broken.
    await _withdraw(situation, change)
    if not await _on_request(situation, change) and event.kind != "updated":
        await _automatically(situation, change)


async def _withdraw(situation: Situation, change: Change) -> None:
    approved = await situation.note(Approved)
    if approved is None:
        return
    stale = approved != Approved(change.head, change.target)
    if stale:
        # At once, as the lane may be busy for minutes. The workflow makes sure of it.
        with suppress(Problem):
            await take_back(situation.repository, change.number, outdated(approved))
    if stale or situation.event.kind == "pushed":
        situation.signal("start", workflow="withdraw-approval")


async def _on_request(situation: Situation, change: Change) -> bool:
    """Whether a label or a reviewer request has started a review."""
    event, forge = situation.event, situation.repository.forge
    what = await _label_request(situation, change) or await _reviewer_request(situation)
    if not what:
        return False
    actor = event.actor
    if actor is None or not await is_writer(forge, actor):
        await situation.ignore(what, NO_WRITER)
        return False
    request = Request(f"review-{event.delivery}", "review", actor, received_at=event.received_at)
    await situation.start("review", f"of {what} from {code(actor.login)}", request=request)
    return True


async def _label_request(situation: Situation, change: Change) -> str:
    if not situation.event.labels:
        return ""
    label = situation.repository.config.review.label
    what = f"the label {code(label)}"
    if not has_label(situation.event.labels, label):
        await situation.ignore("a new label for review", f"`review.label` is {code(label)}")
    elif not has_label(change.labels, label):
        await situation.ignore(what, "it was taken off before I looked")
    else:
        return what
    return ""


async def _reviewer_request(situation: Situation) -> str:
    if not situation.event.reviewers:
        return ""
    us = (await situation.repository.forge.identity()).user
    own = [] if may_be_a_person(situation.repository.services.settings.poll, us) else [us.login]
    names = {
        name.removeprefix("@").casefold() for name in (*own, *situation.repository.config.review.reviewers)
    }
    if names.isdisjoint(map(str.casefold, situation.event.reviewers)):
        await situation.ignore("a reviewer request", "it names neither me nor one of `review.reviewers`")
        return ""
    return "a reviewer request"


async def _automatically(situation: Situation, change: Change) -> None:
    settings, what = situation.repository.config.review, f"{change.head[:7]} for review"
    if not settings.automatic:
        if situation.event.kind == "opened":  # once is enough for `why`
            await situation.ignore(what, "nobody has asked, and `review.automatic` is off")
    elif reason := await situation.why_not_unasked():
        await situation.ignore(what, reason)
    elif (await situation.note(Rounds) or Rounds()).used >= settings.max_rounds:
        await situation.ignore(what, f"I have done the {settings.max_rounds} that `review.max_rounds` allows")
    else:
        await situation.start("review", "this repository sets `review.automatic`")

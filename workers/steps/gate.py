"""A run waits for a person, whose word counts only for what was on show when they gave it."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from pipeline_worker.engine.action import Wait
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from pipeline_worker.standing import Consent, Offer, Status, consent_to, open_offer
from pipeline_worker.store.shelf import DAY
from workers.context import Context
from workers.values import Request

GATE_SECONDS = 7 * DAY
STALE = "That is no longer waiting for a decision. Look again at what is on show now."


class Shown(Value):
    digest: str
    forge_time: datetime
    our_time: float
    """The forge's clock has only whole seconds."""


def ask(context: Context, title: str, text: str, patch: str = "") -> Consent | Wait:
    """Put Markdown, and the patch with that key, before a person. A `Wait` until they have decided.

    All that the decision is about must be in them. Steps that run side by side take turns to ask.
    """
    run, root, now = context.run, context.root, context.now()
    # The visit is in it, so that no earlier decision can count for the same words.
    visit = (run.id, run.step, run.since, run.visits.get(run.step, 0), root.resumes)
    digest = hashlib.sha256(repr((*visit, title, text, patch)).encode()).hexdigest()
    if consent := consent_to(root, digest):
        return consent
    offered = (one for one in root.all(Offer) if one.digest == digest)
    offer = next(offered, Offer(digest, "approve", title, now + GATE_SECONDS))
    if now >= offer.until:
        raise NeedsPerson(f"Nobody decided on “{title}” in a week, and I never go on without a decision.")
    showing = open_offer(root)
    if showing == offer:
        return Wait(offer.until)
    outputs, note = (offer, Status(text, patch, digest)), f"Waiting for a decision on “{title}”."
    if run is root:
        return Wait(offer.until, *outputs, note=note)
    if showing and showing.until > now:
        return Wait(showing.until)
    root.record("waiting", outputs, now, note)  # people see and answer only the root
    return Wait(offer.until)


def decide(runs: Sequence[Run], request: Request, received_at: float, now: float) -> str:
    """Record a writer's word on an offer. Returns why it does not count, if it does not."""
    every = [(offer, run) for run in runs if (offer := open_offer(run))]
    # The run itself may not have noticed yet, if no worker was up.
    offers = [(offer, run) for offer, run in every if not 0 < offer.until <= received_at]
    if every and not offers:
        return "That gate closed after a week. `continue` opens it again."
    if request.binds:
        found = next(((offer, run) for offer, run in offers if offer.digest == request.binds), None)
        if found is None:
            return STALE
        return _record(*found, request, now)
    on_show = [
        (shown, offer, run)
        for offer, run in offers
        if (shown := run.latest(Shown)) and shown.digest == offer.digest
    ]
    if not on_show:
        what = "No patch of mine" if request.verb in ("allow", "apply") else "No gate"
        paused = " Something is paused: `continue` takes it up again." * any(
            r.state == "parked" for r in runs
        )
        return f"{what} is waiting here, so there is nothing to {request.verb}.{paused}"
    shown, offer, run = max(on_show, key=lambda entry: (entry[1].takes(request.verb), entry[0].our_time))
    if request.verb == offer.verb and not offer.by_comment:
        return f"No comment shows this whole {offer.noun}. Read it in the dashboard, and decide there."
    early = (
        request.written_at is None or request.written_at < shown.forge_time or received_at < shown.our_time
    )
    if early and offer.takes(request.verb):
        return (
            f"That was written before I showed the current {offer.noun}. "
            f"Read it, then say `{request.verb}` again."
        )
    return _record(offer, run, request, now)


def _record(offer: Offer, run: Run, request: Request, now: float) -> str:
    if not offer.takes(request.verb):
        return f"The {offer.noun} on show takes `@pipeline-worker {offer.verb}`, not `{request.verb}`."
    if request.verb == "deny" and offer.verb == "approve" and not request.text.strip():
        return "Give a reason, which is the instruction for the next attempt: `@pipeline-worker deny REASON`."
    login = request.user.login
    what = f"“{offer.title}”" if offer.title else f"patch {offer.digest[:12]}"
    note = f"{login} said {request.verb} to {what}."
    run.record("consent", [Consent(offer.digest, request.verb, login, request.text)], now, note)
    run.wake()
    return ""

"""A patch waits for a person, whose word counts only for the patch that was on show when they wrote it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pipeline_worker.engine.run import Run
from pipeline_worker.model import Value
from workers.values import Request, Status

GATE_SECONDS = 7 * 86400


class Offer(Value):
    patch: str
    verb: Literal["allow", "apply"]


class Shown(Value):
    patch: str
    forge_time: datetime
    our_time: float
    """The forge's clock has only whole seconds."""


class Consent(Value):
    patch: str
    verb: str
    login: str


def consent_to(run: Run, patch: str) -> Consent | None:
    return next((consent for consent in reversed(run.all(Consent)) if consent.patch == patch), None)


def open_offer(run: Run) -> Offer | None:
    """The one whose patch the run is showing now."""
    offer, status = run.latest(Offer), run.latest(Status)
    if offer is None or status is None or status.patch != offer.patch:
        return None
    consent = consent_to(run, offer.patch)
    answered = consent is not None and consent.verb == offer.verb
    return offer if run.state in ("waiting", "running") and not answered else None


def decide(runs: Sequence[Run], request: Request, received_at: float, now: float) -> str:
    """Record a writer's `allow` or `apply`. Returns why it does not count, if it does not."""
    on_show = [
        (shown, offer, run)
        for run in runs
        if (offer := open_offer(run)) and (shown := run.latest(Shown)) and shown.patch == offer.patch
    ]
    if not on_show:
        return f"No patch of mine is waiting here, so there is nothing to {request.verb}."
    shown, offer, run = max(on_show, key=lambda entry: entry[0].our_time)
    if request.verb != offer.verb:
        return f"The patch on show takes `@pipeline-worker {offer.verb}`, not `{request.verb}`."
    if request.written_at is None or request.written_at < shown.forge_time or received_at < shown.our_time:
        return f"That was written before I showed the current patch. Read it, then say `{offer.verb}` again."
    consent = Consent(offer.patch, offer.verb, request.user.login)
    run.record(
        "consent", [consent], now, f"{request.user.login} said {offer.verb} to patch {offer.patch[:12]}."
    )
    run.wake()
    return ""

"""The outputs that say where a run stands. Pages and terminals read them too, so they know no action."""

from typing import Literal

from pipeline_worker.engine.run import Run
from pipeline_worker.model import Value


class Title(Value):
    """What lists call the run, and who asked for it. The latest one counts."""

    text: str
    by: str = ""


class Result(Value):
    """One word for how the run turned out, such as `fixed` or `blocked`."""

    kind: str


class Status(Value):
    """Where the run stands, in Markdown. The latest one is what people are told."""

    text: str
    patch: str = ""
    """The key of a patch to show below it."""
    offer: str = ""
    """The digest of the offer that it puts on show."""


class Offer(Value):
    """Something that waits for a person's word. `deny` refuses any."""

    digest: str
    """Identifies exactly what is on show. For `allow` and `apply` it is the patch's key."""
    verb: Literal["allow", "apply", "approve"]
    title: str = ""
    until: float = 0
    """When a gate closes. A word that comes later does not count."""
    by_comment: bool = True
    """False if no comment can show it whole, so that a comment can only deny it."""

    @property
    def noun(self) -> str:
        return "result" if self.verb == "approve" else "patch"

    def takes(self, verb: str) -> bool:
        return verb in (self.verb, "deny")


class Consent(Value):
    """A person's word on an offer, for or against."""

    digest: str
    verb: str
    login: str
    reason: str = ""

    @property
    def denied(self) -> bool:
        return self.verb == "deny"


def consent_to(run: Run, digest: str) -> Consent | None:
    return next((consent for consent in reversed(run.all(Consent)) if consent.digest == digest), None)


def open_offer(run: Run) -> Offer | None:
    """The one that the run is showing now."""
    offer, status = run.latest(Offer), run.latest(Status)
    if offer is None or status is None or status.offer != offer.digest:
        return None
    consent = consent_to(run, offer.digest)
    answered = consent is not None and offer.takes(consent.verb)
    return offer if run.state in ("waiting", "running") and not answered else None

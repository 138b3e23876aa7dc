"""What `doctor` reports."""

from datetime import UTC, datetime
from typing import Literal

from pipeline_worker.model import Value

WARN_DAYS = 14


class Observation(Value):
    """One thing that was checked."""

    about: str
    state: Literal["ok", "warning", "failure"]
    text: str
    """For a warning or a failure, it ends in the remedy."""


def ok(about: str, text: str) -> Observation:
    return Observation(about, "ok", text)


def warning(about: str, text: str) -> Observation:
    return Observation(about, "warning", text)


def failure(about: str, text: str) -> Observation:
    return Observation(about, "failure", text)


def token_expiry(about: str, ends: datetime | None, now: float) -> Observation:
    if ends is None:
        return ok(about, "The token does not expire.")
    days = (ends.replace(tzinfo=ends.tzinfo or UTC).timestamp() - now) / 86400
    if days < WARN_DAYS:
        return warning(about, f"The token expires on {ends:%Y-%m-%d}. Replace it before then.")
    return ok(about, f"The token lasts until {ends:%Y-%m-%d}.")

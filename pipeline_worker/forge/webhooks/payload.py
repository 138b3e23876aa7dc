"""What the two forges' reducers share."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from pipeline_worker.errors import BadInput
from pipeline_worker.events import wording
from pipeline_worker.forge.markers import key_in

Headers = Mapping[str, str]
"""Must find names whatever their case."""
Fields = dict[str, Any]
"""Some of an `Event`'s fields, by name."""

# Not after a letter or digit, which would make it an e-mail address.
MENTION = re.compile(r"@(?<![A-Za-z0-9]@)\w(?:[\w.-]{0,253}[^\W_])?(?:\[bot\])?")
CONTROL_PREFIX = "/orchestrator"

EDITED = "it was edited, and only a new comment can be a command"
CANCELLED = "it was cancelled"
HELD = "it waits for a person's go-ahead"


class Ignored(Exception):
    """An authentic event that can never matter. The message says why."""


class Unreadable(Ignored):
    """An authentic event that lacks what we need of its kind."""


class Part(msgspec.Struct, gc=False):
    """The few fields that we read of a JSON object. All others are skipped without being built."""


P = TypeVar("P", bound=Part)


def decode(body: bytes, shape: type[P]) -> P:
    try:
        try:
            return msgspec.json.decode(body, type=shape)
        except msgspec.ValidationError as error:
            # Decoding stopped at the misfit, so the rest may not be JSON at all.
            msgspec.json.decode(body, type=Part)
            raise Unreadable(f"unexpected payload: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadInput("The body is not a JSON object. Send the payload as application/json.") from None


def same_secret(given: str, expected: str) -> bool:
    # As bytes, since comparing text raises on anything but ASCII.
    return hmac.compare_digest(given.encode(errors="surrogatepass"), expected.encode(errors="surrogatepass"))


def delivery_id(header: str | None, body: bytes) -> str:
    """The forge's id for a delivery, or else a hash of the body."""
    usable = header and len(header) <= 100 and header.isascii()
    return header if header and usable else hashlib.sha256(body).hexdigest()


def said(comment: str | None, *, edited: bool = False, by_bot: bool = False) -> Fields:
    """A comment's handles, once each. Whether one is ours, and a command, is for routing to say."""
    text = comment or ""
    handles = dict.fromkeys(MENTION.findall(text))
    if CONTROL_PREFIX in text.lower():
        handles[CONTROL_PREFIX] = None
    if not handles and (edited or by_bot):
        raise Ignored("the comment mentions nobody")
    return {
        "kind": "comment",
        "text": " ".join(handles),
        "ours": bool(key_in(text)),
        "reason": EDITED if edited else "",
    }


def about_issue(number: int, title: str | None, description: str | None) -> Fields:
    return {"issue": number, "saw": wording(title or "", description or "")}


def moved_branch(ref: str, new_head: str) -> str:
    if not ref.startswith("refs/heads/"):
        raise Ignored("the push is not to a branch")
    if not new_head.strip("0"):
        raise Ignored("the branch was deleted")
    return ref.removeprefix("refs/heads/")

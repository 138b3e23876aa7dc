"""The hidden marker that ends whatever we write. Anyone can type one, so check the author too."""

import re

from pipeline_worker.model import Change, Comment, User

MARKER = re.compile(r"<!-- pipeline-worker:(\S+) -->\s*\Z")
CHANGE_KEY = "change"


def marker(key: str) -> str:
    return f"<!-- pipeline-worker:{key} -->"


def key_in(text: str) -> str:
    found = MARKER.search(text[-300:])
    return found[1] if found else ""


def key_of(comment: Comment) -> str:
    return key_in(comment.body)


def is_ours(comment: Comment, us: User) -> bool:
    """By marker too, since with a personal token we share an account with a person."""
    return comment.author.id == us.id and (us.bot or bool(key_of(comment)))


def opened_by_us(change: Change, us: User) -> bool:
    return change.author.id == us.id and (us.bot or marker(CHANGE_KEY) in change.description)

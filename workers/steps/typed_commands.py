"""Our messages name comment commands. Nobody listens for those where the command line wrote them."""

import re

from workers.context import Context
from workers.local.values import is_local

COMMANDS = {
    "continue": "resume",
    "fix ci": "resume",
    "update": "resume",
    "merge": "resume",
    "allow": "approve",
}
_COMMAND = re.compile(
    r"(?P<verb>\b[Cc]omment )?`@pipeline-worker (?P<name>continue|fix ci|update|merge|allow|review)`"
    r"(?: with (?:a hint|the error))?"
)


def for_its_reader(context: Context, text: str) -> str:
    return as_typed(text) if is_local(context) else text


def as_typed(text: str) -> str:
    def typed(found: re.Match[str]) -> str:
        verb = {"Comment ": "Run ", "comment ": "run "}.get(found["verb"], "")
        return f"{verb}`pipeline-worker {COMMANDS.get(found['name'], found['name'])}`"

    return _COMMAND.sub(typed, text)

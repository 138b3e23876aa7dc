"""What the launcher needs to know about an agent program."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.sandbox.protocol import Access, Finished
from pipeline_worker.text.wording import paragraphs

SYSTEM_FILE = "instructions.md"
SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


@dataclass(frozen=True)
class Job:
    system: str
    prompt: str
    access: Access
    model: str
    """May be empty with the user's own login."""
    proxy: Endpoint | None
    """The model proxy as the program sees it. None means the user's own login."""
    sandboxed: bool
    folder: str
    """New for this run, so nothing that ran before has left settings in it. It holds `SYSTEM_FILE`."""
    cache: Path
    """Filled by the version check, and read-only in the sandbox."""

    @property
    def whole_prompt(self) -> str:
        return paragraphs(self.system, self.prompt)

    @property
    def system_file(self) -> str:
        return f"{self.folder}/{SYSTEM_FILE}"

    @property
    def attachments(self) -> str:
        return f"{self.folder}/attachments"

    @property
    def model_option(self) -> list[str]:
        return ["--model", self.model] if self.model else []


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Written in the job's folder first."""


@dataclass
class Report:
    text: str = ""
    error: str | None = "it ended without a result"
    session: str = ""
    usage: Usage = field(default_factory=Usage)
    """By the program's own account, which is used only when there is no proxy."""


class Adapter:
    install: str
    """How to get the program."""
    oldest: tuple[int, ...] | None = ()
    """Versions before this one load settings from the checkout. None skips the check."""
    planted: Sequence[str] = ()
    """What it might load from a checkout despite its flags. A turn is refused if one of these exists."""
    login_variables: Sequence[str] = ()
    """Variables that hold its login or say where that is."""
    can_use_proxy = True
    needs_model = True

    def probe_env(self, cache: Path) -> dict[str, str]:
        """The environment for `--version`."""
        return {}

    def replay(self, job: Job, session: str) -> list[str]:
        """The arguments that reopen a conversation which was held on the user's own login."""
        return []

    def launch(self, job: Job) -> Launch:
        raise NotImplementedError

    def report(self, job: Job, finished: Finished) -> Report:
        """Judges by the events: several programs exit 0 after failing."""
        raise NotImplementedError

    def speech(self, job: Job, line: bytes) -> str:
        """What one line of its output says to people, if anything."""
        return self.report(job, Finished(0, line, b"")).text


def events(finished: Finished) -> Iterator[dict[str, Any]]:
    for line in finished.stdout.split(b"\n"):
        try:
            event = json.loads(line)
            if SURROGATE.search(line):  # JavaScript can cut a text within a character
                event = json.loads(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            continue  # A notice in plain text.
        if isinstance(event, dict):
            yield event


def reported_usage(sent: int, received: int, dollars: float = 0) -> Usage:
    return Usage(sent, received, dollars, unpriced_tokens=0 if dollars else sent + received)

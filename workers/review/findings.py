"""A finding, from the agent's words to what is remembered of it between rounds."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.forge.markers import key_of
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Anchor, Thread, User, Value
from pipeline_worker.settings.review import SEVERITIES, Severity
from pipeline_worker.text.secrets import REDACTED, redact
from workers.review.anchors import Place, locate, squeezed
from workers.review.hunks import visible
from workers.steps.threads import FINDING_PREFIX, is_finding

NEARBY_LINES = 30
MAX_TITLE = 120
MAX_QUOTE = 200
MAX_BODY = 1500
MAX_SUGGESTION = 8000
MAX_SUGGESTED_LINES = 100
"""GitLab's limit."""


class Reported(BaseModel):
    path: str
    line: int = Field(description="Its number in the diff's margin.")
    quote: str = Field(description="That line's code, copied exactly.")
    end_line: int | None = Field(None, description="The last line, if the suggestion replaces several.")
    severity: Severity
    title: str = Field(min_length=1, description="The problem, in a dozen words or fewer.")
    body: str = Field(description="When it goes wrong, what then happens, and the remedy. A few sentences.")
    suggestion: str | None = Field(
        None, description="Code to replace those whole lines, if that is all it takes."
    )


class Finding(Value):
    key: str
    """Of its comment's marker: `finding:SPOT:COMMIT:PATH`, so that the forge alone can say what we raised."""
    path: str
    line: int
    title: str
    quote: str = ""
    severity: Severity = "major"
    body: str = ""
    anchor: Anchor | None = None
    suggestion: str = ""
    state: Literal["open", "resolved", "waived", "fixed"] = "open"
    """`resolved` on the forge, which is how a person dismisses it; `waived` if that was the change's own
    author; or found `fixed` by a later review."""
    url: str = ""
    edited: str = ""
    """A person's own text for the whole comment."""

    @property
    def spot(self) -> tuple[str, str]:
        """The same for the same line of code, wherever in its file that has moved."""
        return self.path, self.key.split(":")[1]

    @property
    def in_doubt(self) -> bool:
        """Whether a later review should look if it has been fixed."""
        return self.state in ("open", "waived")

    def raised_at(self, head: str) -> bool:
        return f":{head[:12]}:" in self.key


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def placed(reported: Reported, files: Mapping[str, FileDiff], head: str) -> Finding:
    file = _file_named(reported.path, files)
    path = file.path if file else visible(reported.path)[:MAX_QUOTE]
    place = locate(file, reported.line, reported.end_line, reported.quote)
    title = redact(squeezed(reported.title))[:MAX_TITLE]
    spot = digest(place.quote or title, place.twins_before)
    return Finding(
        key=f"{FINDING_PREFIX}{spot}:{head[:12]}:{digest(path)}",
        path=path,
        line=place.line,
        title=title,
        quote=redact(place.quote)[:MAX_QUOTE],
        severity=reported.severity,
        body=redact(reported.body)[: MAX_BODY + 1],
        anchor=place.anchor,
        suggestion=_applicable(reported.suggestion or "", place),
    )


def _file_named(name: str, files: Mapping[str, FileDiff]) -> FileDiff | None:
    for spelling in (name, name.strip("` ").removeprefix("./").removeprefix("b/").removeprefix("/")):
        if spelling in files:
            return files[spelling]
    return next((file for file in files.values() if name in (visible(file.path), file.old_path)), None)


def _applicable(suggestion: str, place: Place) -> str:
    """Empty unless one click on it would give the code that the agent meant."""
    suggestion = suggestion.replace("\r\n", "\n").strip("\n")
    if place.replaced is None or place.replaced.count("\n") >= MAX_SUGGESTED_LINES:
        return ""
    useless = suggestion == place.replaced or not suggestion.strip() or len(suggestion) > MAX_SUGGESTION
    return "" if useless or REDACTED in redact(suggestion) else suggestion


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and only the gravest of those on one line."""
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in sorted(findings, key=lambda one: (SEVERITIES.index(one.severity), one.path, one.line)):
        distinct.setdefault(finding.spot, finding)
    return list(distinct.values())


def repeats(new: Finding, old: Finding) -> bool:
    """A problem that was fixed and has come back is news."""
    same_words = (new.path, new.title.casefold()) == (old.path, old.title.casefold())
    # A title such as "SQL injection" fits many lines.
    elsewhere = new.anchor is not None and abs(new.line - old.line) > NEARBY_LINES
    return old.state != "fixed" and (new.spot == old.spot or (same_words and not elsewhere))


def our_threads(threads: Iterable[Thread], us: User) -> dict[str, Thread]:
    """The threads that our findings began, by key."""
    return {key_of(thread.comments[0]): thread for thread in threads if is_finding(thread.comments[0], us)}


def as_they_stand(
    remembered: Iterable[Finding], threads: Mapping[str, Thread], renamed: Mapping[str, str], author: User
) -> tuple[Finding, ...]:
    """Earlier findings, with any that only the forge knows of, as a worker can die before it saves."""
    known = {finding.key: finding for finding in remembered}
    for key, thread in threads.items():
        title = thread.comments[0].body.partition("\n")[0].partition(":** ")[2][:MAX_TITLE]
        finding = known.get(key) or Finding(key, thread.path, thread.line or 0, title)
        if finding.state != "fixed":
            closed = "waived" if thread.resolved_by == author.id else "resolved"
            finding = replace(finding, state=closed if thread.resolved else "open")
        known[key] = replace(finding, line=thread.line or finding.line, url=thread.comments[0].url)
    return tuple(replace(one, path=renamed.get(one.path, one.path)) for one in known.values())

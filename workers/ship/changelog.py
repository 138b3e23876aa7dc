"""Adds a bullet under [Unreleased], in the manner of Keep a Changelog."""

import re

from workers.ship.values import ChangeType

HEADINGS = {"feature": b"Added", "bugfix": b"Fixed", "chore": b"Changed"}
UNRELEASED = re.compile(rb"#{1,3}\s*\[?unreleased\b", re.IGNORECASE)
CONVENTIONAL = re.compile(r"^\w+(\([^)]*\))?!?:\s+")


def with_bullet(content: bytes, kind: ChangeType, subject: str) -> bytes:
    """Every other byte stays as it is."""
    words = CONVENTIONAL.sub("", subject)
    bullet, heading = f"- {words[:1].upper()}{words[1:]}".encode(), b"### " + HEADINGS[kind]
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    lines = (content or b"# Changelog").splitlines(keepends=True)
    if not lines[-1].endswith(b"\n"):
        lines[-1] += newline
    bare = [line.removeprefix(b"\xef\xbb\xbf").strip() for line in lines]
    start = next((at for at, line in enumerate(bare) if UNRELEASED.match(line)), None)
    releases = (at for at, line in enumerate(bare) if _ends_section(line) and (start is None or at > start))
    end = next(releases, len(bare))
    if start is None:
        at, added = end, [b"## [Unreleased]", b"", heading, b"", bullet]
    elif bullet in bare[start:end]:
        return content
    elif own := next((at for at in range(start, end) if bare[at].lower() == heading.lower()), None):
        at = next((at for at in range(own + 1, end) if bare[at]), end)
        if at < end and bare[at].startswith((b"- ", b"* ")):
            return b"".join([*lines[:at], bare[at][:1] + bullet[1:] + newline, *lines[at:]])
        added = [bullet]
    else:
        at, added = end, [heading, b"", bullet]
    spaced = [b""] * bool(at and bare[at - 1]) + added + [b""] * (at < len(lines))
    return b"".join([*lines[:at], *(line + newline for line in spaced), *lines[at:]])


def _ends_section(line: bytes) -> bool:
    """A release's heading, or the links at the foot."""
    return bool(re.match(rb"##\s|#\s+\[?v?\d|\[[^\]]+\]:\s", line))

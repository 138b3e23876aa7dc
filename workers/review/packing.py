"""Splits a diff into as few prompts as will hold it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline_worker.git.diff import ABSENT, FILE, SYMLINK, FileDiff
from pipeline_worker.text.markdown import code
from workers.review.hunks import lines_of, numbered, visible
from workers.steps.sections import section

MAX_TURNS = 100
TOO_LARGE = "too large"
NO_ROOM = "over this review's size limit"
ADDED_ROW = re.compile(r"^ *\d+ \+.*", re.MULTILINE)
FRAME_CHARS = 40
"""Room for a heading's marks, "part 2 of 3" and the fences."""


@dataclass
class Pack:
    paths: list[str] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)
    chars: int = 0

    def masked_in(self, prompt: str) -> set[str]:
        """The files that have an added line which `prompt`, with its secrets blanked out, does not show."""
        shown = set(prompt.split("\n"))
        sections = zip(self.paths, self.sections, strict=True)
        return {path for path, text in sections if not shown.issuperset(ADDED_ROW.findall(text))}


@dataclass(frozen=True)
class Room:
    turn_chars: int
    turn_files: int
    total_chars: int


def pack(files: Iterable[FileDiff], room: Room) -> tuple[list[Pack], dict[str, str]]:
    """The packs, and why each file that is in none was left unread. No file is ever shown in part."""
    packs: list[Pack] = []
    unread, total = {}, 0
    for file in files:
        parts = _sections(file, room.turn_chars) if len(file.hunks) <= room.total_chars else []
        size = sum(map(len, parts))
        if not parts or size > room.total_chars or len(parts) > MAX_TURNS:
            unread[file.path] = TOO_LARGE
            continue
        last = packs[-1] if packs else None
        joins = bool(last and last.chars + size <= room.turn_chars and len(last.paths) < room.turn_files)
        if total + size > room.total_chars or (not joins and len(packs) + len(parts) > MAX_TURNS):
            unread[file.path] = NO_ROOM
            continue
        total += size
        for part in parts:
            packs += [] if joins else [Pack()]
            packs[-1].paths.append(file.path)
            packs[-1].sections.append(part)
            packs[-1].chars += len(part) + len("\n\n")
    return packs, unread


def heading(file: FileDiff) -> str:
    modes = {file.old_mode, file.mode} - {ABSENT}
    facts = [
        f"renamed from {code(visible(file.old_path))}" if file.status == "renamed" else file.status,
        "a symbolic link" * (file.mode == SYMLINK),
        f"mode {file.old_mode} to {file.mode}" * (modes != {FILE} and file.old_mode != file.mode),
    ]
    return f"File {code(visible(file.path))} ({', '.join(filter(None, facts))})"


def _sections(file: FileDiff, limit: int) -> list[str]:
    """None at all if a single line is more than a turn can take."""
    title = heading(file)
    room = limit - len(title) - FRAME_CHARS
    parts: list[list[str]] = [[]]
    used = 0
    for row in numbered(lines_of(file.hunks)) or ["(no line changed)"]:
        if len(row) >= room:
            return []
        if used + len(row) >= room:
            parts.append([])
            used = 0
        parts[-1].append(row)
        used += len(row) + 1
    return [
        section(title + f", part {number} of {len(parts)}" * (len(parts) > 1), "\n".join(rows))
        for number, rows in enumerate(parts, 1)
    ]

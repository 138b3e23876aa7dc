"""A patch as people are shown it, so that what they allow is what they read."""

import re
import unicodedata

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.text.markdown import details, fenced
from pipeline_worker.text.secrets import redact

MAX_SHOWN_CHARS = 40_000
MAX_UNFOLDED_LINES = 40
SPELLED_OUT = "`⟦…⟧` stands for an invisible character, or for a byte that is not UTF-8."

UNUSUAL = re.compile(r"[^\t\n -~]")
# Fillers and variation selectors count as printable, but draw nothing.
BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def legible(patch: bytes) -> str:
    return UNUSUAL.sub(lambda found: _spelled(found[0]), patch.decode(errors="surrogateescape"))


def _spelled(character: str) -> str:
    if unicodedata.category(character) == "Cs":
        return f"⟦0x{ord(character) & 0xFF:02X}⟧"
    if character == "\r":
        return "⟦CR⟧"
    if character.isprintable() and character != "⟦" and not BLANK.match(character):
        return character
    return f"⟦U+{ord(character):04X}⟧"


def why_unreadable(patch: bytes) -> str:
    """Why nobody could read all that this patch does in a comment; empty if they could."""
    if b"\nGIT binary patch\n" in patch:
        return "it changes a binary file"
    if len(text := legible(patch)) > MAX_SHOWN_CHARS:
        return f"it is longer than {MAX_SHOWN_CHARS:,} characters"
    added = "\n".join(line for line in text.split("\n") if line.startswith("+"))
    return "part of what it adds would be masked as a secret" if redact(added) != added else ""


def patch_block(patch: bytes) -> str:
    """Markdown. A long patch is folded, and a very long one is cut."""
    text = legible(patch)
    # Redacted before it is cut, since half a secret is not recognised.
    block = paragraphs(fenced(redact(text)[:MAX_SHOWN_CHARS], "diff"), SPELLED_OUT if "⟦" in text else "")
    if len(text) > MAX_SHOWN_CHARS:
        return details(f"The first {MAX_SHOWN_CHARS:,} of the patch's {len(text):,} characters", block)
    return details("The patch", block) if text.count("\n") > MAX_UNFOLDED_LINES else block

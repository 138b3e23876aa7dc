"""Spells out what a reader of a patch could not otherwise see."""

import re
import unicodedata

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

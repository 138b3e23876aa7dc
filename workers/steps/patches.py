"""A patch as people are shown it, so that what they allow is what they read."""

from pipeline_worker.text.legible import legible
from pipeline_worker.text.markdown import details, fenced
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import paragraphs

MAX_SHOWN_CHARS = 40_000
MAX_UNFOLDED_LINES = 40
SPELLED_OUT = "`⟦…⟧` stands for an invisible character, or for a byte that is not UTF-8."


def why_unreadable(patch: bytes) -> str:
    """Why nobody could read all that this patch does in a comment; empty if they could."""
    too_long = len(legible(patch)) > MAX_SHOWN_CHARS
    return why_hidden(patch) or f"it is longer than {MAX_SHOWN_CHARS:,} characters" * too_long


def why_hidden(patch: bytes) -> str:
    """Why not even a page or a terminal would show all that it does."""
    if b"\nGIT binary patch\n" in patch:
        return "it changes a binary file"
    added = "\n".join(line for line in legible(patch).split("\n") if line.startswith("+"))
    return "part of what it adds would be masked as a secret" if redact(added) != added else ""


def patch_block(patch: bytes) -> str:
    """Markdown. A long patch is folded, and a very long one is cut."""
    text = legible(patch)
    # Redacted before it is cut, since half a secret is not recognised.
    block = paragraphs(fenced(redact(text)[:MAX_SHOWN_CHARS], "diff"), SPELLED_OUT if "⟦" in text else "")
    if len(text) > MAX_SHOWN_CHARS:
        return details(f"The first {MAX_SHOWN_CHARS:,} of the patch's {len(text):,} characters", block)
    return details("The patch", block) if text.count("\n") > MAX_UNFOLDED_LINES else block
